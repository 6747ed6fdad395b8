use std::borrow::Cow;

use serde_json::Value;
use toolyard_extension_api::{ModelErrorKind as Kind, ModelEvent, ResponseItem};

use crate::failure::Failure;
use crate::limits::Limits;
use crate::surrogates::{Halves, Joiner, mend};

/// A response may have one item for so many bytes of its limit. A call takes kilobytes to run, however short it is.
const BYTES_PER_ITEM: usize = 4 << 10;
const ITEMS_ALWAYS_ALLOWED: usize = 64;
/// What a JSON value or a table's entry counts for, besides its text.
pub(crate) const BYTES_PER_VALUE: usize = 32;
/// A tree keeps even one field in a node with room for eleven.
const BYTES_PER_OBJECT: usize = 128;

/// Takes the events of one response, and counts its content.
///
/// The bytes on the wire are no measure: a long answer has a hundred of framing for each of its own.
#[derive(Default)]
pub(crate) struct Sink {
    pub(crate) events: Vec<ModelEvent>,
    /// Of the event that is being read.
    pub(crate) halves: Halves,
    /// Whether a whole message waits to be passed on. Deltas of the next would read as more of that one.
    pub(crate) holds_message: bool,
    limits: Limits,
    bytes: usize,
    items: usize,
}

impl Sink {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub(crate) fn push(&mut self, event: ModelEvent) {
        self.events.push(event);
    }

    /// Adds a delta, unless it is empty.
    pub(crate) fn show(&mut self, delta: fn(String) -> ModelEvent, text: impl Into<String>) {
        self.events.extend(Some(text.into()).filter(|text| !text.is_empty()).map(delta));
    }

    pub(crate) fn pass_on(&mut self, mut item: ResponseItem) {
        if let ResponseItem::FunctionCall(call) = &mut item
            && let (Cow::Owned(mended), _) = mend(&call.arguments)
        {
            call.arguments = mended;
        }
        self.push(ModelEvent::Item(item));
    }

    /// The text that a piece adds to a streamed string, counted.
    pub(crate) fn join(&mut self, joiner: &mut Joiner, piece: &str) -> String {
        self.count(piece.len());
        joiner.join(piece, &mut self.halves)
    }

    /// As much of `more` as a call with `kept` bytes of arguments may add. They pass the limit by one character
    /// at most, so that the runtime still refuses the call for its size.
    pub(crate) fn fit_arguments<'a>(&self, kept: usize, more: &'a str) -> &'a str {
        let room = self.limits.max_argument_bytes.saturating_add(1).saturating_sub(kept);
        (room..more.len()).find_map(|end| more.get(..end)).unwrap_or(more)
    }

    pub(crate) fn count(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub(crate) fn count_item(&mut self) {
        self.items += 1;
    }

    /// Changes whenever content comes.
    pub(crate) fn progress(&self) -> (usize, usize) {
        (self.bytes, self.items)
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        let limit = self.limits.max_response_bytes;
        let most_items = (limit / BYTES_PER_ITEM).max(ITEMS_ALWAYS_ALLOWED);
        if self.bytes > limit {
            Err(Failure::too_large("it", limit, "max_response_bytes"))
        } else if self.items > most_items {
            let detail = format!(
                "it has over {most_items} calls and other items, the most that max_response_bytes allows"
            );
            Err(Failure::new(Kind::InvalidResponse, detail))
        } else {
            Ok(())
        }
    }
}

/// What a value that is kept counts for.
pub(crate) fn weight(value: &Value) -> usize {
    BYTES_PER_VALUE
        + match value {
            Value::String(text) => text.len(),
            Value::Array(elements) => elements.iter().map(weight).sum(),
            Value::Object(fields) => {
                BYTES_PER_OBJECT + fields.iter().map(|(key, value)| key.len() + weight(value)).sum::<usize>()
            }
            _ => 0,
        }
}
