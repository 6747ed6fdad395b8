//! The shell that runs a hook. It starts in the project, unconfined, so it must load nothing that the model wrote.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use toolyard_extension_api::telemetry::trace_variables;
use toolyard_extension_api::{leads_into_project, looks_secret};
use toolyard_process::{Program, same_variable};

use crate::files::{self, PROJECT_VARIABLE};

/// The shell of a machine without bash. On Windows `/bin` would be a folder that any user can make.
const LAST_RESORT: &str = if cfg!(windows) { "sh" } else { "/bin/sh" };

/// Where loaders and interpreters look for code.
const SEARCH_PATHS: [&str; 10] = [
    "BASH_ENV",
    "CLASSPATH",
    "DYLD_LIBRARY_PATH",
    "GEM_PATH",
    "LD_LIBRARY_PATH",
    "NODE_PATH",
    "PERL5LIB",
    "PERLLIB",
    "PYTHONPATH",
    "RUBYLIB",
];

/// `-P` came with `PYTHONSAFEPATH`. Before that, only isolated mode keeps Python from the working folder.
/// It is one line, so that the shell's messages have the command's own line numbers.
const OLD_PYTHON: &str = concat!(
    r#"_safe_python() { _python=$1; shift; "#,
    r#"case ${1--} in -*) command "$_python" -ISP -c '' </dev/null 2>/dev/null || set -- -I "$@";; esac; "#,
    r#"command "$_python" "$@"; }; "#,
    r#"python() { _safe_python python "$@"; }; python3() { _safe_python python3 "$@"; }; "#,
);

pub(crate) fn of(script: &str, project: &Path, withheld: &[String]) -> Program {
    let prelude = if script.contains("python") { OLD_PYTHON } else { "" };
    shell(script, project, withheld).script(&format!("{prelude}{script}"))
}

/// The shell and the variables for this script, with nothing to run yet.
pub(crate) fn shell(script: &str, project: &Path, withheld: &[String]) -> Program {
    let mut program = Program::new(LAST_RESORT);
    program.cwd = Some(project.to_owned());
    program.env.retain(|name, value| {
        let name = name.to_string_lossy();
        let is_named =
            || script.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name);
        !withheld.iter().any(|key| same_variable(key, &*name))
            && (!looks_secret(&name, &value.to_string_lossy()) || is_named())
    });

    let is_safe = |folder: &Path| !leads_into_project(folder, project);
    program.retain_path(is_safe);
    // To `sh`, a test in bash's syntax is a missing command, and the guard that has it lets everything pass.
    #[cfg(unix)]
    let bash = bash(&program);
    #[cfg(windows)]
    let bash = toolyard_process::git_bash(is_safe);
    if let Some(bash) = bash {
        program.name = bash.into();
        // No start-up file, which could export a key again, and no functions or options from the environment.
        program = program.args(["--norc", "-p"]);
    }
    // `PYTHONSAFEPATH` also keeps a script from the modules beside it, which is too much outside the project.
    let scripts = files::named(script, project)
        .into_iter()
        .filter(|file| file.extension().is_some_and(|it| it == "py"));
    let beside: Vec<_> =
        scripts.filter_map(|file| Some(file.canonicalize().ok()?.parent()?.to_owned())).collect();
    for name in SEARCH_PATHS {
        let before = program.env.remove(OsStr::new(name));
        let added = beside.iter().filter(|_| name == "PYTHONPATH").cloned();
        let kept =
            added.chain(before.iter().flat_map(std::env::split_paths)).filter(|folder| is_safe(folder));
        let after = std::env::join_paths(kept).ok().filter(|joined| !joined.is_empty());
        program.env.extend(after.map(|after| (name.into(), after)));
    }
    program.env.remove(OsStr::new("PERL_USE_UNSAFE_INC"));
    program
        .envs(trace_variables())
        .envs([("PYTHONSAFEPATH", OsString::from("1")), (PROJECT_VARIABLE, project.into())])
}

/// The first on the program's own `PATH`, or else the system's.
#[cfg(unix)]
fn bash(program: &Program) -> Option<std::path::PathBuf> {
    let listed = program.env.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
    let folders = listed.chain(["/bin", "/usr/bin", "/usr/local/bin"].map(Into::into));
    folders.map(|folder| folder.join("bash")).find(|path| is_executable(path))
}

pub(crate) fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return path
        .metadata()
        .is_ok_and(|file| file.is_file() && std::os::unix::fs::MetadataExt::mode(&file) & 0o111 != 0);
    #[cfg(windows)]
    path.is_file()
}
