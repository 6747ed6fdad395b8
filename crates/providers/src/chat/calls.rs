//! Joins the pieces of calls. No one field says reliably which call a piece belongs to.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;
use toolyard_extension_api::{ArgumentDelta, FunctionCall, Json, ResponseItem, ToolName};

use super::fields::{EXTRA_CONTENT, text};
use crate::json_end::JsonEnd;
use crate::sink::{BYTES_PER_VALUE, Sink, weight};
use crate::surrogates::Joiner;

/// One element of `tool_calls`.
pub(super) struct Piece<'a> {
    index: Option<i64>,
    id: Option<Cow<'a, str>>,
    name: Option<&'a str>,
    arguments: Cow<'a, str>,
    extra_content: Option<&'a Value>,
}

impl<'a> Piece<'a> {
    /// Also reads the older `function_call`, which has no `function` around its fields.
    pub(super) fn of(call: &'a Value) -> Self {
        let function = call.get("function").unwrap_or(call);
        Self {
            index: call["index"].as_i64().or_else(|| call["index"].as_str()?.parse().ok()),
            id: Some(as_text(&call["id"])).filter(|id| !id.is_empty()),
            name: text(&function["name"]),
            arguments: as_text(&function["arguments"]),
            extra_content: call.get(EXTRA_CONTENT).filter(|extra| !extra.is_null()),
        }
    }

    /// In a whole message each element is a call of its own, whatever its labels.
    pub(super) fn at(self, place: usize) -> Self {
        Self { index: i64::try_from(place).ok(), ..self }
    }

    fn opens_object(&self) -> bool {
        self.arguments.trim_start().starts_with('{')
    }
}

fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

#[derive(Default)]
struct Call {
    /// Stays empty if the server gives none: only the runtime knows which ids the thread has used.
    id: String,
    name: String,
    arguments: String,
    joiner: Joiner,
    /// Also of what came past the limit on arguments.
    end: JsonEnd,
    extra_content: Option<Value>,
    previewed: usize,
    /// Whether its name came again after its arguments had closed, which may be the head of a second call.
    named_again: bool,
}

/// What a piece is to the call that its index or id points at.
enum Relation {
    Continues,
    /// The server sends the finished call once more.
    Repeats,
    /// The `{}` that came first only held the place.
    Replaces,
    Follows,
}

impl Call {
    fn relation(&self, piece: &Piece<'_>) -> Relation {
        let (has_id, closed) = (!self.id.is_empty(), self.end.is_object());
        let new_id = has_id && piece.id.as_ref().is_some_and(|id| *id != self.id);
        let new_name = !self.name.is_empty() && piece.name.is_some_and(|name| name != self.name);
        // Some servers put a fresh id on every piece, and some send a name in pieces.
        if (new_id && (piece.name.is_some() || closed)) || (new_name && !(has_id && self.end.is_blank())) {
            return Relation::Follows;
        }
        if !(closed && piece.opens_object()) {
            return Relation::Continues;
        }
        let named = piece.name.is_some() || self.named_again;
        let parsed = |json| Json::parse_written(json, usize::MAX).ok();
        if has_id && parsed(&piece.arguments).is_some_and(|new| Some(new) == parsed(&self.arguments)) {
            Relation::Repeats
        } else if self.end.is_empty_object() && (has_id || !named) {
            Relation::Replaces
        } else if named {
            Relation::Follows
        } else {
            Relation::Continues
        }
    }

    fn add(&mut self, piece: &Piece<'_>, out: &mut Sink) {
        if self.id.is_empty() {
            self.id.extend(piece.id.as_deref());
        }
        if let Some(name) = piece.name {
            self.named_again = self.end.is_object();
            let more = name.strip_prefix(self.name.as_str()).unwrap_or(name);
            out.count(more.len());
            self.name.push_str(more);
        }
        let more = out.join(&mut self.joiner, &piece.arguments);
        self.arguments.push_str(out.fit_arguments(self.arguments.len(), &more));
        self.end.push(more.as_bytes());
    }

    /// A lone `{}` is held back, since it may yet be replaced.
    fn preview(&mut self) -> Option<ArgumentDelta> {
        let held = self.name.is_empty() || (self.previewed == 0 && self.end.is_empty_object());
        let new = self.arguments.get(self.previewed..).filter(|new| !held && !new.is_empty())?;
        self.previewed = self.arguments.len();
        Some(ArgumentDelta::new(&self.id, ToolName::plain(self.name.as_str()), new))
    }

