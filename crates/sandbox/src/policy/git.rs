//! Scripts that may change a repository: plain Git commands, beside others that only read.

use std::fs;
use std::path::{Path, PathBuf};

use toolyard_extension_api::{Action, Concern, EnvironmentError, ShellCommand, ToolInvocation};
use toolyard_process::Program;

use super::Policy;
use super::consent::Question;
use super::programs::{executes_or_writes, has, is_harmless};
use super::syntax::{self, Simple};
use crate::editors::ACCEPT_PREPARED;
use crate::places::{Profile, Repository, Rule, View};
use crate::resolve::resolve;

/// None of these runs a program that its arguments name, or removes an object. `mv` would follow a link into `.git`.
const CHANGES: &str =
    "add branch checkout cherry-pick commit fetch merge pull rebase reset restore revert rm stash switch tag";
/// Nobody counts on the hooks that these can start.
const HOOKLESS: &str = "add branch fetch reset restore rm stash tag";
/// They have no flag that a file's name could stand for.
const TAKE_GLOBS: &str = "add restore rm";
const SETTINGS: [(&str, &str); 4] = [
    ("core.fsmonitor", "false"),
    // Upkeep would go on in the background, and be killed with its locks held.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // A switch that cannot record an upstream stops halfway.
    ("branch.autoSetupMerge", "false"),
];
const IDENTITY: [&str; 2] = ["user.name=", "user.email="];
/// For a user who has not told Git who they are. The address can be nobody's.
const STAND_INS: [(&str, &str); 2] =
    [("user.name", "Toolyard"), ("user.email", "toolyard@localhost.invalid")];
const COMMITTING: &str = "cherry-pick commit merge pull rebase revert";

/// Leave for one command to change a repository, but for its settings and hooks.
pub(crate) struct GitAccess {
    pub(crate) repository: Repository,
    runs_hooks: bool,
    /// Settings that do not exist, and so cannot be made read-only.
    missing: Vec<PathBuf>,
    /// The repositories inside it that no command has made, or that the user has allowed.
    trusted: Vec<PathBuf>,
    /// Whether it can add what Git ignores.
    pub(crate) is_forced: bool,
    /// Whether it can make a commit, and names no identity for that.
    pub(crate) may_commit: bool,
    /// The settings that it gets in place of an identity.
    pub(crate) stand_ins: Vec<(&'static str, &'static str)>,
}

impl Policy {
    pub(crate) fn judge_git(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        profile: &Profile,
        concerns: &mut Vec<Concern>,
    ) -> Result<Option<GitAccess>, EnvironmentError> {
        // Another shell has other syntax, a profile may define `git`, and through a terminal an editor runs anything.
        let is_plain =
            command.shell.is_none() && !command.tty && !command.login && command.script.contains("git");
        let Some((folder, changes)) = is_plain.then(|| read(command)).flatten() else { return Ok(None) };
        let top = folder.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok());
        let (known, view) = (self.places.repositories(profile), self.places.view(profile, None, None));
        let is_closed =
            |known: &&Repository| known.is_confirmed && *view.rule(&known.common) != Rule::Writable;
        let repository = known.iter().find(|known| Some(&*known.root) == top).filter(is_closed);
        let Some(repository) = repository.filter(|_| profile.may_write(&folder)).cloned() else {
            return Ok(None);
        };

