//! Reasoning is kept under the field names that its server used, and goes back under the same.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};
use toolyard_extension_api::{OpaqueItem, ResponseItem};

use super::{EXTRA_CONTENT, list, text};

const CONTENT: &str = "reasoning_content";
const PLAIN: &str = "reasoning";
const DETAILS: &str = "reasoning_details";
/// The fields of a detail that come in pieces.
const DETAIL_TEXTS: [&str; 2] = ["text", "summary"];

/// The reasoning of a response, as it streams in.
#[derive(Default)]
pub(super) struct Reasoning {
    fields: Map<String, Value>,
    details: Vec<Value>,
}

impl Reasoning {
    /// Keeps the reasoning in a delta, and returns the text to show. Some servers send it in several forms.
    pub(super) fn add(&mut self, delta: &Value) -> Option<String> {
        for key in [CONTENT, PLAIN] {
            // An empty `reasoning_content` counts: a server in thinking mode wants the field back.
            let Some(more) = delta[key].as_str().filter(|more| key == CONTENT || !more.is_empty()) else {
                continue;
            };
            if let Value::String(kept) = self.fields.entry(key).or_insert_with(|| "".into()) {
                kept.push_str(more);
            }
        }
        if delta[EXTRA_CONTENT].is_object() {
            self.fields.insert(EXTRA_CONTENT.into(), delta[EXTRA_CONTENT].clone());
        }
        let details = list(&delta[DETAILS]);
        details.iter().for_each(|detail| self.add_detail(detail));
        let shown: String = match text(&delta[CONTENT]).or(text(&delta[PLAIN])) {
            Some(shown) => shown.into(),
            None => details
                .iter()
                .flat_map(|detail| DETAIL_TEXTS.map(|key| text(&detail[key])))
                .flatten()
                .collect(),
        };
        (!shown.is_empty()).then_some(shown)
    }

    /// A signature covers the whole text of a block, so the block's pieces are joined again.
    fn add_detail(&mut self, detail: &Value) {
        let last = self.details.last_mut().filter(|last| continues(last, detail));
        let (Some(Value::Object(last)), Value::Object(piece)) = (last, detail) else {
            return self.details.push(detail.clone());
        };
        for (key, value) in piece.iter().filter(|(_, value)| !value.is_null() && **value != "") {
            match (last.get_mut(key), value) {
                (Some(Value::String(kept)), Value::String(more)) if DETAIL_TEXTS.contains(&key.as_str()) => {
                    kept.push_str(more);
                }
                _ => drop(last.insert(key.clone(), value.clone())),
            }
        }
    }

    pub(super) fn take(&mut self) -> Option<ResponseItem> {
        let Self { mut fields, details } = std::mem::take(self);
        if !details.is_empty() {
            fields.insert(DETAILS.into(), details.into());
        }
        (!fields.is_empty()).then(|| ResponseItem::Reasoning(OpaqueItem::new(fields)))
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
