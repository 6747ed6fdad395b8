//! Starts a program in the way that the platform allows.

use std::io;
use std::os::fd::OwnedFd;

use crate::Child;
use crate::program::Program;

impl Program {
    /// Starts it with this standard input, output and error.
    pub fn spawn(&self, stdio: [OwnedFd; 3]) -> io::Result<Child> {
        #[cfg(target_os = "linux")]
        return crate::linux::spawn(self, stdio, None);
        #[cfg(not(target_os = "linux"))]
        return crate::portable::spawn(self, stdio);
    }

    /// As [`Self::spawn`], inside an enclosure.
    #[cfg(target_os = "linux")]
    pub fn spawn_in(&self, stdio: [OwnedFd; 3], enclosure: Box<dyn crate::Enclosure>) -> io::Result<Child> {
        crate::linux::spawn(self, stdio, Some(enclosure))
    }
}
