use std::io;
use std::net::TcpListener;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use toolyard_process::{Child, Program};

use crate::places::{Scratch, View};

const REASON: &str = "commands can be confined only on Linux";

#[derive(Debug)]
pub(crate) enum Isolation {}

impl Isolation {
    pub(crate) fn terminals(&self) -> BorrowedFd<'_> {
        match *self {}
    }

    pub(crate) fn listener(&self) -> Option<&TcpListener> {
        match *self {}
    }
}

pub(crate) fn isolate(_: &Scratch, _: Option<Vec<PathBuf>>) -> Result<Arc<Isolation>, String> {
    Err(REASON.into())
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

pub(crate) fn probe() -> Result<(), String> {
    Err(REASON.into())
}
