//! The labelled sets, and a ranker's score on them.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;
use toolyard_search::Document;

use super::reference::Reference;

pub(super) const SETS: [&str; 3] = ["bfcl", "metatool", "livemcp"];
pub(super) const CUT_OFF: usize = 8;

#[derive(Deserialize)]
pub(super) struct Query {
    pub(super) query: String,
    pub(super) relevant: Vec<Document>,
}

/// Prints a ranker's score on each set beside the reference's, and returns where it falls short.
pub(super) fn compare(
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

pub(super) fn catalog(folder: &Path) -> anyhow::Result<Vec<Document>> {
    read(&folder.join("catalog.json"), |text| serde_json::from_str(text))
}

pub(super) fn queries(folder: &Path) -> anyhow::Result<Vec<Query>> {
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
pub(super) fn score<'a>(queries: &[Query], find: impl Fn(&str) -> Vec<&'a Document>) -> [f64; 2] {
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
