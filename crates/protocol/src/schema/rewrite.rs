use super::Holds;
use crate::{Json, JsonMap, JsonRef};

/// A copy in which `change` has had each subschema that is an object, before those inside it, and never data such as
/// a `default`.
pub fn rewrite_subschemas(root: &Json, mut change: impl FnMut(&mut JsonMap<'_>)) -> Json {
    // One level at a time, so that there are never more than two copies of the text.
    let mut whole = root.clone();
    let mut level = Vec::from_iter(root.view().is_object().then_some(0));
    while !level.is_empty() {
        let (mut below, mut done) = (Vec::new(), 0);
        whole = Json::written(|out| {
            out.reserve(whole.text().len());
            for start in level {
                let object = whole.value_at(start);
                out.push_str(&whole.text()[done..start]);
                done = start + object.text().len();
                let mut schema = JsonMap::from(object);
                change(&mut schema);
                schema.write(out, |keyword, value, start| note_subschemas(keyword, value, start, &mut below));
            }
            out.push_str(&whole.text()[done..]);
        });
        level = below;
    }
    whole
}

fn note_subschemas(keyword: &str, value: JsonRef<'_>, start: usize, found: &mut Vec<usize>) {
    let mut note = |inner: JsonRef<'_>| {
        let start = start + (inner.text().as_ptr().addr() - value.text().as_ptr().addr());
        found.extend(inner.is_object().then_some(start));
    };
    match Holds::of(keyword) {
        Some(Holds::ByName) => value.fields().for_each(|(_, inner)| note(inner)),
        Some(Holds::One | Holds::List) if value.is_array() => value.items().for_each(note),
        Some(Holds::One) => note(value),
        _ => {}
    }
}
