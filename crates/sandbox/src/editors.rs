//! What stands in for an editor when a command has no terminal, where a real one would wait for ever.

use toolyard_process::Program;

/// Those that programs read before their own settings, or in place of `EDITOR`.
const VARIABLES: [&str; 22] = [
    "EDITOR",
    "VISUAL",
    "GIT_EDITOR",
    "GIT_SEQUENCE_EDITOR",
    "BRZ_EDITOR",
    "BUNDLER_EDITOR",
    "BZR_EDITOR",
    "CVSEDITOR",
    "DARCS_EDITOR",
    "FCEDIT",
    "GH_EDITOR",
    "GLAB_EDITOR",
    "HGEDITOR",
    "HOMEBREW_EDITOR",
    "JJ_EDITOR",
    "KUBE_EDITOR",
    "P4EDITOR",
    "PSQL_EDITOR",
    "SOPS_EDITOR",
    "SUDO_EDITOR",
    "SVN_EDITOR",
    "SYSTEMD_EDITOR",
];

/// A program that does not split this as a shell would cannot start it, and so fails at once too.
const REFUSE: &str = "sh -c 'echo \"No editor can open, since this command has no terminal. Give the text in a flag \
    such as -m, or change the file yourself. To accept what Git has prepared, use --no-edit, or put GIT_EDITOR=true or \
    GIT_SEQUENCE_EDITOR=true before the command.\" >&2; exit 1' editor";

/// Accepts a message that Git has prepared, for commands that may set no variable.
pub(crate) const ACCEPT_PREPARED: &str = "sh -c 'grep -q \"^[^#]\" \"$1\" && exit; echo \"No editor can open, since this \
    command has no terminal. Give the message with -m.\" >&2; exit 1' editor";

pub(crate) fn replace(program: &mut Program) {
    program.env.extend(VARIABLES.map(|name| (name.into(), REFUSE.into())));
}
