//! Reasoning is kept under the field names that its server used, and goes back under the same.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};
use toolyard_extension_api::{ModelEvent, OpaqueItem, ResponseItem};

use super::fields::{EXTRA_CONTENT, list, text};
use crate::sink::{Sink, weight};
use crate::surrogates::Joiner;

const CONTENT: &str = "reasoning_content";
const PLAIN: &str = "reasoning";
const TEXTS: [&str; 2] = [CONTENT, PLAIN];
const DETAILS: &str = "reasoning_details";
/// The fields of a detail that come in pieces.
const DETAIL_TEXTS: [&str; 2] = ["text", "summary"];

/// The reasoning of a response, as it streams in.
#[derive(Default)]
pub(super) struct Reasoning {
    fields: Map<String, Value>,
    /// For [`TEXTS`].
    joiners: [Joiner; 2],
    details: Vec<Value>,
    /// For the last detail.
    detail_joiner: Joiner,
}

impl Reasoning {
    /// Keeps the reasoning in a delta, and shows its text. Some servers send it in several forms.
    pub(super) fn add(&mut self, delta: &Value, out: &mut Sink) {
        let mut forms = Vec::new();
        for (key, joiner) in TEXTS.into_iter().zip(&mut self.joiners) {
            // An empty `reasoning_content` counts: a server in thinking mode wants the field back.
            let Some(piece) = delta[key].as_str().filter(|piece| key == CONTENT || !piece.is_empty()) else {
                continue;
            };
            let more = out.join(joiner, piece);
            append(Some(self.fields.entry(key).or_insert_with(|| "".into())), &more);
            forms.push(more);
        }
        if delta[EXTRA_CONTENT].is_object() {
            out.count(weight(&delta[EXTRA_CONTENT]));
            self.fields.insert(EXTRA_CONTENT.into(), delta[EXTRA_CONTENT].clone());
        }
        forms.push(list(&delta[DETAILS]).iter().map(|detail| self.add_detail(detail.clone(), out)).collect());
        out.show(
            ModelEvent::ReasoningDelta,
            forms.into_iter().find(|form| !form.is_empty()).unwrap_or_default(),
        );
    }

    /// A signature covers the whole text of a block, so the block's pieces are joined again. Returns the new text.
    fn add_detail(&mut self, mut detail: Value, out: &mut Sink) -> String {
        let goes_on = self.details.last().is_some_and(|last| continues(last, &detail));
        if !goes_on {
            self.close_detail();
        }
        let mut shown = String::new();
        for key in DETAIL_TEXTS {
            if let Some(Value::String(piece)) = detail.get_mut(key) {
                *piece = out.join(&mut self.detail_joiner, piece);
                shown.push_str(piece);
            }
        }
        match (self.details.last_mut().filter(|_| goes_on), detail) {
            (Some(Value::Object(last)), Value::Object(piece)) => {
                for (key, value) in piece.into_iter().filter(|(_, value)| !value.is_null() && *value != "") {
                    match (last.get_mut(&key), &value) {
                        (Some(Value::String(kept)), Value::String(more)) if DETAIL_TEXTS.contains(&&*key) => {
                            kept.push_str(more);
                        }
                        (Some(kept), _) if *kept == value => {}
                        _ => {
                            out.count(key.len() + weight(&value));
                            last.insert(key, value);
                        }
                    }
                }
            }
            (_, detail) => {
                out.count(weight(&detail).saturating_sub(shown.len()));
                self.details.push(detail);
            }
        }
        shown
    }

    fn close_detail(&mut self) {
        if let (Some(rest), Some(last)) = (self.detail_joiner.rest(), self.details.last_mut()) {
            append(
                DETAIL_TEXTS.into_iter().find(|key| last[key].is_string()).and_then(|key| last.get_mut(key)),
                rest,
            );
        }
    }

    pub(super) fn take(&mut self) -> Option<ResponseItem> {
        self.close_detail();
        let Self { mut fields, joiners, details, .. } = std::mem::take(self);
        for (key, mut joiner) in TEXTS.into_iter().zip(joiners) {
            append(fields.get_mut(key), joiner.rest().unwrap_or_default());
        }
        if !details.is_empty() {
            fields.insert(DETAILS.into(), details.into());
        }
        (!fields.is_empty()).then(|| ResponseItem::Reasoning(OpaqueItem::new(fields)))
    }
}

fn append(kept: Option<&mut Value>, more: &str) {
    if let Some(Value::String(kept)) = kept {
        kept.push_str(more);
    }
}

fn continues(last: &Value, piece: &Value) -> bool {
    let agree = |key| last[key].is_null() || piece[key].is_null() || last[key] == piece[key];
    matches!(piece["type"].as_str(), Some("reasoning.text" | "reasoning.summary"))
        && ["type", "index", "id"].into_iter().all(agree)
        && text(&last["signature"]).is_none()
}

/// The reasoning fields of an assistant message. Items of another API have none of them.
#[derive(Default, Serialize)]
pub(super) struct Replay<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

impl<'a> Replay<'a> {
    pub(super) fn require_content(&mut self) {
        self.reasoning_content.get_or_insert_default();
    }

    pub(super) fn add(&mut self, fields: &'a Map<String, Value>) {
        for (key, kept) in [(CONTENT, &mut self.reasoning_content), (PLAIN, &mut self.reasoning)] {
            if let Some(more) = fields.get(key).and_then(Value::as_str) {
                *kept.get_or_insert_default() += more;
            }
        }
        self.reasoning_details.extend(fields.get(DETAILS).into_iter().flat_map(list));
        self.extra_content = fields.get(EXTRA_CONTENT).or(self.extra_content);
    }
}