        let home = &self.places.home;
        let hook =
            repository.hook(home).filter(|_| !changes.iter().all(|change| has(HOOKLESS, &change.words[1])));
        if let Some(folder) = hook.as_deref().and_then(Path::parent) {
            let what = format!("run the hooks in {}", folder.display());
            concerns.extend(self.judge_risk(
                call,
                &what,
                "They can run the project's code, which could then damage the history",
            )?);
        }
        let is_open = |path: &PathBuf| resolve(path).is_ok_and(|it| *view.rule(&it.path) == Rule::Writable);
        if let Some(file) = repository.configured("path", home).into_iter().find(is_open) {
            concerns.extend(self.judge_risk(
                call,
                &format!("obey {}", file.display()),
                "Commands can change that file",
            )?);
        }
        let hidden = view.rules().filter(|(_, rule)| **rule == Rule::Hidden);
        let hidden: Vec<_> =
            hidden.filter_map(|(path, _)| path.strip_prefix(&repository.root).ok()).collect();
        let mut tracked = None;
        if !hidden.is_empty() {
            repository.tracked(|path, _| {
                tracked = tracked.or(hidden.iter().find(|hidden| path.starts_with(hidden)))
            });
        }
        if let Some(path) = tracked {
            let what = format!("see {} as empty", path.display());
            concerns.extend(self.judge_risk(
                call,
                &what,
                "It is tracked and hidden, so its loss could be committed",
            )?);
        }
        Ok(Some(GitAccess {
            runs_hooks: hook.is_some(),
            may_commit: changes.iter().any(|change| has(COMMITTING, &change.words[1]))
                && !IDENTITY.iter().all(|key| command.script.contains(key)),
            stand_ins: Vec::new(),
            missing: repository
                .settings()
                .into_iter()
                .filter(|path| path.symlink_metadata().is_err())
                .collect(),
            trusted: known.into_iter().map(|known| known.root).collect(),
            is_forced: changes.iter().any(|change| {
                change.words[1] == "add" && (change.has_glob || has_flag(change, "f", &["force"]))
            }),
            repository,
        }))
    }

    /// For the untracked repositories inside the one that `git` opens. Once Git tracks one, it runs what that one's
    /// settings name, here and for the user.
    pub(crate) async fn admit_nested(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        git: &mut GitAccess,
        nested: Vec<PathBuf>,
    ) -> Result<(), EnvironmentError> {
        let mut concerns = Vec::new();
        for folder in nested {
            if !git.trusted.contains(&folder) {
                let risk = "A command may have made it, and its settings can run programs. Ignoring or removing it avoids this";
                concerns.extend(self.judge_risk(
                    call,
                    &format!("take in the repository {}", folder.display()),
                    risk,
                )?);
                git.trusted.push(folder);
            }
        }
        self.enforce(call, Action::Command(command), concerns).await
    }

    fn judge_risk(
        &self,
        call: &ToolInvocation,
        what: &str,
        risk: &str,
    ) -> Result<Option<Concern>, EnvironmentError> {
        let question = Question {
            subject: format!("Git commands that {what}"),
            reason: format!("Git could {what}. {risk}"),
            rejected: "command rejected",
            instead: "If that has to be, ask the user to run it.",
        };
        self.consent(call, question)
    }
}

impl GitAccess {
    /// Prints the settings for want of which Git would refuse to commit, unless the user has forbidden a guess.
    pub(crate) const MISSING_IDENTITY: &str = "exec 2>/dev/null; git var GIT_COMMITTER_IDENT >/dev/null \
        || git config --bool user.useConfigOnly | grep -q true \
        || for key in user.name user.email; do git config $key >/dev/null || echo $key; done";

    /// Takes what [`Self::MISSING_IDENTITY`] has printed.
    pub(crate) fn stand_in_for(&mut self, missing: &[u8]) {
        let missing = String::from_utf8_lossy(missing);
        self.stand_ins =
            STAND_INS.into_iter().filter(|(key, _)| missing.lines().any(|line| line == *key)).collect();
    }

    /// Holds Git to this repository, and to programs that no command can have changed.
    pub(crate) fn prepare(&self, program: &mut Program, view: &View) {
        // Hooks need the user's `PATH`, and may work in other repositories.
        if !self.runs_hooks {
            program.retain_path(|folder| {
                folder.canonicalize().is_ok_and(|folder| *view.rule(&folder) == Rule::ReadOnly)
            });
            program.env.insert("GIT_DIR".into(), self.repository.folder.clone().into());
            program.env.insert("GIT_WORK_TREE".into(), self.repository.root.clone().into());
        }
        let env = &mut program.env;
        env.insert("GIT_EDITOR".into(), ACCEPT_PREPARED.into());
        env.insert("GIT_SEQUENCE_EDITOR".into(), ":".into());
        let settings =
            SETTINGS.into_iter().chain((!self.runs_hooks).then_some(("core.hooksPath", "/dev/null")));
        let mut count = env
            .get("GIT_CONFIG_COUNT".as_ref() as &std::ffi::OsStr)
            .and_then(|it| it.to_str()?.parse().ok())
            .unwrap_or(0_u16);
        for (key, value) in settings.chain(self.stand_ins.iter().copied()) {
            env.insert(format!("GIT_CONFIG_KEY_{count}").into(), key.into());
            env.insert(format!("GIT_CONFIG_VALUE_{count}").into(), value.into());
            count = count.saturating_add(1);
        }
        env.insert("GIT_CONFIG_COUNT".into(), count.to_string().into());
    }

