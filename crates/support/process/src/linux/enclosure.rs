//! What confines a child before it runs.

use rustix::thread::UnshareFlags;

/// Namespaces and restrictions around a program.
///
/// # Safety
/// Its methods run in processes that share the host's memory, and can be killed at any point. They may make system
/// calls, but must not allocate, take a lock or panic.
pub unsafe trait Enclosure: Send + Sync + 'static {
    /// Enters namespaces that exist already.
    fn join(&self) -> rustix::io::Result<()> {
        Ok(())
    }

    /// The namespaces to make inside those. With a PID namespace, the keeper is its first process.
    fn namespaces(&self) -> UnshareFlags {
        UnshareFlags::empty()
    }

    /// Runs in the program's process, once that has its descriptors and before it enters its folder.
    fn enter(&self) -> rustix::io::Result<()>;
}
