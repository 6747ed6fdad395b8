//! Guards the search for faults, which tries every branch of every union: exponential in a recursive schema.

use serde_json::Value;

use super::normalize::{COMBINATORS, field_schema, item_schema};

const BASE_STEPS: usize = 20_000;
const STEPS_PER_NODE: usize = 64;

/// Whether listing the faults of `value` takes work in proportion to its size.
pub(super) fn is_affordable(root: &Value, value: &Value) -> bool {
    let mut steps = nodes(value).saturating_mul(STEPS_PER_NODE).saturating_add(BASE_STEPS);
    let mut pending = vec![(root, value)];
    while let Some((schema, value)) = pending.pop() {
        let before = pending.len();
        let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        let branches = COMBINATORS.iter().filter_map(|&keyword| schema[keyword].as_array()).flatten();
        pending.extend(branches.chain(target).map(|schema| (schema, value)));
        let items = value.as_array().into_iter().flatten().enumerate();
        pending.extend(items.map_while(|(index, item)| Some((item_schema(schema, index)?, item))));
        let fields = value.as_object().into_iter().flatten();
        pending.extend(fields.filter_map(|(name, field)| Some((field_schema(schema, name)?, field))));
        let Some(left) = steps.checked_sub(pending.len() - before) else { return false };
        steps = left;
    }
    true
}

fn nodes(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(nodes).sum(),
        Value::Object(fields) => fields.values().map(nodes).sum(),
        _ => 0,
    }
}
