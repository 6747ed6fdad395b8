//! The three tools, by name.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    ExecCommand,
    WriteStdin,
    ShellCommand,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ExecCommand => "exec_command",
            Self::WriteStdin => "write_stdin",
            Self::ShellCommand => "shell_command",
        }
    }

    /// The parameter that hooks see as `command`.
    pub(crate) fn script_key(self) -> &'static str {
        match self {
            Self::ExecCommand => "cmd",
            Self::WriteStdin => "chars",
            Self::ShellCommand => "command",
        }
    }
}
