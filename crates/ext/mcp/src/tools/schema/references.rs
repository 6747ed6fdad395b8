use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{is_schema, visit};

/// The schema that a reference of the form `#/path` points at.
pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
        .filter(|target| is_schema(target))
}

/// Drops each reference that leads nowhere in the schema. None is ever fetched.
pub(super) fn mend(root: &mut Value) {
    let (mut references, mut names) = (HashSet::new(), HashSet::new());
    visit(root, |schema| {
        let text = |keyword| schema.get(keyword).and_then(Value::as_str);
        references.extend(text("$ref").map(str::to_owned));
        names.extend(text("$id").map(str::to_owned));
        names.extend(text("$anchor").map(|anchor| format!("#{anchor}")));
    });
    references.retain(|reference| {
        let document = reference.split('#').next().unwrap_or_default();
        resolve(root, reference).is_none() && !names.contains(reference) && !names.contains(document)
    });
    if references.is_empty() {
        return;
    }
    let moved: HashMap<_, _> = references.iter().map(|broken| (broken, into_tuples(root, broken))).collect();
    visit(root, |schema| {
        let reference = schema.get("$ref").and_then(Value::as_str).map(str::to_owned);
        match reference.and_then(|reference| moved.get(&reference)) {
            Some(Some(target)) => _ = schema.insert("$ref".into(), target.as_str().into()),
            Some(None) => _ = schema.remove("$ref"),
            None => {}
        }
    });
}

/// The reference as it reads now that a tuple's `items` are `prefixItems`, if it then leads somewhere.
fn into_tuples(root: &Value, reference: &str) -> Option<String> {
    let mut steps: Vec<_> = reference.split('/').collect();
    for at in 1..steps.len() {
        if steps[at - 1] == "items" && steps[at].parse::<usize>().is_ok() {
            steps[at - 1] = "prefixItems";
        }
    }
    Some(steps.join("/")).filter(|moved| resolve(root, moved).is_some())
}

/// Keeps references true of a schema that is to stand at `path` in another.
pub(super) fn rebase(root: &mut Value, path: &str) {
    // With an id of its own, it stays the base of its references.
    if root.get("$id").is_some() {
        return;
    }
    visit(root, |schema| {
        if let Some(Value::String(reference)) = schema.get_mut("$ref")
            && (reference == "#" || reference.starts_with("#/"))
        {
            reference.insert_str(1, path);
        }
    });
}
