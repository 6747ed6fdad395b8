//! The link's own program, which runs on the host and outside any sandbox.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use toolyard_extension_api::{Secrets, leads_into_project, looks_secret, preview};
use toolyard_process::{Child, Program, pipe, same_variable};

/// How a link is made. It has no `Debug`, since an argument may be a password.
pub(super) struct Launch {
    pub(super) command: Vec<OsString>,
    pub(super) withheld: Vec<OsString>,
    pub(super) passed: Vec<OsString>,
    pub(super) project: Vec<PathBuf>,
    pub(super) connect_timeout: Duration,
    pub(super) silence_timeout: Duration,
}

pub(super) struct Started {
    pub(super) child: Child,
    pub(super) input: pipe::Sender,
    pub(super) output: pipe::Receiver,
    pub(super) errors: pipe::Receiver,
}

impl Launch {
    pub(super) fn start(&self) -> Result<Started, String> {
        let mut words = self.command.iter();
        let mut program = Program::new(words.next().cloned().unwrap_or_default()).args(words);
        program.env.retain(|name, value| is_among(name, &self.passed) || !self.is_secret(name, value));
        // Neither its folder nor its `PATH` may lead to a file that the model can write.
        program.cwd = Some("/".into());
        program.retain_path(|folder| !self.project.iter().any(|project| leads_into_project(folder, project)));
        let started = program.spawn_piped().map(|(child, pipe::Pipes { input, output, errors, .. })| {
            Started { child, input, output, errors }
        });
        started.map_err(|error| match (error.kind(), preview(&program.name.to_string_lossy())) {
            (io::ErrorKind::NotFound, name) if name.contains(' ') => {
                "its program was not found; give the program and each argument as a string of its own".into()
            }
            (io::ErrorKind::NotFound, name) => {
                format!("the program `{name}` was not found outside the project; install it, or give its full path")
            }
            (_, name) => format!("cannot run `{name}`: {error}"),
        })
    }

    /// The values of the secret variables that the program gets all the same.
    pub(super) fn passed_secrets(&self) -> Vec<String> {
        let passed = self.passed.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        passed
            .filter(|(name, value)| self.is_secret(name, value))
            .flat_map(|(_, value)| value.into_string())
            .collect()
    }

    /// The last lines that the program wrote, for an error.
    pub(super) fn quote(&self, written: &[u8], far_secrets: Vec<String>) -> Option<String> {
        let mut secrets = Secrets::default();
        secrets.extend(self.passed_secrets().into_iter().chain(far_secrets));
        let text = String::from_utf8_lossy(written);
        let text = secrets.mask(&text);
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let plain = |line: &str| line.chars().filter(|c| !c.is_control()).take(400).collect::<String>();
        let mut last: Vec<_> = lines.rev().take(5).map(plain).collect();
        last.reverse();
        (!last.is_empty()).then(|| last.join(" | "))
    }

    fn is_secret(&self, name: &OsString, value: &OsString) -> bool {
        is_among(name, &self.withheld) || looks_secret(&name.to_string_lossy(), &value.to_string_lossy())
    }
}

fn is_among(name: &OsString, names: &[OsString]) -> bool {
    names.iter().any(|listed| same_variable(listed, name))
}
