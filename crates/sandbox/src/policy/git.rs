//! Scripts that may change a repository: plain Git commands, beside others that only read.

use std::fs;
use std::path::{Path, PathBuf};

use toolyard_extension_api::{EnvironmentError, ShellCommand, ToolInvocation};
use toolyard_process::Program;

use super::Policy;
use super::consent::Question;
use super::programs::{executes_or_writes, has, is_harmless};
use super::syntax::{self, Simple};
use crate::places::{Profile, Repository, Rule, View};
use crate::resolve::resolve;

/// None of these runs a program that its arguments name, or drops what the reflog still reaches.
const CHANGES: &str = "add branch checkout cherry-pick commit fetch merge mv pull rebase reset restore revert rm stash switch tag";
/// Nobody counts on the hooks that these can start.
const HOOKLESS: &str = "add branch fetch mv reset restore rm stash tag";
/// They have no flag that a file's name could stand for.
const TAKE_GLOBS: &str = "add restore rm";
const IDENTITY: [&str; 2] = ["user.name=", "user.email="];

/// Leave for one command to change a repository, but for its settings and hooks.
pub(crate) struct GitAccess {
    pub(crate) repository: Repository,
    without_hooks: bool,
    /// Settings that do not exist, and so cannot be made read-only.
    missing: Vec<PathBuf>,
}

impl Policy {
    pub(crate) async fn admit_git(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        profile: &Profile,
    ) -> Result<Option<GitAccess>, EnvironmentError> {
        // Another shell has other syntax, a profile may define `git`, and through a terminal an editor runs anything.
        let is_plain =
            command.shell.is_none() && !command.tty && !command.login && command.script.contains("git");
        let Some((folder, changes)) = is_plain.then(|| read(command)).flatten() else { return Ok(None) };
        let top = folder.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok());
        let known = self.places.repositories(profile).into_iter().find(|known| Some(&*known.root) == top);
        let Some(repository) = known.filter(|known| known.is_confirmed && profile.may_write(&folder)) else {
            return Ok(None);
        };
        let view = self.places.view(profile, None, None);
        let open = |key| {
            let mut paths = repository.configured(key, &self.places.home).into_iter();
            paths.find(|path| resolve(path).is_ok_and(|it| *view.rule(&it.path) == Rule::Writable))
        };
        let hooks = open("hookspath");
        let without_hooks = hooks.is_some() && changes.iter().all(|change| has(HOOKLESS, change));
        if let Some(path) = open("path").or(hooks.filter(|_| !without_hooks)) {
            let question = Question {
                subject: format!("Git commands that obey {}", path.display()),
                reason: format!(
                    "Git would obey {}, which commands can change, while it can write to the repository",
                    path.display()
                ),
                is_asked_once: false,
                rejected: "command rejected",
                instead: "Ask the user to run it.",
            };
            self.consent(call, command, question).await?;
        }
        let missing =
            repository.settings().into_iter().filter(|path| path.symlink_metadata().is_err()).collect();
        Ok(Some(GitAccess { repository, without_hooks, missing }))
    }
}

impl GitAccess {
    /// Holds Git to this repository, and to programs that no command can have changed.
    pub(crate) fn prepare(&self, program: &mut Program, view: &View) {
        program.retain_path(|folder| {
            folder.canonicalize().is_ok_and(|folder| *view.rule(&folder) == Rule::ReadOnly)
        });
        let env = &mut program.env;
        env.insert("GIT_DIR".into(), self.repository.folder.clone().into());
        env.insert("GIT_WORK_TREE".into(), self.repository.root.clone().into());
        // Upkeep would go on in the background, and be killed with its locks held.
        let settings = [("core.fsmonitor", "false"), ("gc.auto", "0"), ("maintenance.auto", "false")];
        let settings =
            settings.into_iter().chain(self.without_hooks.then_some(("core.hooksPath", "/dev/null")));
        let mut count = env
            .get("GIT_CONFIG_COUNT".as_ref() as &std::ffi::OsStr)
            .and_then(|it| it.to_str()?.parse().ok())
            .unwrap_or(0_u16);
        for (key, value) in settings {
            env.insert(format!("GIT_CONFIG_KEY_{count}").into(), key.into());
            env.insert(format!("GIT_CONFIG_VALUE_{count}").into(), value.into());
            count = count.saturating_add(1);
        }
        env.insert("GIT_CONFIG_COUNT".into(), count.to_string().into());
    }

    /// Removes the settings that the command has made, and names them.
    pub(crate) fn undo_settings(&self) -> Vec<PathBuf> {
        // Through a link, the path would be another's.
        let is_direct =
            |path: &&PathBuf| path.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
        let removed = |path: &&PathBuf| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).is_ok();
        self.missing.iter().filter(is_direct).filter(removed).cloned().collect()
    }
}

/// The resolved folder in which the script's Git commands run, and those of them that change something.
fn read(command: &ShellCommand) -> Option<(PathBuf, Vec<String>)> {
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
            changes.push(change(&plain)?.to_owned());
        }
        let at = at.canonicalize().ok()?;
        if *folder.get_or_insert_with(|| at.clone()) != at {
            return None;
        }
    }
    folder.zip(Some(changes).filter(|changes| !changes.is_empty()))
}

/// The subcommand, if it is one that may change the repository with these arguments.
fn change(git: &Simple) -> Option<&str> {
    let (subcommand, arguments) = git.words[1..].split_first()?;
    let is_flag = |short: &str, long: &[&str]| {
        arguments.iter().any(|word| {
            match word.strip_prefix("--").map(|flag| flag.split('=').next().unwrap_or(flag)) {
                Some(name) => !name.is_empty() && long.iter().any(|flag| flag.starts_with(name)),
                None => word.starts_with('-') && word.contains(|c| short.contains(c)),
            }
        })
    };
    let is_refused = match subcommand.as_str() {
        // These would fail halfway, at the read-only settings.
        "branch" => is_flag("mMcC", &["move", "copy"]),
        // A strategy is a program.
        "merge" | "pull" | "rebase" => is_flag("s", &["strategy"]),
        "cherry-pick" | "revert" => is_flag("", &["strategy"]),
        "mv" => {
            arguments.iter().any(|word| Path::new(word).iter().any(|name| name.eq_ignore_ascii_case(".git")))
        }
        _ => false,
    };
    let is_literal = !git.has_glob || has(TAKE_GLOBS, subcommand);
    (has(CHANGES, subcommand) && is_literal && !is_refused && !executes_or_writes(&git.words, 2))
        .then_some(subcommand)
}
