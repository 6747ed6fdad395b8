//! Scores tool search on labelled queries, beside the reference recipe.

#[cfg(feature = "hybrid")]
mod hybrid;
mod learning;
// A link to the search benchmark's file, because a `#[path]` may not leave the package.
mod reference;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;
use toolyard_search::{Document, Finder, Lexical};

use self::reference::Reference;

const SETS: [&str; 3] = ["bfcl", "metatool", "livemcp"];
const CUT_OFF: usize = 8;
/// The least mean recall and nDCG, in percent: cold, and with half of the queries as past use.
const TARGET: [f64; 2] = [75.9, 64.0];
const TARGET_WITH_USE: [f64; 2] = [83.0, 72.0];

#[derive(Deserialize)]
struct Query {
    query: String,
    relevant: Vec<Document>,
}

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

/// Prints a ranker's score on each set beside the reference's, and returns where it falls short.
fn compare(
    ranker: &str,
    target: [f64; 2],
    data: &Path,
    mut score_set: impl FnMut(&str, &[Document], &[Query]) -> anyhow::Result<[f64; 2]>,
) -> anyhow::Result<Vec<String>> {
    let (mut means, mut faults) = ([[0.0; 2]; 2], Vec::new());
    println!("\nrecall@{CUT_OFF} / nDCG@{CUT_OFF}    {ranker:12} reference");
    for set in SETS {
        let folder = data.join("tool-search").join(set);
        let (documents, queries) = (catalog(&folder)?, queries(&folder)?);
        let ours = score_set(set, &documents, &queries)?;
        let reference = Reference::new(&documents);
        let theirs = score(&queries, |query| {
            reference.find(query, CUT_OFF).into_iter().map(|place| &documents[place]).collect()
        });
        print_row(set, [ours, theirs]);
        if ours[0] < theirs[0] || ours[1] < theirs[1] {
            faults.push(format!("{set} is below the reference"));
        }
        for (mean, figure) in means.as_flattened_mut().iter_mut().zip([ours, theirs].as_flattened()) {
            *mean += figure / SETS.len() as f64;
        }
    }
    print_row("mean", means);
    if means[0][0] < target[0] || means[0][1] < target[1] {
        faults.push(format!("the mean is below {} / {}", target[0], target[1]));
    }
    Ok(faults)
}

fn print_row(name: &str, [ours, theirs]: [[f64; 2]; 2]) {
    println!("{name:20} {:.1} / {:.1}  {:.1} / {:.1}", ours[0], ours[1], theirs[0], theirs[1]);
}

fn read<T>(path: &Path, parse: impl Fn(&str) -> serde_json::Result<Vec<T>>) -> anyhow::Result<Vec<T>> {
    let unreadable = || format!("cannot read {}", path.display());
    let text = fs::read_to_string(path).with_context(unreadable)?;
    let items = parse(text.trim_start_matches('\u{feff}')).with_context(unreadable)?;
    ensure!(!items.is_empty(), "{} is empty", path.display());
    Ok(items)
}

fn catalog(folder: &Path) -> anyhow::Result<Vec<Document>> {
    read(&folder.join("catalog.json"), |text| serde_json::from_str(text))
}

fn queries(folder: &Path) -> anyhow::Result<Vec<Query>> {
    let path = folder.join("queries.jsonl");
    let queries: Vec<Query> =
        read(&path, |text| serde_json::Deserializer::from_str(text).into_iter().collect())?;
    ensure!(
        queries.iter().all(|query| !query.relevant.is_empty()),
        "{} has an unlabelled query",
        path.display()
    );
    Ok(queries)
}

/// Mean recall and nDCG with binary gains, in percent.
fn score<'a>(queries: &[Query], find: impl Fn(&str) -> Vec<&'a Document>) -> [f64; 2] {
    let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
    let (mut recall, mut ndcg) = (0.0, 0.0);
    for Query { query, relevant } in queries {
        let relevant: HashSet<_> = relevant.iter().map(Document::name).collect();
        let found = find(query);
        let ranks = (0..found.len()).filter(|rank| relevant.contains(found[*rank].name()));
        recall += ranks.clone().count() as f64 / relevant.len() as f64;
        ndcg += ranks.map(gain).sum::<f64>() / (0..relevant.len().min(CUT_OFF)).map(gain).sum::<f64>();
    }
    [recall, ndcg].map(|sum| 100.0 * sum / queries.len() as f64)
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
