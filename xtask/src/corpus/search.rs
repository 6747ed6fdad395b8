//! Scores tool search on labelled queries, beside the reference recipe.

#[cfg(feature = "hybrid")]
mod hybrid;
mod learning;
// A link to the search benchmark's file, because a `#[path]` may not leave the package.
mod reference;
mod scoring;

use std::path::Path;

use anyhow::ensure;
use toolyard_search::{Document, Finder, Lexical};

use self::scoring::{CUT_OFF, SETS, catalog, compare, score};

/// The least mean recall and nDCG, in percent: cold, and with half of the queries as past use.
const TARGET: [f64; 2] = [75.9, 64.0];
const TARGET_WITH_USE: [f64; 2] = [83.0, 72.0];

pub(crate) fn run(data: &Path) -> anyhow::Result<()> {
    let mut faults = compare("lexical", TARGET, data, |_, documents, queries| {
        let finder = Finder::new(&Lexical::new(), documents);
        Ok(score(queries, |query| finder.find(query, CUT_OFF)))
    })?;
    faults.extend(learning::run("lexical", TARGET_WITH_USE, data, |_| Ok(Lexical::new()))?);
    for set in SETS.map(|set| format!("tool-search/{set}")).into_iter().chain(["mcp-tools".into()]) {
        let documents = catalog(&data.join(&set))?;
        let misses = exact_misses(&documents);
        println!("{set}: {} tools; exact names that do not rank first: {}", documents.len(), misses.len());
        faults.extend(misses.first().map(|name| format!("`{name}` does not rank first in {set}")));
    }
    #[cfg(feature = "hybrid")]
    faults.extend(hybrid::run(data).err().map(|error| format!("{error:#}")));
    ensure!(faults.is_empty(), "tool search: {}", faults.join("; "));
    Ok(())
}

/// The spellings of names, bare and with their namespace, that put another tool first.
fn exact_misses(documents: &[Document]) -> Vec<String> {
    let finder = Finder::new(&Lexical::new(), documents);
    let first = |query: &str| finder.find(query, 1).first().map(|document| document.name());
    let mut misses = Vec::new();
    for tool in documents.iter().map(Document::name) {
        if first(tool.name()).is_none_or(|found| found.name() != tool.name()) {
            misses.push(tool.name().to_owned());
        }
        let qualified = tool.namespace().map(|space| [tool.to_string(), format!("{space}__{}", tool.name())]);
        misses.extend(qualified.into_iter().flatten().filter(|query| first(query) != Some(tool)));
    }
    misses
}
