//! Reads doc comments from source text, so that the product needs no schema for the sake of its manual.
//!
//! It relies on rustfmt's layout: a member to a line, and a closing brace as deep as its item.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// A field or a variant.
pub(super) struct Member {
    pub(super) identifier: String,
    /// As serde writes it.
    pub(super) name: String,
    /// The field's type, or what the variant holds, without any `Option`.
    pub(super) kind: String,
    pub(super) is_optional: bool,
    pub(super) doc: String,
}

/// The text of each Rust file under a folder of the workspace, in the order of their paths.
pub(super) fn files(folder: impl AsRef<Path>) -> Result<Vec<String>> {
    let folder = crate::workspace_root().join(folder);
    let entries = fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    let mut texts = Vec::new();
    for path in paths {
        if path.is_dir() {
            texts.extend(files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            texts.push(fs::read_to_string(path)?);
        }
    }
    Ok(texts)
}

/// The members of an item such as `struct Event`, if `source` has it.
pub(super) fn members(source: &str, item: &str) -> Option<Vec<Member>> {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let heads = [format!("{item} {{"), format!("{item} {{}}")];
    let mut lines = source.lines().skip_while(|line| !heads.iter().any(|head| line.ends_with(head)));
    let inner = depth(lines.next()?) + 4;
    let body = lines.take_while(|line| line.is_empty() || depth(line) >= inner);
    let (mut members, mut doc, mut attributes) = (Vec::new(), Vec::new(), String::new());
    for line in body.filter(|line| depth(line) == inner).map(str::trim) {
        if let Some(text) = line.strip_prefix("///") {
            doc.push(text.trim());
        } else if line.starts_with("#[") {
            attributes += line;
        } else if line.starts_with(|first: char| first.is_alphabetic() || first == '_') {
            if !attributes.contains("serde(skip)") {
                members.push(member(line, &attributes, doc.join(" ")));
            }
            (doc, attributes) = (Vec::new(), String::new());
        }
    }
    Some(members)
}

fn member(line: &str, attributes: &str, doc: String) -> Member {
    let line = line.trim_start_matches("pub ").trim_end_matches([',', '{', ' ', ')']);
    let (name, kind) = line.split_once(": ").or(line.split_once('(')).unwrap_or((line, ""));
    let renamed = attributes.split_once("rename = \"").and_then(|(_, rest)| rest.split('"').next());
    let inner = kind.strip_prefix("Option<").and_then(|kind| kind.strip_suffix('>'));
    Member {
        identifier: name.to_owned(),
        name: renamed.map_or_else(|| snake_case(name), str::to_owned),
        kind: inner.unwrap_or(kind).to_owned(),
        is_optional: inner.is_some(),
        doc,
    }
}

fn snake_case(name: &str) -> String {
    let letters = name.char_indices().flat_map(|(place, letter)| {
        (place > 0 && letter.is_uppercase()).then_some('_').into_iter().chain(letter.to_lowercase())
    });
    letters.collect()
}

/// A Rust type in the words of JSON and TOML. `named` describes a struct, or an enum whose variants have fields.
pub(super) fn type_in_words(source: &str, kind: &str, named: &mut dyn FnMut(&str) -> String) -> String {
    if let Some(inner) = kind.strip_prefix("Vec<").and_then(|kind| kind.strip_suffix('>')) {
        return format!("[{}]", type_in_words(source, inner, named));
    }
    let is_tagged = source.split_once(&format!("enum {kind} {{")).is_some_and(|(before, _)| {
        before.lines().rev().skip(1).take_while(|line| line.contains("#[")).any(|line| line.contains("tag ="))
    });
    match (kind, members(source, &format!("enum {kind}"))) {
        ("String" | "Arc<str>", _) => "string".into(),
        ("bool", _) => "boolean".into(),
        ("u32" | "u64" | "i32" | "usize", _) => "integer".into(),
        ("f64" | "Cost", _) => "number".into(),
        ("Value", _) => "any".into(),
        (_, Some(variants)) if !is_tagged => {
            variants.iter().map(|variant| format!("\"{}\"", variant.name)).collect::<Vec<_>>().join("|")
        }
        _ => named(kind),
    }
}
