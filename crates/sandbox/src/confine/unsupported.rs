use std::io;
use std::sync::Arc;

use toolyard_process::pipe::Stream;
use toolyard_process::{Child, Program};

use super::outlets::Outlets;
use crate::places::{Scratch, View};
use crate::proxy::Listeners;

const REASON: &str = "commands can be confined only on Linux";

#[cfg(unix)]
type Terminals<'a> = std::os::fd::BorrowedFd<'a>;
#[cfg(windows)]
pub(crate) type Terminals<'a> = &'a Isolation;

#[derive(Debug)]
pub(crate) enum Isolation {}

impl Isolation {
    pub(crate) fn terminals(&self) -> Terminals<'_> {
        match *self {}
    }

    pub(crate) fn listeners(&self) -> Option<&Listeners> {
        match *self {}
    }
}

pub(crate) fn isolate(_: &Scratch, _: Option<Outlets>) -> io::Result<Arc<Isolation>> {
    Err(io::Error::new(io::ErrorKind::Unsupported, REASON))
}

pub(crate) fn spawn(
    _: &Program,
    _: [Stream; 3],
    _: (&View, bool),
    _: &Scratch,
    _: Option<&Arc<Isolation>>,
) -> io::Result<Child> {
    Err(io::Error::new(io::ErrorKind::Unsupported, REASON))
}

pub(crate) fn probe() -> impl FnOnce() -> Result<(), String> {
    || Err(REASON.into())
}
