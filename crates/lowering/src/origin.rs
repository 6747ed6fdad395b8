//! What only its maker understands goes back to no one else.

use std::borrow::Cow;

use toolyard_protocol::{ContentItem, HistoryEntry, MessageRole, OpaqueItem, ResponseItem, TextContent};

use crate::{Lowering, Rules};

// One provider may speak several APIs, so its id does not tell which made an item.
/// Reasoning of the Responses API has one of these fields, and that of the other APIs has none.
const RESPONSES_REASONING: [&str; 4] = ["id", "summary", "content", "encrypted_content"];
/// Where a call from Chat Completions carries its signature.
const CHAT_SIGNATURE: &str = "extra_content";

fn is_foreign(entry: &HistoryEntry, lowering: &Lowering) -> bool {
    entry.provider.as_ref().is_some_and(|maker| *maker != lowering.provider)
}

/// Whether an item that is neither a call nor an output can be sent.
pub(crate) fn is_understood(entry: &HistoryEntry, lowering: &Lowering) -> bool {
    match &entry.item {
        ResponseItem::Message(_) => true,
        _ if is_foreign(entry, lowering) => false,
        ResponseItem::Reasoning(reasoning) => {
            let of_responses = RESPONSES_REASONING.iter().any(|field| reasoning.extra.contains_key(*field));
            of_responses == (lowering.rules == Rules::Responses)
        }
        _ => lowering.rules == Rules::Responses,
    }
}

/// Item ids, signatures and annotations mean nothing, or something else, to another provider.
pub(crate) fn strip(entry: &mut Cow<'_, HistoryEntry>, lowering: &Lowering) {
    if !is_foreign(entry, lowering) {
        // Responses takes items whole, and the other APIs only the fields that they know.
        let (signature, stamp) = (lowering.rules != Rules::Chat, lowering.rules == Rules::Responses);
        for (field, _) in
            [(CHAT_SIGNATURE, signature), (OpaqueItem::BOUND_TO, stamp)].iter().filter(|(_, goes)| *goes)
        {
            if entry.item.extra().is_some_and(|extra| extra.contains_key(*field))
                && let Some(extra) = entry.to_mut().item.extra_mut()
            {
                extra.remove(*field);
            }
        }
        return;
    }
    if entry.item.extra().is_some_and(|extra| !extra.is_empty())
        && let Some(extra) = entry.to_mut().item.extra_mut()
    {
        extra.clear();
    }
    let is_bare = |part: &ContentItem| matches!(part, ContentItem::OutputText(text) if text.extra.is_empty());
    if matches!(&entry.item, ResponseItem::Message(message)
        if message.role == MessageRole::Assistant && !message.content.iter().all(is_bare))
        && let ResponseItem::Message(message) = &mut entry.to_mut().item
    {
        message.content = vec![ContentItem::OutputText(TextContent::new(message.text()))];
    }
}
