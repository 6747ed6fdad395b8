//! Writes a `Value` as text. One that began as a `Json` gets its order and digits back.

use std::collections::HashMap;

use serde_json::Value;

use super::canonical::{push_list, push_string};
use super::view::{JsonKind, JsonRef};

/// Numbers of at most this length that differ are different `f64`s too.
const EXACT_LENGTH: usize = 15;

/// With sorted keys, because the order of a `Value` depends on the build.
pub(super) fn sorted(value: &Value) -> String {
    restored(value, JsonRef::NULL).unwrap_or_default()
}

/// `None` if a number in `edited` can stand for several of the original's.
pub(super) fn restored(edited: &Value, original: JsonRef<'_>) -> Option<String> {
    let mut spellings = HashMap::new();
    for number in original.scalars().filter(|it| it.kind() == JsonKind::Number && it.0.len() > EXACT_LENGTH) {
        let only = spellings.entry(number.to_value().to_string()).or_insert(Some(number.0));
        *only = only.filter(|only| *only == number.0);
    }
    let (mut writer, mut out) = (Writer { spellings, is_in_doubt: false }, String::new());
    writer.value(&mut out, edited, original, false);
    (!writer.is_in_doubt).then_some(out)
}

struct Writer<'a> {
    /// The original's long numbers, by how a `Value` has them. `None` where it has several alike.
    spellings: HashMap<String, Option<&'a str>>,
    is_in_doubt: bool,
}

impl Writer<'_> {
    /// `model` is what `value` was. If an array around it has `moved` its items, that is a guess.
    fn value(&mut self, out: &mut String, value: &Value, model: JsonRef<'_>, moved: bool) {
        match value {
            Value::Number(number) => {
                let text = number.to_string();
                let is_kept = model.kind() == JsonKind::Number && model.to_value() == *value;
                let spelling = self.spellings.get(&text).copied();
                self.is_in_doubt |= spelling == Some(None) && (moved || !is_kept);
                out.push_str(if is_kept { model.0 } else { spelling.flatten().unwrap_or(&text) });
            }
            Value::Array(items) => self.items(out, items, model, moved),
            Value::Object(fields) => {
                let known: HashMap<_, _> =
                    model.fields().enumerate().map(|(place, (name, model))| (name, (place, model))).collect();
                let find = |name: &str| known.get(name).copied().unwrap_or((usize::MAX, JsonRef::NULL));
                let mut fields: Vec<_> =
                    fields.iter().map(|(name, value)| (find(name), name, value)).collect();
                fields.sort_by_key(|((place, _), name, _)| (*place, *name));
                push_list(out, ['{', '}'], fields, |out, ((_, model), name, value)| {
                    push_string(out, name);
                    out.push(':');
                    self.value(out, value, model, moved);
                });
            }
            scalar => out.push_str(&scalar.to_string()),
        }
    }

    /// An item's model is the one that was in its place, unless it equals only some other.
    fn items(&mut self, out: &mut String, items: &[Value], model: JsonRef<'_>, moved: bool) {
        let olds: Vec<_> = model.items().map(|old| (old, old.to_value())).collect();
        let is_kept = |place: usize| olds.get(place).is_some_and(|old| Some(&old.1) == items.get(place));
        let changed: Vec<_> = (0..olds.len()).filter(|place| !is_kept(*place)).collect();
        let has_moved = changed.len() > usize::from(olds.len() == items.len());
        let displaced: HashMap<_, _> = changed.iter().map(|&place| (&olds[place].1, olds[place].0)).collect();
        push_list(out, ['[', ']'], items.iter().enumerate(), |out, (place, item)| {
            let elsewhere = (has_moved && !is_kept(place)).then(|| displaced.get(item)).flatten();
            let model = elsewhere.or(olds.get(place).map(|old| &old.0));
            self.value(out, item, model.copied().unwrap_or(JsonRef::NULL), moved || has_moved);
        });
    }
}
