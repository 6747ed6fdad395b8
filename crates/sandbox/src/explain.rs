//! Tells a model what the sandbox stopped, and how to go on. The kernel reports no denials, so it goes by the output.

use std::path::{Path, PathBuf};

use crate::places::{Rule, TMP, View};
use crate::policy::{GitAccess, list};
use crate::proxy::Pass;

/// Of each end of the output.
const KEPT_BYTES: usize = 16 << 10;
/// In lower case, as programs report them. The first two of each count even if the command succeeds, as a pipeline may.
const NO_WRITE: [&str; 6] = [
    "read-only file system",
    "resource busy",
    "erofs",
    "ebusy",
    "not permitted",
    "unable to create temporary object",
];
/// Without namespaces this is how every write fails. With them it is seldom the sandbox's doing, but for a socket.
const DENIED: [&str; 3] = ["permission denied", "eacces", "eperm"];
const NO_NETWORK: [&str; 8] = [
    "failure in name resolution",
    "network is unreachable",
    "could not resolve",
    "name or service not known",
    "eai_again",
    "enotfound",
    // Cargo's, which is told that there is none.
    "offline mode",
    "--offline was specified",
];
const NO_SERVER: [&str; 4] =
    ["connection refused", "couldn't connect to server", "econnrefused", "no server running"];
const GIT: &str = "`.git` is read-only, except for a command made only of literal `git` calls of add, branch, checkout, \
    cherry-pick, commit, fetch, merge, pull, rebase, reset, restore, revert, rm, stash, switch and tag. Send those alone: \
    with no other program, `tty`, variable, `$(…)`, bare `{}`, here-document or redirection, and with the message in \
    `-m '…'`. In place of `git mv`, use `mv` and then `git add`. Other Git commands that write, and any change to \
    Git's settings or hooks, need more access.";
const SERVERS: &str = "The sandbox's `localhost` has only servers that running commands started. What a command leaves \
    in the background ends with it, so run a server in the foreground of a session of its own.";
const MAY_ASK: &str = "If the task needs more access, run it again with `sandbox_permissions` set to \
    `require_escalated` and a `justification`.";
const MAY_NOT_ASK: &str = "No more can be approved here, so work within that, or tell the user.";
const PLANNING: &str = "In plan mode no more can be approved, so put this step in your plan.";

/// What was done for one confined command, and what it has printed.
pub(crate) struct CommandTrace {
    pub(crate) script: String,
    pub(crate) workdir: PathBuf,
    pub(crate) view: View,
    pub(crate) network: bool,
    pub(crate) is_isolated: bool,
    pub(crate) may_ask: bool,
    pub(crate) is_planning: bool,
    pub(crate) had_git: bool,
    /// The settings that Git got in place of an identity.
    pub(crate) stand_ins: Vec<(&'static str, &'static str)>,
    /// Until it has ended.
    pub(crate) git: Option<GitAccess>,
    /// The names of the variables that it lacks.
    pub(crate) withheld: Vec<String>,
    pub(crate) pass: Option<Pass>,
    pub(crate) seen: Seen,
}

#[derive(Default)]
pub(crate) struct Seen {
    output: Vec<u8>,
    code: Option<i32>,
    undone: Vec<PathBuf>,
}

impl CommandTrace {
    pub(crate) fn printed(&mut self, chunk: &[u8]) {
        let output = &mut self.seen.output;
        output.extend_from_slice(chunk);
        if output.len() > 2 * KEPT_BYTES {
            output.drain(KEPT_BYTES..output.len() - KEPT_BYTES);
        }
    }

    /// For when none of its processes is left.
    pub(crate) fn ended(&mut self, code: Option<i32>) {
        if self.seen.code.is_none() {
            self.view.remove_stubs();
        }
        self.seen.code = self.seen.code.or(code);
        self.seen.undone.extend(self.git.take().iter().flat_map(GitAccess::undo_settings));
    }

    pub(crate) fn note(&self) -> Option<String> {
        let printed = Printed::new(&self.seen.output, self.seen.code? != 0);
        let mut notes: Vec<_> = [self.hidden(&printed), self.writes(&printed), self.connections(&printed)]
            .into_iter()
            .flatten()
            .collect();
        if !notes.is_empty() {
            let advice = if self.may_ask { MAY_ASK } else { MAY_NOT_ASK };
            notes.push(if self.is_planning { PLANNING } else { advice }.into());
        }
        notes.extend(self.pass.iter().flat_map(Pass::refusals));
        let lacking: Vec<_> = self.withheld.iter().filter(|name| self.mentions(&printed, name)).collect();
        if !lacking.is_empty() {
            notes.push(format!(
                "{} is withheld from every command. Only the user can let it through.",
                list(lacking)
            ));
        }
        if self.is_isolated && printed.failed && printed.lower.contains("no such process") {
            notes.push(
                "A command sees only its own processes. End an earlier one through its session, with Ctrl-C."
                    .into(),
            );
        }
        if !self.stand_ins.is_empty() && !printed.failed {
            let settings = list(self.stand_ins.iter().map(|(key, value)| format!("{key}={value}")));
            notes.push(format!("Git has no identity here, so it was given {settings}. Tell the user."));
        }
        if !self.seen.undone.is_empty() {
            notes.push(format!(
                "It made {}, which Git would obey, so that was taken away.",
                list(&self.seen.undone)
            ));
        }
        (!notes.is_empty()).then(|| notes.join(" "))
    }

