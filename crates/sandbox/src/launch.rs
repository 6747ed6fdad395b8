//! The shell, arguments and environment variables that a script runs with.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fmt, io};

use toolyard_extension_api::telemetry::{TraceParent, trace_variables};
use toolyard_extension_api::{ShellCommand, ToolInvocation, looks_secret, preview, url_password};
use toolyard_process::{Program, Resource, collector_keys, same_variable};

use crate::system;

/// The system takes no longer argument.
const MAX_SCRIPT_BYTES: usize = if cfg!(windows) { 32_000 } else { 128 * 1024 - 1 };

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

#[derive(Clone)]
pub(crate) struct Launcher {
    pub(crate) shell: PathBuf,
    pub(crate) fixed: bool,
    pub(crate) login: bool,
    pub(crate) withheld: Vec<OsString>,
    /// Let through although they look secret.
    pub(crate) passed: Vec<OsString>,
    pub(crate) limits: Vec<(Resource, u64)>,
    /// Kept, since each step asks for them.
    pub(crate) secrets: OnceLock<Vec<String>>,
}

impl fmt::Debug for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launcher")
            .field("shell", &self.shell)
            .field("withheld", &self.withheld)
            .finish_non_exhaustive()
    }
}

impl Launcher {
    pub(crate) fn new(workspace: &Path) -> Self {
        Self {
            shell: default_shell(workspace),
            fixed: false,
            login: false,
            withheld: Vec::new(),
            passed: Vec::new(),
            limits: Vec::new(),
            secrets: OnceLock::new(),
        }
    }

    /// The command as it will really run.
    pub(crate) fn settle(&self, mut command: ShellCommand) -> ShellCommand {
        command.login &= self.login;
        command.shell = command.shell.filter(|_| !self.fixed);
        command
    }

    /// The same, if a shell can take its script.
    pub(crate) fn check(&self, command: ShellCommand) -> io::Result<ShellCommand> {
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
        Ok(self.settle(command))
    }

    pub(crate) fn program(&self, call: &ToolInvocation, command: &ShellCommand) -> Program {
        let mut shell = Program::new(command.shell.as_ref().map_or(self.shell.as_path(), Path::new));
        let login = command.login && reads_posix(shell.name.as_ref());
        shell.env.retain(|name, value| !self.withholds(name, value));
        let mut shell = shell.args(login.then_some("-l")).script(&command.script);
        if !command.tty {
            crate::editors::replace(&mut shell);
        }
        (shell.cwd, shell.terminal, shell.limits) =
            (Some(command.workdir.clone()), command.tty, self.limits.clone());
        shell
            .envs(VARIABLES)
            .envs(call.thread().data().get::<TraceParent>().iter().flat_map(|parent| parent.variables()))
            .envs(trace_variables())
            .envs([("PWD", &command.workdir)])
            .envs([("TOOLYARD_THREAD_ID", call.thread().id())])
    }

    /// The values of the withheld variables, but for those that only say where a secret is.
    pub(crate) fn secrets(&self) -> &[String] {
        self.secrets.get_or_init(|| {
            let mut secrets = Vec::new();
            for (name, value) in
                std::env::vars_os().filter_map(|(name, value)| Some((name, value.into_string().ok()?)))
            {
                // Also of a variable that commands need, such as a proxy's address.
                secrets.extend(url_password(&value).map(str::to_owned));
                secrets.extend(collector_keys(&name, &value));
                if self.withholds(&name, value.as_ref())
                    && !(Path::new(&value).is_absolute() && Path::new(&value).exists())
                {
                    secrets.push(value);
                }
            }
            secrets
        })
    }

    pub(crate) fn withheld_names(&self) -> Vec<String> {
        let withheld = std::env::vars_os().filter(|(name, value)| self.withholds(name, value));
        withheld.map(|(name, _)| name.to_string_lossy().into_owned()).collect()
    }

    fn withholds(&self, name: &OsStr, value: &OsStr) -> bool {
        let among = |names: &[OsString]| names.iter().any(|listed| same_variable(listed, name));
        among(&self.withheld)
            || (looks_secret(&name.to_string_lossy(), &value.to_string_lossy()) && !among(&self.passed))
    }
}

/// Says which shell it was that did not start.
pub(crate) fn unstarted(shell: &Program, error: &io::Error) -> io::Error {
    let name = shell.name.to_string_lossy();
    let message = match (error.kind(), preview(&name)) {
        (io::ErrorKind::NotFound, name) => format!("the shell `{name}` was not found"),
        (_, name) => format!("the shell `{name}` could not be started: {error}"),
    };
    io::Error::new(error.kind(), message)
}

/// On Unix that is taken on trust.
#[cfg_attr(unix, expect(unused_variables))]
pub(crate) fn reads_posix(shell: &Path) -> bool {
    #[cfg(windows)]
    return toolyard_process::is_posix_shell(shell);
    #[cfg(unix)]
    true
}

/// Git's bash, since models write POSIX syntax, or else PowerShell.
#[cfg(windows)]
fn default_shell(workspace: &Path) -> PathBuf {
    let is_safe = |folder: &Path| !toolyard_extension_api::leads_into_project(folder, workspace);
    toolyard_process::git_bash(is_safe).unwrap_or_else(|| {
        let root = std::env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into());
        Path::new(&root).join(r"System32\WindowsPowerShell\v1.0\powershell.exe")
    })
}

/// The user's shell if it reads POSIX syntax, which models write and approvals are judged on.
#[cfg(unix)]
fn default_shell(_workspace: &Path) -> PathBuf {
    let posix = |path: &PathBuf| ["bash", "zsh", "sh", "dash", "ksh"].iter().any(|name| path.ends_with(name));
    let users = std::env::var_os("SHELL").map(PathBuf::from).filter(|path| path.is_absolute() && posix(path));
    users
        .into_iter()
        .chain(["/bin/bash".into()])
        .find(|path| path.is_file())
        .unwrap_or_else(|| "/bin/sh".into())
}

pub(crate) fn check_folder(path: &Path) -> io::Result<()> {
    let (kind, fault) = match system::check_entry(path).map_err(|error| (error.kind(), error)) {
        Ok(()) => return Ok(()),
        Err((kind @ io::ErrorKind::NotFound, _)) => (kind, "does not exist".into()),
        Err((kind @ io::ErrorKind::NotADirectory, _)) => (kind, "is not a folder".into()),
        Err((kind, error)) => (kind, format!("cannot be entered: {error}")),
    };
    let shown = path.to_string_lossy();
    let shown = if shown.len() > 4096 { preview(&shown).to_string() } else { shown.into_owned() };
    Err(io::Error::new(kind, format!("the working directory `{shown}` {fault}")))
}
