//! What the model is told of a value that misses its schema.

use toolyard_protocol::{JsonNode, Subschema, TruncationPolicy};

use crate::cut_middle;

pub(super) const MAX_FAULTS: usize = 5;
pub(super) const MAX_FAULT: TruncationPolicy = TruncationPolicy::Bytes(600);
const MAX_QUOTE: TruncationPolicy = TruncationPolicy::Bytes(60);

/// The faults that a check is to name. With no room, it only says whether there is one.
#[derive(Default)]
pub(super) struct Faults {
    pub(super) told: Vec<String>,
    room: usize,
}

impl Faults {
    pub(super) fn up_to(room: usize) -> Self {
        Self { told: Vec::new(), room }
    }

    pub(super) fn has_room(&self) -> bool {
        self.room > 0
    }

    /// Gives `false`, as the verdict of the check that found it.
    pub(super) fn add(&mut self, describe: impl FnOnce() -> String) -> bool {
        if self.has_room() {
            self.room -= 1;
            let fault = cut_middle(&describe(), MAX_FAULT).into_owned();
            self.told.extend((!self.told.contains(&fault)).then_some(fault));
        }
        false
    }
}

/// `words` come after the value.
pub(super) fn about(value: JsonNode<'_>, words: &str) -> String {
    placed(value, format!("{} {words}", cut_middle(value.view().text(), MAX_QUOTE)))
}

pub(super) fn missed(keyword: &str, asked: JsonNode<'_>, value: JsonNode<'_>, words: &str) -> String {
    let asked = cut_middle(asked.view().text(), MAX_FAULT);
    match keyword {
        "const" => placed(value, format!("{asked} was expected")),
        _ => about(value, &format!("{words} {asked}")),
    }
}

pub(super) fn missing(object: JsonNode<'_>, name: &str) -> String {
    let mut path = object.path();
    path.push(name.to_owned());
    format!("missing field `{}`", path.join("."))
}

pub(super) fn unknown(fields: &[JsonNode<'_>], schema: Subschema<'_>) -> String {
    let unknown: Vec<_> = fields.iter().map(|field| format!("`{}`", field.path().join("."))).collect();
    let known = schema.named("properties").fold(String::new(), |known, (name, _)| known + ", `" + name + "`");
    let expected = known.strip_prefix(", ").map_or_else(|| "none".into(), |known| format!("only {known}"));
    format!("unknown field {} (expected {expected})", unknown.join(", "))
}

fn placed(value: JsonNode<'_>, text: String) -> String {
    let path = value.path();
    if path.is_empty() { text } else { format!("`{}`: {text}", path.join(".")) }
}