    fn hidden(&self, printed: &Printed) -> Option<String> {
        let hidden = self.named(printed, &Rule::Hidden);
        if !hidden.is_empty() {
            return Some(format!(
                "The sandbox shows {} as empty, since it may hold keys or private data.",
                list(hidden)
            ));
        }
        let mut words =
            self.script.split(|c: char| c.is_whitespace() || "'\"=<>;".contains(c)).map(Path::new);
        let is_the_machines = |path: &Path| {
            matches!(self.view.rule(path), Rule::Private(_)) && path.components().count() > 2 && path.exists()
        };
        (printed.failed && printed.lower.contains("no such file") && words.any(is_the_machines))
            .then(|| "The sandbox has a `/tmp` of its own, without the user's files.".into())
    }

    fn writes(&self, printed: &Printed) -> Option<String> {
        let is_socket = printed.lower.contains("sock") || printed.lower.contains("connect");
        let is_denied = printed.failed && printed.says(&DENIED) && (is_socket || !self.is_isolated);
        let is_stopped = printed.says(&NO_WRITE);
        // A stash that cannot be made fails without a word.
        let stashes = !self.had_git
            && self
                .script
                .split("git stash")
                .skip(1)
                .any(|rest| !["list", "show"].iter().any(|reads| rest.trim_start().starts_with(reads)));
        let is_git = printed.text.contains(".git") || printed.lower.contains("config file");
        if self.is_isolated && !self.is_planning && ((is_stopped && is_git) || stashes) {
            return Some(GIT.into());
        }
        if !is_stopped && !is_denied {
            return None;
        }
        let writable = self.view.rules().filter(|(_, rule)| **rule == Rule::Writable).map(|(path, _)| path);
        let tmp = if matches!(self.view.rule(TMP.as_ref()), Rule::Private(_)) { TMP } else { "$TMPDIR" };
        let protected = Some(self.named(printed, &Rule::ReadOnly)).filter(|paths| !paths.is_empty());
        let but = protected.map(|paths| format!(", but not {}", list(paths))).unwrap_or_default();
        let places = list(writable.chain([Path::new(tmp)]));
        Some(format!(
            "The sandbox lets commands write only in {places}{but}, and reach no socket of the user's."
        ))
    }

    fn connections(&self, printed: &Printed) -> Option<String> {
        let was_refused = self.pass.as_ref().is_some_and(|pass| !pass.refusals().is_empty());
        if self.network || was_refused {
            None
        } else if self.is_isolated && printed.failed && printed.says(&NO_SERVER) {
            Some(SERVERS.into())
        } else {
            let but = if self.pass.is_some() { ", but for programs that use `$HTTPS_PROXY`" } else { "" };
            let has_no_socket = !self.is_isolated && printed.failed && printed.says(&NO_WRITE);
            (printed.says(&NO_NETWORK) || has_no_socket).then(|| format!("The sandbox has no network{but}."))
        }
    }

    /// The existing paths under this rule of which the script or its failure speaks.
    fn named(&self, printed: &Printed, wanted: &Rule) -> Vec<&Path> {
        let paths =
            self.view.rules().filter(|(_, rule)| self.is_isolated && *rule == wanted).map(|(path, _)| path);
        let is_named = |path: &&Path| {
            // As it follows `~`, or the folder that the command works in.
            let text = path.strip_prefix(&self.workdir).unwrap_or(path).to_string_lossy();
            self.mentions(printed, &text[text.rfind("/.").map_or(0, |at| at + 1)..])
                && path.symlink_metadata().is_ok()
        };
        paths.filter(is_named).collect()
    }

    fn mentions(&self, printed: &Printed, word: &str) -> bool {
        let is_in = |text: &str| {
            let is_apart = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric() && c != '_');
            text.match_indices(word).any(|(at, _)| {
                is_apart(text[..at].chars().last()) && is_apart(text[at + word.len()..].chars().next())
            })
        };
        !word.is_empty() && (is_in(&self.script) || (printed.failed && is_in(&printed.text)))
    }
}

struct Printed {
    text: String,
    lower: String,
    failed: bool,
}

impl Printed {
    fn new(output: &[u8], failed: bool) -> Self {
        let text = String::from_utf8_lossy(output).into_owned();
        Self { lower: text.to_ascii_lowercase(), text, failed }
    }

    fn says(&self, marks: &[&str]) -> bool {
        marks.iter().take(if self.failed { marks.len() } else { 2 }).any(|mark| self.lower.contains(mark))
    }
}
