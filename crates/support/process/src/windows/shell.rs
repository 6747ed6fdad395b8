//! Each shell on Windows splits its command line by rules of its own, and a script must arrive unchanged.

use std::io::{self, ErrorKind};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Program;

const SCRIPT_VARIABLE: &str = "TOOLYARD_SCRIPT";
/// The options of `cmd` that take the rest of the line as it is, but for the quotes around it.
const CMD_OPTIONS: [&str; 3] = ["/d", "/s", "/c"];

/// The bash of Git for Windows, if that is installed. The `bash` on `PATH` is mostly WSL's, which has other files.
///
/// Only the folders of `PATH` that pass `is_safe` are searched.
pub fn git_bash(is_safe: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let listed = std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute() && folder.join("git.exe").is_file())
        .filter_map(|folder| Some(folder.parent()?.to_owned()));
    let usual = std::env::var_os("ProgramFiles").map(|folder| Path::new(&folder).join("Git"));
    let folders = listed.chain(usual).map(|root| root.join("bin")).filter(|folder| is_safe(folder));
    folders.map(|folder| folder.join("bash.exe")).find(|bash| bash.is_file())
}

/// Whether this is one of the shells that read POSIX syntax.
pub fn is_posix_shell(shell: &Path) -> bool {
    is_among(shell, &["bash", "dash", "ksh", "sh", "zsh"])
}

pub(crate) fn with_script(shell: Program, script: &str) -> Program {
    let name = Path::new(&shell.name);
    if is_among(name, &["cmd"]) {
        shell.args(CMD_OPTIONS).args([script])
    } else if is_among(name, &["powershell", "pwsh"]) {
        let script = format!("[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); {script}");
        shell.args(["-NoProfile", "-NonInteractive", "-Command", &script])
    } else if is_posix_shell(name) {
        // Git's would halve an argument's backslashes. The space keeps `eval` from finding options.
        shell.args(["-c", &format!("eval \" ${SCRIPT_VARIABLE}\"")]).envs([(SCRIPT_VARIABLE, script)])
    } else {
        shell.args(["-c", script])
    }
}

pub(super) fn add_arguments(command: &mut Command, program: &Program) -> io::Result<()> {
    match program.args.split_last() {
        Some((script, options)) if is_among(program.name.as_ref(), &["cmd"]) && options == CMD_OPTIONS => {
            let script = script.to_string_lossy();
            if script.trim().contains(['\r', '\n']) {
                let message = "cmd would run only the first line; join the lines with `&&`";
                return Err(io::Error::new(ErrorKind::InvalidInput, message));
            }
            command.args(options).raw_arg(format!("\"{}\"", script.trim()))
        }
        _ => command.args(&program.args),
    };
    Ok(())
}

fn is_among(program: &Path, names: &[&str]) -> bool {
    program.file_stem().is_some_and(|stem| names.iter().any(|name| stem.eq_ignore_ascii_case(name)))
}
