use toolyard_extension_api::async_trait;

/// Makes a thread's models wait for a [listener](crate::ThreadOptions::on_event) that has fallen behind.
///
/// A turn's own stream of events pauses it. A listener, which hears of child agents too, has no such hold.
#[async_trait]
pub trait Pace: Send + Sync + 'static {
    /// Waits until there may be more events. Meanwhile no model is asked or read, and a turn can be cancelled.
    async fn room(&self);
}
