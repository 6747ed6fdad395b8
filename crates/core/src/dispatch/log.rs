use toolyard_extension_api::{Resolution, async_trait};
use toolyard_thread::Record;

/// A thread's log, as its calls need it. It is what lets a question outlive the process, and keeps a call from running twice.
#[async_trait]
pub trait CallLog: Send + Sync + 'static {
    /// Applies a record now, and writes it with the next flush.
    fn record(&self, record: Record);

    /// Whether this call, which has just been stopped, is left without an output for whoever resumes the thread.
    fn leaves_open(&self, call_id: &str, is_aborted: bool) -> bool;

    /// Writes all records so far. A failure stays for whoever writes next to meet.
    async fn flush(&self);

    /// [`Self::flush`], unless that costs a round trip. The call's start or question is written next in any case.
    async fn flush_if_cheap(&self) {
        self.flush().await;
    }

    /// Puts a call's start on record, if the thread lets it start. The error is what the model reads.
    ///
    /// The start of a direct call that `can_change_things` must outlive a power cut.
    async fn start(&self, start: Record, can_change_things: bool) -> Result<(), String>;

    /// Waits until the last question of this call has its answer.
    async fn resolution(&self, call_id: &str) -> Resolution;
}