    fn item(&self, cut_off: bool) -> ResponseItem {
        let mut call = FunctionCall::new(&self.id, &self.name, &self.arguments);
        call.extra.extend(self.extra_content.clone().map(|extra| (EXTRA_CONTENT.into(), extra)));
        call.extra.extend(cut_off.then(|| ("status".into(), "incomplete".into())));
        ResponseItem::FunctionCall(call)
    }
}

/// The calls of one response, in the order in which they began.
#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    by_index: HashMap<i64, usize>,
    by_id: HashMap<String, usize>,
    /// How many have been passed on.
    taken: usize,
}

impl Calls {
    pub(super) fn add(&mut self, piece: &Piece<'_>, out: &mut Sink) -> Option<ArgumentDelta> {
        let known = self.find(piece).map(|place| (place, self.calls[place].relation(piece)));
        let (place, relation) = match known {
            Some((_, Relation::Follows)) | None => {
                let before = known.map(|(place, _)| &self.calls[place]);
                let name =
                    before.filter(|call| call.named_again && piece.name.is_none() && piece.id.is_none());
                let name = name.map(|call| call.name.clone()).unwrap_or_default();
                out.count_item();
                out.count(name.len());
                self.calls.push(Call { name, ..Call::default() });
                (self.calls.len() - 1, Relation::Follows)
            }
            Some(known) => known,
        };
        if piece.index.is_some_and(|index| self.by_index.insert(index, place).is_none()) {
            out.count(BYTES_PER_VALUE);
        }
        if let Some(id) = piece.id.as_deref()
            && self.by_id.insert(id.to_owned(), place).is_none()
        {
            out.count(BYTES_PER_VALUE + id.len());
        }
        let call = self.calls.get_mut(place).filter(|_| place >= self.taken)?;
        if let Some(extra) = piece.extra_content {
            out.count(weight(extra));
            call.extra_content = Some(extra.clone());
        }
        match relation {
            Relation::Repeats => return None,
            Relation::Replaces => (call.arguments, call.end, call.previewed) = Default::default(),
            Relation::Continues | Relation::Follows => {}
        }
        call.add(piece, out);
        call.preview()
    }

    fn find(&self, piece: &Piece<'_>) -> Option<usize> {
        let by_id = piece.id.as_deref().and_then(|id| self.by_id.get(id)).copied();
        let last = self.calls.len().checked_sub(1);
        let Some(index) = piece.index else { return by_id.or(last) };
        match self.by_index.get(&index).copied() {
            Some(place) if piece.id.as_deref() == Some(&self.calls[place].id) => Some(place),
            Some(place) => by_id.or(Some(place)),
            None if piece.name.is_some() => None,
            None if piece.id.is_some() => by_id,
            // Bare arguments under a new index: some servers count pieces, not calls.
            None => last.filter(|last| !piece.arguments.is_empty() && !self.calls[*last].end.is_object()),
        }
    }

    /// The whole calls that a later one has followed. The newest may still get its id or its signature.
    pub(super) fn take_followed(&mut self) -> Vec<ResponseItem> {
        self.take_while(self.calls.len().saturating_sub(1), |end| end.is_object())
    }

    /// The whole calls, once the response has moved on or broken.
    pub(super) fn take_whole(&mut self) -> Vec<ResponseItem> {
        self.take_while(self.calls.len(), |end| end.is_object() && !end.is_empty_object())
    }

    fn take_while(&mut self, before: usize, ready: impl Fn(&JsonEnd) -> bool) -> Vec<ResponseItem> {
        let waiting = self.calls.get(self.taken..before).unwrap_or_default().iter();
        let whole = waiting.take_while(|call| !call.name.is_empty() && ready(&call.end));
        let items: Vec<_> = whole.map(|call| call.item(false)).collect();
        self.taken += items.len();
        items
    }

    /// Every call that is left. If the response was `cut`, those that may lack their end are marked.
    pub(super) fn take_rest(&mut self, cut: bool) -> Vec<ResponseItem> {
        let count = self.calls.len();
        let rest = self.calls.iter().enumerate().skip(std::mem::replace(&mut self.taken, count));
        rest.filter(|(_, call)| !(call.name.is_empty() && call.end.is_blank()))
            .map(|(place, call)| {
                let whole = call.end.is_object() || (call.end.is_blank() && place + 1 < count);
                call.item(cut && !whole)
            })
            .collect()
    }
}
