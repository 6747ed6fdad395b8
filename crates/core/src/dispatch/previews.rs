use std::collections::HashMap;
use std::sync::Arc;

use toolyard_extension_api::{ArgumentConsumer, ArgumentDelta, Diagnostic, EventKind, TurnContext};

use super::ids::UsedIds;
use crate::contain::contain;
use crate::router::ToolRouter;

/// The calls that the model is still writing, by the id that it gave them.
#[derive(Default)]
pub(super) struct Previews(HashMap<String, Preview>);

struct Preview {
    /// Claimed early, so that the previews carry the id that the call will have.
    call_id: Arc<str>,
    consumer: Option<Box<dyn ArgumentConsumer>>,
    bytes: usize,
}

impl Previews {
    pub(super) fn push(&mut self, router: &ToolRouter, ids: &UsedIds, delta: &ArgumentDelta) {
        let preview = self.0.entry(delta.call_id.clone()).or_insert_with(|| {
            let tool = router.registry().get(&delta.tool);
            let consumer =
                tool.and_then(|tool| contain(|| tool.executor.argument_consumer(router.step())).ok()?);
            Preview { call_id: ids.claim(&delta.call_id), consumer, bytes: 0 }
        });
        preview.bytes += delta.delta.len();
        if preview.bytes > router.installed().limits.max_argument_bytes {
            preview.consumer = None;
        }
        preview.feed(router.step().turn(), |consumer| consumer.push(&delta.delta));
    }

    /// Flushes one call's preview, and gives the id that was claimed for it.
    pub(super) fn finish(&mut self, turn: &TurnContext, given: &str) -> Option<Arc<str>> {
        let mut preview = self.0.remove(given)?;
        preview.feed(turn, |consumer| consumer.finish());
        Some(preview.call_id)
    }
}

impl Preview {
    fn feed(
        &mut self,
        turn: &TurnContext,
        feed: impl FnOnce(&mut dyn ArgumentConsumer) -> Option<EventKind>,
    ) {
        let Some(consumer) = &mut self.consumer else { return };
        let event = contain(|| feed(&mut **consumer)).unwrap_or_else(|fault| {
            self.consumer = None;
            Some(Diagnostic::warning(format!("the preview of this call {fault}")).into())
        });
        if let Some(event) = event {
            turn.emit_for(Some(Arc::clone(&self.call_id)), event);
        }
    }
}
