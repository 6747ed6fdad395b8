//! The shell that runs a hook. It starts in the project, unconfined, so it must load nothing that the model wrote.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use toolyard_extension_api::telemetry::trace_variables;
use toolyard_extension_api::{leads_into_project, looks_secret};
use toolyard_process::Program;

use crate::files::{self, PROJECT_VARIABLE};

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
    shell(script, project, withheld).args(["-c", &format!("{prelude}{script}")])
}

/// The shell and the variables for this script, with nothing to run yet.
pub(crate) fn shell(script: &str, project: &Path, withheld: &[String]) -> Program {
    let mut program = Program::new("/bin/sh");
    program.cwd = Some(project.to_owned());
    program.env.retain(|name, value| {
        let name = name.to_string_lossy();
        let is_named =
            || script.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name);
        !withheld.iter().any(|key| *key == name)
            && (!looks_secret(&name, &value.to_string_lossy()) || is_named())
    });

    let is_safe = |folder: &Path| !leads_into_project(folder, project);
    program.retain_path(is_safe);
    // To `sh`, a test in bash's syntax is a missing command, and the guard that has it lets everything pass.
    if let Some(bash) = bash(&program) {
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
fn bash(program: &Program) -> Option<PathBuf> {
    let listed = program.env.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths);
    let folders = listed.chain(["/bin", "/usr/bin", "/usr/local/bin"].map(PathBuf::from));
    folders.map(|folder| folder.join("bash")).find(|path| is_executable(path))
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
