use toolyard_tools::ThreadContext;

/// In a thread's data, this says that nothing of the thread may outlast it. Its children inherit it.
///
/// An extension that keeps files of its own writes nothing there for such a thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ephemeral;

impl Ephemeral {
    /// Whether a thread has it.
    pub fn marks(thread: &ThreadContext) -> bool {
        thread.data().get::<Self>().is_some()
    }
}
