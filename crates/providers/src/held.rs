//! For responses whose end can void what came before it.

use futures::{StreamExt, stream};
use toolyard_extension_api::{ModelEvent, ModelStream, ResponseItem, StopReason};

/// Passes items on only with the completion. After an error none are, and after a refusal no calls.
pub(crate) fn until_completed(events: ModelStream) -> ModelStream {
    let mut held = Vec::new();
    let events = events.flat_map(move |event| {
        stream::iter(match event {
            Ok(ModelEvent::Item(item)) => {
                held.push(item);
                Vec::new()
            }
            // They would read as more of the message that is held.
            Ok(ModelEvent::TextDelta(_))
                if held.iter().any(|item| matches!(item, ResponseItem::Message(_))) =>
            {
                Vec::new()
            }
            Ok(ModelEvent::Completed(end)) => {
                held.retain(|item| end.stop != StopReason::ContentFilter || item.call_kind().is_none());
                held.drain(..).map(ModelEvent::Item).chain([ModelEvent::Completed(end)]).map(Ok).collect()
            }
            event => vec![event],
        })
    });
    events.boxed()
}
