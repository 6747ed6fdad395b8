//! Finds the tools that a query names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use toolyard_extension_api::ToolName;

use crate::Document;
use crate::terms::is_cjk;

/// The places of the tools in one part, by each of their names.
pub(crate) struct Names(HashMap<String, Vec<usize>>);

/// One spelling for `ns.name`, `ns__name`, `ns/name` and `mcp__ns__name`, in any letter case.
pub(crate) fn key(name: &str) -> String {
    let key = name.trim().to_lowercase().replace("__", ".").replace('/', ".");
    key.strip_prefix("mcp.").map(str::to_owned).unwrap_or(key)
}

/// Whether a word could not be ordinary prose. `search` in a sentence does not name the tool `search`.
fn is_identifier(word: &str) -> bool {
    let humped = word.chars().skip(1).any(char::is_uppercase) && word.chars().any(char::is_lowercase);
    humped || word.contains(['_', '-', '.', '/'])
}

impl Names {
    pub(crate) fn new(documents: &[Document]) -> Self {
        let mut places: HashMap<_, Vec<_>> = HashMap::with_capacity(documents.len() * 2);
        for (place, document) in documents.iter().enumerate() {
            let (name, namespace) = (document.name().name(), document.name().namespace());
            let source = document.source().filter(|source| Some(*source) != namespace);
            let qualified = namespace.into_iter().chain(source).map(|owner| key(&format!("{owner}__{name}")));
            for key in qualified.chain([key(name)]).chain(document.aliases.iter().map(|alias| key(alias))) {
                let holders = places.entry(key).or_default();
                if holders.last() != Some(&place) {
                    holders.push(place);
                }
            }
        }
        Self(places)
    }
}

/// The tools that have this name, or another spelling of it.
pub(crate) fn like<'a>(
    parts: &'a [(usize, Arc<Names>)],
    tool: &ToolName,
) -> impl Iterator<Item = usize> + use<'a> {
    let qualified = tool.namespace().map(|namespace| format!("{namespace}__{}", tool.name()));
    holders(parts, key(qualified.as_deref().unwrap_or(tool.name())))
}

fn holders(parts: &[(usize, Arc<Names>)], key: String) -> impl Iterator<Item = usize> {
    parts.iter().flat_map(move |(start, names)| {
        names.0.get(&key).into_iter().flatten().map(move |place| start + place)
    })
}

/// Each name in the query, in its order, with the tools that have it. Each part comes with its first tool's place.
pub(crate) fn in_query<'a>(parts: &[(usize, Arc<Names>)], query: &'a str) -> Vec<(&'a str, Vec<usize>)> {
    let lookup = |word: &'a str| {
        Some((word, holders(parts, key(word)).collect::<Vec<_>>())).filter(|(_, holders)| !holders.is_empty())
    };
    if let Some(whole) = lookup(query).or_else(|| lookup(query.trim())) {
        return vec![whole];
    }
    let words: Vec<_> = query
        .split(|c: char| is_cjk(c) || !(c.is_alphanumeric() || "_-./`".contains(c)))
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| !word.is_empty())
        .map(|word| (word, lookup(word.trim_matches('`'))))
        .collect();
    let is_list = !query.contains(is_cjk)
        && words.iter().all(|(word, named)| named.is_some() || is_identifier(word) || *word == "and");
    let mut seen = HashSet::new();
    words
        .into_iter()
        .filter(|(word, _)| is_list || is_identifier(word) || word.starts_with('`'))
        .filter_map(|(_, named)| named)
        .filter(|(word, _)| seen.insert(*word))
        .collect()
}
