use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use crate::policy::Profile;

const REASON: &str = "commands can be confined only on Linux";

pub(crate) enum Confinement {}

impl Confinement {
    pub(crate) fn new(_: &Profile, _: &Path, _: Option<BorrowedFd<'_>>) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, REASON))
    }

    pub(crate) fn enter(&self) -> io::Result<()> {
        match *self {}
    }
}

pub(crate) fn probe() -> Result<(), String> {
    Err(REASON.into())
}
