use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use toolyard_process::{Child, Program};

use super::outlets::Outlets;
use crate::places::{Scratch, View};
use crate::proxy::Listeners;

const REASON: &str = "commands can be confined only on Linux";

#[derive(Debug)]
pub(crate) enum Isolation {}

impl Isolation {
    pub(crate) fn terminals(&self) -> BorrowedFd<'_> {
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
    _: [OwnedFd; 3],
    _: (&View, bool),
    _: &Scratch,
    _: Option<&Arc<Isolation>>,
) -> io::Result<Child> {
    Err(io::Error::new(io::ErrorKind::Unsupported, REASON))
}

pub(crate) fn probe() -> impl FnOnce() -> Result<(), String> {
    || Err(REASON.into())
}
