use std::io;

use async_trait::async_trait;

/// A running command. Dropping it ends its whole process group.
///
/// Its methods take `&self`, so that one task can read while another writes or signals.
#[async_trait]
pub trait Process: Send + Sync + 'static {
    /// Waits for what happens next. If the future is dropped, nothing is lost.
    ///
    /// Standard output and error come as one stream, in the order of writing. The command blocks while nobody reads.
    /// [`ProcessEvent::Exited`] follows the last output, even if a child still holds the pipe, and then repeats.
    async fn next(&self) -> io::Result<ProcessEvent>;

    /// Writes to its terminal. It is an error if it has none.
    async fn write(&self, input: &[u8]) -> io::Result<()>;

    /// Interrupts its process group, as Ctrl-C would.
    fn interrupt(&self);

    /// Ends its process group. The output so far can still be read.
    fn kill(&self);

    /// Once it has exited: what its sandbox seems to have stopped, and what a model can do about that.
    fn confinement_note(&self) -> Option<String> {
        None
    }
}

/// What a running command did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProcessEvent {
    /// It wrote these bytes, which may end inside a character.
    Output(Vec<u8>),
    /// It ended with this code. A signal gives 128 plus its number.
    Exited(i32),
}
