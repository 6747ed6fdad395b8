//! Takes out of a history what a provider has refused, which would otherwise fail every later request too.

use toolyard_core::forget_found_tool;
use toolyard_extension_api::{
    ContentItem, History, ModelError, ModelErrorKind, OutputBody, Refused, ResponseItem,
};

const IMAGE_REFUSED: &str = "[An image was left out: the model's provider refused it.]";

/// The history to try again with, and what was done to it. `None` if it holds nothing that the error is about.
///
/// Each mend takes something out for good, so mending and trying again comes to an end.
pub(super) fn mend(history: &History, error: &ModelError) -> Option<(History, String)> {
    let mut history = history.clone();
    match (error.kind(), error.refused()) {
        (ModelErrorKind::StaleReasoning, refused) => {
            let from = if let Some(Refused::Entry(index)) = refused { *index } else { 0 };
            let mended = without_reasoning(&history, from, |_| true);
            (mended.len() < history.len()).then(|| (mended, "earlier reasoning is left out".to_owned()))
        }
        (ModelErrorKind::InvalidImage, _) => {
            let from = replace_images(&mut history)?;
            Some((without_bound_reasoning(&history, from), "notes stand in for the images so far".to_owned()))
        }
        (ModelErrorKind::InvalidRequest, Some(Refused::Tool(tool))) => {
            let from = forget_found_tool(&mut history, tool)?;
            Some((
                without_bound_reasoning(&history, from),
                format!("`{tool}` is taken out of the search results"),
            ))
        }
        _ => None,
    }
}

/// For a history that has changed at `from`, after which such reasoning would be refused.
pub(super) fn without_bound_reasoning(history: &History, from: usize) -> History {
    without_reasoning(history, from, |item| item.bound_to().is_some())
}

fn without_reasoning(history: &History, from: usize, goes: impl Fn(&ResponseItem) -> bool) -> History {
    let mut kept = History::from_iter(history.iter().take(from).cloned());
    let mut lost_reasoning = false;
    for entry in history.iter().skip(from) {
        if matches!(entry.item, ResponseItem::Reasoning(_)) && goes(&entry.item) {
            lost_reasoning = true;
            continue;
        }
        let mut entry = entry.clone();
        // A provider refuses an item id of its own whose reasoning is gone.
        if lost_reasoning && let Some(extra) = entry.item.extra_mut() {
            extra.remove("id");
        }
        kept.push(entry);
    }
    kept
}

/// Gives the place of the first entry that had one.
fn replace_images(history: &mut History) -> Option<usize> {
    let mut first = None;
    let entries = history.iter().cloned().enumerate().map(|(index, mut entry)| {
        let parts = match &mut entry.item {
            ResponseItem::Message(message) => &mut message.content[..],
            ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
                if let OutputBody::Content(parts) = &mut output.output {
                    &mut parts[..]
                } else {
                    &mut []
                }
            }
            _ => &mut [],
        };
        for image in parts.iter_mut().filter(|part| matches!(part, ContentItem::InputImage(_))) {
            *image = ContentItem::text(IMAGE_REFUSED);
            first.get_or_insert(index);
        }
        entry
    });
    *history = entries.collect();
    first
}
