//! A conversation as plain text, for the model to summarise.
//!
//! Text needs no tools, signatures or pairing, so every API takes it, and any part of it can be cut.

use toolyard_extension_api::{
    ContentItem, History, HistoryEntry, MessageRole, OutputBody, ResponseItem, TruncationPolicy, cut_middle,
};
use toolyard_thread::Note;

use super::keep::groups;

const GAP: &str = "[Earlier steps were left out for lack of room.]\n\n";
/// An item is not cut below this many bytes. Whole groups go instead.
const SHORTEST_ITEM: usize = 400;
/// How the transcript's own marks start. Inside an item they are escaped, or an output could speak as the user.
const MARKS: [&str; 6] = ["[user]", "[assistant]", "[host]", "[call ", "[output of ", "</transcript>"];

/// The text of each item, in the groups that stay whole.
pub(super) struct Transcript(Vec<Vec<String>>);

impl Transcript {
    pub(super) fn of(history: &History) -> Self {
        Self(
            groups(history)
                .iter()
                // The agent says these again, and the first group must be the request or the last summary.
                .filter(|group| {
                    !group.iter().any(|entry| {
                        matches!(
                            Note::of(&entry.item),
                            Some(Note::Situation | Note::Inventory | Note::Briefing | Note::Mode)
                        )
                    })
                })
                .map(|group| group.iter().filter_map(|entry| text_of(entry)).collect())
                .collect(),
        )
    }

    /// The text in about `room` bytes. Long items lose their middle, and then the oldest groups go.
    ///
    /// The first group always stays: it is the first request, or the summary of all that came before.
    pub(super) fn fit(&self, room: usize) -> String {
        let Some((first, rest)) = self.0.split_first() else { return String::new() };
        if self.0.iter().flatten().map(String::len).sum::<usize>() <= room {
            return self.0.iter().flatten().map(String::as_str).collect();
        }
        let mut text = cut(&first.concat(), room / 4);
        let mut left = room.saturating_sub(text.len());
        let size = |cap: usize| rest.iter().flatten().map(|item| item.len().min(cap)).sum::<usize>();
        let mut cap = left;
        while cap > SHORTEST_ITEM && size(cap) > left - left / 8 {
            cap = (cap - cap / 4).max(SHORTEST_ITEM);
        }
        let mut newest = Vec::new();
        for group in rest.iter().rev() {
            let group: String = group.iter().map(|item| cut(item, cap)).collect();
            let Some(after) = left.checked_sub(group.len()) else {
                if newest.is_empty() {
                    newest.push(cut(&group, left));
                }
                break;
            };
            left = after;
            newest.push(group);
        }
        if newest.len() < rest.len() {
            text.push_str(GAP);
        }
        text.extend(newest.into_iter().rev());
        text
    }
}

fn cut(text: &str, bytes: usize) -> String {
    cut_middle(text, TruncationPolicy::Bytes(bytes)).into_owned()
}

/// Reasoning, and whatever else only a provider understands, has none.
fn text_of(entry: &HistoryEntry) -> Option<String> {
    let item = &entry.item;
    let id = item.call_id().unwrap_or_default();
    let call = || format!("call {id}: {}", item.tool_name().map(|name| name.to_string()).unwrap_or_default());
    let output = || format!("output of {id}{}", if entry.failed { ", failed" } else { "" });
    let (head, body) = match item {
        ResponseItem::Message(message) if Note::of(item) == Some(Note::Background) => {
            ("output of work in the background".to_owned(), text_of_parts(&message.content))
        }
        ResponseItem::Message(message) => {
            let speaker = match message.role {
                MessageRole::User => "user",
                MessageRole::Assistant => "assistant",
                _ => "host",
            };
            (speaker.to_owned(), text_of_parts(&message.content))
        }
        ResponseItem::FunctionCall(function) => (call(), function.arguments.clone()),
        ResponseItem::CustomToolCall(custom) => (call(), custom.input.clone()),
        ResponseItem::FunctionCallOutput(result) | ResponseItem::CustomToolCallOutput(result) => {
            match &result.output {
                OutputBody::Content(parts) => (output(), text_of_parts(parts)),
                body => (output(), body.text()),
            }
        }
        ResponseItem::ToolSearchCall(search) => (call(), search.arguments.to_string()),
        ResponseItem::ToolSearchOutput(found) => {
            let names: Vec<_> = found.tools.iter().filter_map(|hit| hit.at("name").as_str()).collect();
            (output(), format!("Found: {}", names.join(", ")))
        }
        _ => return None,
    };
    let body = MARKS.iter().fold(body, |body: String, mark| body.replace(*mark, &format!("\\{mark}")));
    Some(format!("[{head}]\n{body}\n\n"))
}

fn text_of_parts(parts: &[ContentItem]) -> String {
    let texts = parts.iter().map(|part| match part {
        ContentItem::InputImage(_) => "(an image)",
        part => part.as_text().unwrap_or("(an attachment)"),
    });
    texts.collect::<Vec<_>>().join("\n")
}
