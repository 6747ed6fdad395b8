//! Tells a model what the sandbox stopped, and how to go on. The kernel reports no denials, so it goes by the output.

use std::path::{Path, PathBuf};

use crate::places::{Rule, TMP, View};
use crate::policy::{GitAccess, list};
use crate::proxy::Pass;

/// Of each end of the output.
const KEPT_BYTES: usize = 16 << 10;
/// In lower case, as programs report them. The first of each counts even if the command succeeds, as a pipeline may.
const NO_WRITE: [&str; 7] = [
    "read-only file system",
    "permission denied",
    "not permitted",
    "resource busy",
    "erofs",
    "eacces",
    "eperm",
];
const NO_NETWORK: [&str; 9] = [
    "failure in name resolution",
    "network is unreachable",
    "could not resolve",
    "couldn't connect to server",
    "name or service not known",
    "connection refused",
    "eai_again",
    "econnrefused",
    "enotfound",
];
const GIT: &str = "`.git` is read-only, except for a command made only of plain `git` calls such as add, commit, switch, \
    merge and stash. Send those alone: with no other program, `tty`, variable, `$(…)`, here-document or redirection, and \
    with the message in `-m '…'`. Git's settings and hooks stay read-only even then.";

/// What was done for one confined command, and what it has printed.
pub(crate) struct Witness {
    pub(crate) script: String,
    pub(crate) view: View,
    pub(crate) network: bool,
    pub(crate) is_isolated: bool,
    pub(crate) may_ask: bool,
    pub(crate) git: Option<GitAccess>,
    pub(crate) pass: Option<Pass>,
    pub(crate) seen: Seen,
}

#[derive(Default)]
pub(crate) struct Seen {
    output: Vec<u8>,
    code: Option<i32>,
    undone: Vec<PathBuf>,
}

impl Witness {
    pub(crate) fn printed(&mut self, chunk: &[u8]) {
        let output = &mut self.seen.output;
        output.extend_from_slice(chunk);
        if output.len() > 2 * KEPT_BYTES {
            output.drain(KEPT_BYTES..output.len() - KEPT_BYTES);
        }
    }

    /// For when none of its processes is left.
    pub(crate) fn ended(&mut self, code: Option<i32>) {
        self.seen.code = self.seen.code.or(code);
        self.seen.undone.extend(self.git.take().iter().flat_map(GitAccess::undo_settings));
    }

    pub(crate) fn note(&self) -> Option<String> {
        let Seen { output, code, undone } = &self.seen;
        let (text, failed) = (String::from_utf8_lossy(output), (*code)? != 0);
        let lower = text.to_ascii_lowercase();
        let says = |marks: &[&str]| {
            marks.iter().take(if failed { marks.len() } else { 1 }).any(|mark| lower.contains(mark))
        };
        let with =
            |wanted: Rule| self.view.rules().filter(move |(_, rule)| **rule == wanted).map(|(path, _)| path);
        let has_own_tmp = matches!(self.view.rule(TMP.as_ref()), Rule::Private(_));

        let mut causes = Vec::new();
        let is_named = |path: &&Path| {
            let end = short(path);
            (self.script.contains(&end) || (failed && text.contains(&end))) && path.symlink_metadata().is_ok()
        };
        let hidden: Vec<_> = with(Rule::Hidden).filter(|_| self.is_isolated).filter(is_named).collect();
        if !hidden.is_empty() {
            causes.push(format!(
                "The sandbox shows {} as empty, since it may hold keys or private data.",
                list(hidden)
            ));
        }
        if self.is_isolated && says(&NO_WRITE) && (text.contains(".git") || text.contains("config file")) {
            causes.push(GIT.into());
        } else if says(&NO_WRITE) {
            let tmp = Path::new(if has_own_tmp { TMP } else { "$TMPDIR" });
            let places = list(with(Rule::Writable).chain([tmp]));
            causes.push(format!(
                "The sandbox lets commands write only in {places}, and reach no socket of the user's."
            ));
        }
        let refusals = self.pass.iter().flat_map(Pass::refusals).collect::<Vec<_>>();
        if !self.network
            && refusals.is_empty()
            && (says(&NO_NETWORK) || (!self.is_isolated && says(&NO_WRITE)))
        {
            let but = if self.pass.is_some() { ", but for programs that use `$HTTPS_PROXY`" } else { "" };
            let own = if self.is_isolated {
                ", and its `localhost` has only servers that commands started"
            } else {
                ""
            };
            causes.push(format!("The sandbox has no network{but}{own}."));
        }
        if has_own_tmp && failed && lower.contains("no such file") && self.names_the_machines_tmp() {
            causes.push("The sandbox has a `/tmp` of its own, without the user's files.".into());
        }
        if self.is_isolated && failed && lower.contains("no such process") {
            causes.push(
                "A command sees only its own processes. End an earlier one through its session, with Ctrl-C."
                    .into(),
            );
        } else if !causes.is_empty() {
            causes.push(match self.may_ask {
                true => "If the task needs that access, run it again with `sandbox_permissions` set to \
                         `require_escalated` and a `justification`."
                    .into(),
                false => "No more can be approved here, so work within that, or tell the user.".into(),
            });
        }
        causes.extend(refusals);
        if !undone.is_empty() {
            causes.push(format!("It made {}, which Git would obey, so that was removed.", list(undone)));
        }
        (!causes.is_empty()).then(|| causes.join(" "))
    }

    fn names_the_machines_tmp(&self) -> bool {
        let words = self.script.split(|c: char| c.is_whitespace() || "'\"=<>;".contains(c)).map(Path::new);
        words
            .filter(|path| path.is_absolute() && matches!(self.view.rule(path), Rule::Private(_)))
            .any(Path::exists)
    }
}

/// A path from its first hidden name on, as it follows `~` or `$HOME`.
fn short(path: &Path) -> String {
    let text = path.to_string_lossy();
    text[text.rfind("/.").unwrap_or(0)..].to_owned()
}
