use std::collections::{HashMap, HashSet, VecDeque};

use toolyard_extension_api::{Json, JsonMap, JsonTree, Subschema, rewrite_subschemas};

fn references(schema: Subschema<'_>) -> impl Iterator<Item = &str> {
    schema.descendants().filter_map(|inner| inner.keywords()["$ref"].as_str())
}

/// Gives each of these references its new target, or drops it if it has none.
fn redirect(root: &mut JsonTree, targets: &HashMap<String, Option<String>>) {
    if targets.is_empty() {
        return;
    }
    rewrite_subschemas(root, |schema| {
        match schema["$ref"].as_str().and_then(|reference| targets.get(reference)) {
            Some(Some(target)) => schema.insert("$ref", target.as_str()),
            Some(None) => _ = schema.remove("$ref"),
            None => {}
        }
    });
}

/// Drops each reference that leads nowhere in the schema. None is ever fetched.
pub(super) fn mend(tree: &mut JsonTree) {
    let root = Subschema::root(tree);
    let lost = root.descendants().filter(|schema| schema.target().is_none());
    let mut broken: HashSet<_> = lost.filter_map(|schema| schema.keywords()["$ref"].as_str()).collect();
    if broken.is_empty() {
        return;
    }
    let mut names = HashSet::new();
    for schema in root.descendants() {
        names.extend(schema["$id"].as_str().map(str::to_owned));
        names.extend(schema["$anchor"].as_str().map(|anchor| format!("#{anchor}")));
    }
    broken.retain(|reference| {
        !names.contains(*reference) && !names.contains(reference.split('#').next().unwrap_or_default())
    });
    let targets = broken.into_iter().map(|broken| (broken.to_owned(), into_tuples(root, broken))).collect();
    redirect(tree, &targets);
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

/// Copies to `$defs` what references point at inside the unions that `flat` has lost, as far as the size of `whole`.
/// Generators write such references for a type that two branches share.
pub(super) fn keep_targets(flat: &mut JsonTree, whole: &JsonTree) {
    let (new, old) = (Subschema::root(flat), Subschema::root(whole));
    let mut names = (1_usize..).map(|n| format!("Shared{n}")).filter(|name| new["$defs"].get(name).is_none());
    let (mut pending, mut room) = (VecDeque::from_iter(references(new)), Json::from(whole).text().len());
    let (mut targets, mut copies) = (HashMap::new(), Vec::new());
    while let Some(reference) = pending.pop_front() {
        let is_lost = !targets.contains_key(reference) && new.resolve(reference).is_none();
        let Some(target) = old.resolve(reference).filter(|_| is_lost) else { continue };
        let left = room.checked_sub(Json::from(target.keywords()).text().len());
        let (Some(left), Some(name)) = (left, names.next()) else { break };
        room = left;
        pending.extend(references(target));
        targets.insert(reference.to_owned(), Some(format!("#/$defs/{name}")));
        copies.push((name, target.keywords().clone()));
    }
    if let (JsonTree::Object(root), false) = (&mut *flat, copies.is_empty())
        && let JsonTree::Object(defs) = root.get_or_insert("$defs", JsonMap::default())
    {
        copies.into_iter().for_each(|(name, copy)| defs.insert(name, copy));
        redirect(flat, &targets);
    }
}

/// Keeps references true of a schema that is to stand at `path` in another.
pub(super) fn rebase(root: &mut JsonTree, path: &str) {
    // With an id of its own, it stays the base of its references.
    if root.get("$id").is_some() {
        return;
    }
    rewrite_subschemas(root, |schema| {
        if let Some(JsonTree::String(reference)) = schema.get_mut("$ref")
            && (reference == "#" || reference.starts_with("#/"))
        {
            reference.insert_str(1, path);
        }
    });
}
