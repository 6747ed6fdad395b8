//! The shell, arguments and environment variables that a script runs with.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use toolyard_extension_api::{ShellCommand, ToolInvocation, preview};

/// Linux takes no longer argument.
const MAX_SCRIPT_BYTES: usize = 128 * 1024 - 1;

const PROVIDER_KEYS: [&str; 15] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "COHERE_API_KEY",
    "DEEPSEEK_API_KEY",
    "FIREWORKS_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
];

/// These keep programs from colouring, paging and prompting.
const VARIABLES: [(&str, &str); 9] = [
    ("NO_COLOR", "1"),
    ("TERM", "dumb"),
    ("COLORTERM", ""),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("LC_ALL", "C.UTF-8"),
    ("LC_CTYPE", "C.UTF-8"),
    ("TOOLYARD_CI", "1"),
];

#[derive(Clone, Debug)]
pub(crate) struct Launcher {
    pub(crate) shell: PathBuf,
    pub(crate) fixed: bool,
    pub(crate) login: bool,
    pub(crate) withheld: Vec<OsString>,
}

impl Launcher {
    pub(crate) fn new() -> Self {
        Self {
            shell: default_shell(),
            fixed: false,
            login: false,
            withheld: PROVIDER_KEYS.map(Into::into).into(),
        }
    }

    /// The command as it will really run, or why it cannot.
    pub(crate) fn settle(&self, mut command: ShellCommand) -> io::Result<ShellCommand> {
        let invalid = |message: String| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        if command.script.len() > MAX_SCRIPT_BYTES {
            return invalid(format!(
                "the command has {} bytes, and the limit is {MAX_SCRIPT_BYTES}; put it in a file and run that",
                command.script.len()
            ));
        }
        if command.script.contains('\0') {
            return invalid(r"the command holds a NUL character; produce one with printf '\0'".into());
        }
        check_folder(&command.workdir)?;
        command.login &= self.login;
        command.shell = command.shell.filter(|_| !self.fixed);
        Ok(command)
    }

    pub(crate) fn command(&self, call: &ToolInvocation, command: &ShellCommand) -> Command {
        let mut shell = Command::new(command.shell.as_ref().map_or(self.shell.as_path(), Path::new));
        shell.args(command.login.then_some("-l")).arg("-c");
        // A shell would take such a script for more options.
        shell.args(command.script.starts_with(['-', '+']).then_some("--")).arg(&command.script);
        shell.current_dir(&command.workdir).env("PWD", &command.workdir);
        shell.envs(VARIABLES).env("TOOLYARD_THREAD_ID", call.thread().id());
        for name in &self.withheld {
            shell.env_remove(name);
        }
        shell
    }
}

/// The user's shell if it reads POSIX syntax, which models write and approvals are judged on.
fn default_shell() -> PathBuf {
    let posix = |path: &PathBuf| ["bash", "zsh", "sh", "dash", "ksh"].iter().any(|name| path.ends_with(name));
    let users = std::env::var_os("SHELL").map(PathBuf::from).filter(|path| path.is_absolute() && posix(path));
    users
        .into_iter()
        .chain(["/bin/bash".into()])
        .find(|path| path.is_file())
        .unwrap_or_else(|| "/bin/sh".into())
}

pub(crate) fn check_folder(path: &Path) -> io::Result<()> {
    let (kind, fault) = match rustix::fs::access(path.join("."), rustix::fs::Access::EXEC_OK) {
        Ok(()) => return Ok(()),
        Err(rustix::io::Errno::NOENT) => (io::ErrorKind::NotFound, "does not exist".into()),
        Err(rustix::io::Errno::NOTDIR) => (io::ErrorKind::NotADirectory, "is not a folder".into()),
        Err(errno) => (errno.kind(), format!("cannot be entered: {errno}")),
    };
    let shown = path.to_string_lossy();
    let shown = if shown.len() > 4096 { preview(&shown).to_string() } else { shown.into_owned() };
    Err(io::Error::new(kind, format!("the working directory `{shown}` {fault}")))
}
