//! The page of events, from the doc comments of `EventKind` and of what it holds.

use anyhow::{Context, Result};

use super::markdown::row;
use super::source::{self, Member};

const INTRODUCTION: &str = "\
# Events

`toolyard run --json` prints one event a line. In Rust they are the variants of `EventKind`, whose rustdoc describes each field.
Each has `type`, `thread_id` and `turn_id`, and `call_id` if it belongs to a call. Skip types that you do not know.
`?` marks a field that may be absent or null.

Of a child agent, the command prints only `call_started`, `call_finished` and `hook_ran`, with the child's `thread_id`. Each open
question, a child's too, has a `waiting` before the `turn_finished` that waits.

| `type` | Fields | When |
|---|---|---|
";

pub(super) fn render() -> Result<String> {
    let source = source::files("crates/protocol/src")?.concat();
    let mut text = String::from(INTRODUCTION);
    let mut named = Vec::new();
    for event in source::members(&source, "enum EventKind").context("no `EventKind`")? {
        let fields = shape(&source, &event.kind, &mut named)?;
        text += &row(&[&format!("`{}`", event.name), &fields, &event.doc]);
    }
    text += "\n| Object | Fields |\n|---|---|\n";
    // Describing one can name more.
    let mut next = 0;
    while let Some(name) = named.get(next).cloned() {
        text += &row(&[&format!("`{name}`"), &shape(&source, &name, &mut named)?]);
        next += 1;
    }
    Ok(text)
}

/// A struct's fields, or those of each variant of an enum. The types that they name are added to `named`.
fn shape(source: &str, name: &str, named: &mut Vec<String>) -> Result<String> {
    if let Some(members) = source::members(source, &format!("struct {name}")) {
        return Ok(fields(source, &members, named).join(", "));
    }
    let item = format!("enum {name}");
    let start = source.find(&format!("{item} {{")).with_context(|| format!("no `{name}`"))?;
    let body = source[start..].split_inclusive("\n}\n").next().unwrap_or_default();
    let variants = source::members(body, &item).unwrap_or_default().into_iter().map(|variant| {
        let members = source::members(body, &variant.identifier).unwrap_or_default();
        [vec![format!("`type: \"{}\"`", variant.name)], fields(source, &members, named)].concat().join(", ")
    });
    Ok(variants.collect::<Vec<_>>().join("; or "))
}

fn fields(source: &str, members: &[Member], named: &mut Vec<String>) -> Vec<String> {
    let mut remember = |name: &str| {
        if !named.iter().any(|known| known == name) {
            named.push(name.to_owned());
        }
        name.to_owned()
    };
    let field = |field: &Member| {
        let kind = source::type_in_words(source, &field.kind, &mut remember);
        format!("`{}{}: {kind}`", field.name, if field.is_optional { "?" } else { "" })
    };
    members.iter().map(field).collect()
}
