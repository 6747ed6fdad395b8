//! A job object and a thread that waits for its first process.

mod job;
mod shell;
mod tether;

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf, is_separator};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

use self::job::Job;
pub use self::job::Resource;
pub(crate) use self::shell::with_script;
pub use self::shell::{git_bash, is_posix_shell};
pub use self::tether::Signal;
pub(crate) use self::tether::Tether;
use crate::pipe::Stream;
use crate::{Child, Program};

/// Of the files that can be started. `npx` and its like are batch files.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

pub(crate) fn spawn(program: &Program, [stdin, stdout, stderr]: [Stream; 3]) -> io::Result<Child> {
    let path = locate(program)?;
    let mut command = Command::new(ordinary(path.as_os_str()));
    shell::add_arguments(&mut command, program)?;
    command.env_clear().envs(program.env.iter().map(|(name, value)| (name, ordinary(value))));
    if let Some(cwd) = &program.cwd {
        command.current_dir(ordinary(cwd.as_os_str()));
    }
    let job = Arc::new(Job::new(&program.limits)?);
    // Suspended, it starts nothing outside the job. With a hidden console of its own, it cannot use the user's.
    command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW).stdin(stdin).stdout(stdout).stderr(stderr);
    let mut leader = command.spawn()?;
    job.adopt(&leader).inspect_err(|_| _ = leader.kill())?;
    let (report, status) = watch::channel(None);
    let child = Child { id: leader.id(), status, tether: Tether(Arc::clone(&job)), is_released: false };
    std::thread::Builder::new().name("toolyard-child".into()).spawn(move || {
        report.send_replace(leader.wait().ok());
        // Closing the job would kill what a released child has left running.
        while !job.is_empty() {
            std::thread::sleep(Duration::from_secs(1));
        }
    })?;
    Ok(child)
}

/// Unlike Windows itself, it looks for a bare name neither in the working folder nor beside the host.
fn locate(program: &Program) -> io::Result<PathBuf> {
    let name = Path::new(&program.name);
    let places = match name.to_string_lossy().contains(is_separator) {
        true => vec![std::path::absolute(program.cwd.clone().unwrap_or_default().join(name))?],
        false => program.path().map(|folder| folder.join(name)).collect(),
    };
    let is_whole =
        name.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)));
    let extensions: &[&str] = if is_whole { &[""] } else { &EXTENSIONS };
    let mut files =
        places.iter().flat_map(|place| extensions.iter().map(|it| place.with_added_extension(it)));
    files.find(|file| file.is_file()).ok_or(ErrorKind::NotFound.into())
}

/// Without the `\\?\` that a canonical path has before its drive, and that shells cannot use.
fn ordinary(text: &OsStr) -> &OsStr {
    let rest = text.to_str().and_then(|text| text.strip_prefix(r"\\?\"));
    rest.filter(|rest| rest.get(1..3) == Some(r":\")).map_or(text, OsStr::new)
}