    /// Puts out of effect the settings and the submodules that the command has made, and names them.
    pub(crate) fn undo_settings(&self) -> Vec<PathBuf> {
        // Through a link, the path would be another's.
        let is_direct =
            |path: &&PathBuf| path.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
        let removed = |path: &&PathBuf| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).is_ok();
        let strangers =
            self.repository.submodules().into_iter().filter(|folder| !self.trusted.contains(folder));
        let strangers: Vec<_> = strangers.map(|folder| folder.join(".git")).collect();
        let set_aside = |path: &&PathBuf| {
            fs::rename(path, path.with_file_name(format!(".git-{:08x}", fastrand::u32(..)))).is_ok()
        };
        let settings = self.missing.iter().filter(is_direct).filter(removed);
        settings.chain(strangers.iter().filter(is_direct).filter(set_aside)).cloned().collect()
    }
}

/// The resolved folder in which the script's Git commands run, and those of them that change something.
fn read(command: &ShellCommand) -> Option<(PathBuf, Vec<Simple>)> {
    let (mut here, mut folder, mut changes) = (command.workdir.clone(), None, Vec::new());
    for Simple { words, has_glob } in syntax::parse(&command.script)? {
        let (mut at, mut rest) = (here.clone(), &words[1..]);
        match (words[0].as_str(), rest) {
            ("git", _) => {}
            ("cd", [to]) if folder.is_none() && !has_glob => {
                here.push(to);
                continue;
            }
            ("cd", _) => return None,
            _ if is_harmless(&Simple { words: words.clone(), has_glob }) => continue,
            _ => return None,
        }
        loop {
            rest = match rest {
                [flag, rest @ ..] if flag == "--no-pager" => rest,
                [flag, to, rest @ ..] if flag == "-C" && !has_glob => {
                    at.push(to);
                    rest
                }
                [flag, setting, rest @ ..]
                    if flag == "-c" && IDENTITY.iter().any(|key| setting.starts_with(key)) =>
                {
                    rest
                }
                _ => break,
            };
        }
        let plain = Simple { words: [&words[..1], rest].concat(), has_glob };
        if !is_harmless(&plain) {
            changes.push(Some(plain).filter(may_change)?);
        }
        let at = at.canonicalize().ok()?;
        if *folder.get_or_insert_with(|| at.clone()) != at {
            return None;
        }
    }
    folder.zip(Some(changes).filter(|changes| !changes.is_empty()))
}

fn may_change(git: &Simple) -> bool {
    let Some(subcommand) = git.words.get(1).filter(|subcommand| has(CHANGES, subcommand)) else {
        return false;
    };
    let is_refused = match subcommand.as_str() {
        // These would fail halfway, at the read-only settings.
        "branch" => has_flag(git, "mMcCtu", &["move", "copy", "track", "set-upstream-to", "unset-upstream"]),
        "checkout" | "switch" => has_flag(git, "t", &["track"]),
        // A strategy is a program.
        "merge" | "pull" | "rebase" => has_flag(git, "s", &["strategy"]),
        "cherry-pick" | "revert" => has_flag(git, "", &["strategy"]),
        "stash" => git.words.get(2).is_some_and(|action| has("clear drop", action)),
        _ => false,
    };
    !is_refused && (!git.has_glob || has(TAKE_GLOBS, subcommand)) && !executes_or_writes(&git.words, 2)
}

/// A long flag may be abbreviated.
fn has_flag(git: &Simple, short: &str, long: &[&str]) -> bool {
    git.words.iter().skip(2).any(|word| {
        match word.strip_prefix("--").and_then(|flag| flag.split('=').next()) {
            Some(name) => !name.is_empty() && long.iter().any(|flag| flag.starts_with(name)),
            None => word.starts_with('-') && word.contains(|c| short.contains(c)),
        }
    })
}
