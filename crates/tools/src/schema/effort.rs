//! Guards the search for faults. It keeps every fault under every branch of a union, which is exponential in a
//! recursive schema, and takes many times the memory of a large value.

use toolyard_protocol::{JsonRef, Subschema};

const MAX_STEPS_IN_UNIONS: usize = 100_000;
/// References may go on further than any instance nests.
const MAX_DEPTH: usize = 1024;

/// Whether the faults of `json` that lie under unions can be listed in bounded time and memory.
pub(super) fn is_affordable(schema: Subschema<'_>, json: JsonRef<'_>) -> bool {
    // Outside unions, `allOf` can multiply the work too.
    let mut steps = Steps { in_unions: MAX_STEPS_IN_UNIONS, outside: 64 * json.values() + 20_000 };
    steps.take(schema, json, false, 0).is_some()
}

struct Steps {
    in_unions: usize,
    outside: usize,
}

impl Steps {
    fn take(&mut self, schema: Subschema<'_>, json: JsonRef<'_>, in_union: bool, depth: usize) -> Option<()> {
        let left = if in_union { &mut self.in_unions } else { &mut self.outside };
        // A step scans its value's text.
        *left = left.checked_sub(1 + usize::from(in_union) * json.text().len() / 1024)?;
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        let is_union = schema.get("anyOf").or(schema.get("oneOf")).is_some();
        for branch in schema.branches() {
            self.take(branch, json, in_union || is_union, depth)?;
        }
        let items = json.items().enumerate().map_while(|(index, item)| Some((schema.item(index)?, item)));
        let of_field = |name: &str| schema.field(name, |_| true).into_iter();
        let fields =
            json.fields().flat_map(|(name, field)| of_field(&name).map(move |schema| (schema, field)));
        items.chain(fields).try_for_each(|(schema, json)| self.take(schema, json, in_union, depth))
    }
}
