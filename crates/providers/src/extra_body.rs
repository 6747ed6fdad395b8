//! A host's own fields of a request's body.

use serde_json::{Map, Value};

/// The client writes the conversation itself, and reads one streamed answer.
const RESERVED: [&str; 11] = [
    "background",
    "conversation",
    "input",
    "instructions",
    "messages",
    "model",
    "n",
    "previous_response_id",
    "stream",
    "system",
    "tools",
];

pub(crate) fn check(extra: &Map<String, Value>) -> Result<(), String> {
    match RESERVED.into_iter().find(|field| extra.contains_key(*field)) {
        Some(field) => Err(format!(
            "extra_body cannot set `{field}`, since the client writes the conversation and reads one streamed \
             answer; remove it"
        )),
        None => Ok(()),
    }
}

/// Lays `extra` over `fields`, object by object. A null removes a field.
pub(crate) fn merge(fields: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (key, new) in extra {
        match (fields.get_mut(key), new) {
            (_, Value::Null) => drop(fields.remove(key)),
            // An object of another `type` has other fields.
            (Some(Value::Object(old)), Value::Object(new))
                if old.get("type").zip(new.get("type")).is_none_or(|(old, new)| old == new) =>
            {
                merge(old, new);
            }
            // Without the client's own entry, reasoning could not be sent back.
            (Some(Value::Array(old)), Value::Array(new)) if key == "include" => {
                old.retain(|entry| !new.contains(entry));
                old.extend_from_slice(new);
            }
            _ => drop(fields.insert(key.clone(), new.clone())),
        }
    }
}
