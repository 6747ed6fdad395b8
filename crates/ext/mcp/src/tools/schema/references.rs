use std::collections::{HashMap, HashSet, VecDeque};

use toolyard_extension_api::{Json, SchemaTree, Subschema, rewrite_subschemas};

fn references(schema: Subschema<'_>) -> impl Iterator<Item = &str> {
    schema.descendants().filter_map(|inner| inner.at("$ref").as_str())
}

/// Gives each of these references its new target, or drops it if it has none.
fn redirect(root: Json, targets: &HashMap<&str, Option<String>>) -> Json {
    if targets.is_empty() {
        return root;
    }
    rewrite_subschemas(&root, |schema| {
        match schema.at("$ref").as_str().and_then(|reference| targets.get(&*reference)) {
            Some(Some(target)) => schema.insert("$ref", target.as_str()),
            Some(None) => _ = schema.remove("$ref"),
            None => {}
        }
    })
}

/// Drops each reference that leads nowhere in the schema. None is ever fetched.
pub(super) fn mend(schema: Json) -> Json {
    if !schema.text().contains("$ref") {
        return schema;
    }
    let tree = SchemaTree::new(&schema);
    let lost = tree.root().descendants().filter(|schema| schema.target().is_none());
    let broken: HashSet<_> = lost.filter_map(|schema| schema.at("$ref").as_str()).collect();
    redirect(schema, &broken.into_iter().map(|broken| (broken, into_tuples(tree.root(), broken))).collect())
}

/// The reference as it reads now that a tuple's `items` are `prefixItems`, if it then leads somewhere.
fn into_tuples(root: Subschema<'_>, reference: &str) -> Option<String> {
    let mut steps: Vec<_> = reference.split('/').collect();
    for at in 1..steps.len() {
        if steps[at - 1] == "items" && steps[at].parse::<usize>().is_ok() {
            steps[at - 1] = "prefixItems";
        }
    }
    Some(steps.join("/")).filter(|moved| root.resolve(moved).is_some())
}

/// Copies to `$defs` what references point at inside the unions that `flat` has lost, as far as the size of `old`.
/// Generators write such references for a type that two branches share.
pub(super) fn keep_targets(flat: &Json, old: Subschema<'_>) -> Json {
    if !flat.text().contains("$ref") {
        return flat.clone();
    }
    let tree = SchemaTree::new(flat);
    let new = tree.root();
    let mut names =
        (1_usize..).map(|n| format!("Shared{n}")).filter(|name| new.at("$defs").get(name).is_none());
    let (mut pending, mut room) = (VecDeque::from_iter(references(new)), old.keywords().view().text().len());
    let (mut targets, mut copies) = (HashMap::new(), Vec::new());
    while let Some(reference) = pending.pop_front() {
        let is_lost = !targets.contains_key(reference) && new.resolve(reference).is_none();
        let Some(target) = old.resolve(reference).filter(|_| is_lost) else { continue };
        let left = room.checked_sub(target.keywords().view().text().len());
        let (Some(left), Some(name)) = (left, names.next()) else { break };
        room = left;
        pending.extend(references(target));
        targets.insert(reference, Some(format!("#/$defs/{name}")));
        copies.push((name.into(), target.keywords().view()));
    }
    if copies.is_empty() {
        return flat.clone();
    }
    redirect(flat.with("$defs", Json::object(flat.at("$defs").fields().chain(copies))), &targets)
}

/// Keeps references true of a schema that is to stand at `path` in another.
pub(super) fn rebase(root: Json, path: &str) -> Json {
    // With an id of its own, it stays the base of its references.
    if !root.text().contains("$ref") || root.view().get("$id").is_some() {
        return root;
    }
    rewrite_subschemas(&root, |schema| {
        let reference = schema.at("$ref").as_str().unwrap_or_default();
        if reference == "#" || reference.starts_with("#/") {
            let moved = format!("#{path}{}", &reference[1..]);
            schema.insert("$ref", moved);
        }
    })
}
