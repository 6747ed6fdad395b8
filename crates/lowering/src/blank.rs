//! Claude refuses blank text, also behind a gateway that speaks another API.

use std::borrow::Cow;

use toolyard_protocol::{ContentItem, HistoryEntry, MessageRole, OutputBody, ResponseItem};

/// Without it, the model would seem to speak twice in a row, or the request would have no message.
const EMPTY_INPUT: &str = "[An empty message.]";

fn is_blank(part: &ContentItem) -> bool {
    part.as_text().is_some_and(|text| text.trim_start().is_empty())
}

/// Takes the blank parts out of a message, and says whether there is still one to send.
pub(crate) fn trim_message(entry: &mut Cow<'_, HistoryEntry>) -> bool {
    let ResponseItem::Message(message) = &entry.item else { return true };
    if message.role != MessageRole::User && message.content.iter().all(is_blank) {
        return false;
    }
    if (message.content.is_empty() || message.content.iter().any(is_blank))
        && let ResponseItem::Message(message) = &mut entry.to_mut().item
    {
        message.content.retain(|part| !is_blank(part));
        if message.content.is_empty() {
            message.content.push(ContentItem::text(EMPTY_INPUT));
        }
    }
    true
}

pub(crate) fn trim_output(entry: &mut Cow<'_, HistoryEntry>) {
    use ResponseItem::{CustomToolCallOutput, FunctionCallOutput};
    if matches!(&entry.item, FunctionCallOutput(output) | CustomToolCallOutput(output)
        if matches!(&output.output, OutputBody::Content(parts) if parts.iter().any(is_blank)))
        && let FunctionCallOutput(output) | CustomToolCallOutput(output) = &mut entry.to_mut().item
        && let OutputBody::Content(parts) = &mut output.output
    {
        parts.retain(|part| !is_blank(part));
        output.output = std::mem::take(parts).into();
    }
}
