//! Starts a program in the way that the platform allows.

use std::io;

use crate::Child;
use crate::pipe::{Pipes, Stream};
use crate::program::Program;

impl Program {
    /// Has the program, which is a shell, run a script. On Windows it may also be PowerShell or `cmd`.
    #[must_use]
    pub fn script(self, script: &str) -> Self {
        // A shell would take such a script for more options.
        #[cfg(unix)]
        return self.args(["-c"]).args(script.starts_with(['-', '+']).then_some("--")).args([script]);
        #[cfg(windows)]
        crate::windows::with_script(self, script)
    }

    /// Starts it with this standard input, output and error.
    pub fn spawn(&self, stdio: [Stream; 3]) -> io::Result<Child> {
        #[cfg(target_os = "linux")]
        return crate::linux::spawn(self, stdio, None);
        #[cfg(all(unix, not(target_os = "linux")))]
        return crate::portable::spawn(self, stdio);
        #[cfg(windows)]
        return crate::windows::spawn(self, stdio);
    }

    /// Starts it with a pipe for each of the three.
    pub fn spawn_piped(&self) -> io::Result<(Child, Pipes)> {
        let (pipes, stdio) = Pipes::new()?;
        Ok((self.spawn(stdio)?, pipes))
    }

    /// As [`Self::spawn`], inside an enclosure.
    #[cfg(target_os = "linux")]
    pub fn spawn_in(&self, stdio: [Stream; 3], enclosure: Box<dyn crate::Enclosure>) -> io::Result<Child> {
        crate::linux::spawn(self, stdio, Some(enclosure))
    }
}
