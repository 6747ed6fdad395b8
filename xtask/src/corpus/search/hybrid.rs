//! Scores the hybrid ranker with the real model, which it downloads.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::ensure;
use toolyard_search::{Document, Finder, Hybrid, Index, Ranker};

use super::learning;
use super::scoring::{CUT_OFF, compare, score};

/// The least mean recall and nDCG, in percent: cold, and with half of the queries as past use.
const TARGET: [f64; 2] = [83.0, 71.0];
const TARGET_WITH_USE: [f64; 2] = [86.0, 75.0];

/// One set's index for every fold, so that each query is embedded once.
#[derive(Clone)]
struct Remembered {
    index: Arc<dyn Index>,
    scores: Arc<Mutex<HashMap<String, Vec<f32>>>>,
}

impl Ranker for Remembered {
    fn index(&self, _documents: Arc<[Document]>) -> Box<dyn Index> {
        Box::new(self.clone())
    }
}

impl Index for Remembered {
    fn scores(&self, query: &str) -> Vec<f32> {
        let mut known = self.scores.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(query.to_owned()).or_insert_with(|| self.index.scores(query)).clone()
    }
}

pub(super) fn run(data: &Path) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let hybrid = Hybrid::builder().build();
    runtime.block_on(hybrid.ready())?;
    let mut costs = Vec::new();
    let mut faults = compare("hybrid", TARGET, data, |set, documents, queries| {
        let start = Instant::now();
        let finder = Finder::new(&hybrid, documents);
        runtime.block_on(hybrid.ready())?;
        let (building, start) = (start.elapsed(), Instant::now());
        let ours = score(queries, |query| finder.find(query, CUT_OFF));
        let each = start.elapsed().div_f64(queries.len() as f64);
        costs
            .push(format!("{set}: {} tools embedded in {building:.1?}; {each:.1?} a query", documents.len()));
        Ok(ours)
    })?;
    println!("{}", costs.join("\n"));
    faults.extend(learning::run("hybrid", TARGET_WITH_USE, data, |documents| {
        let index = hybrid.index(documents.into()).into();
        runtime.block_on(hybrid.ready())?;
        Ok(Remembered { index, scores: Arc::default() })
    })?);
    ensure!(faults.is_empty(), "hybrid tool search: {}", faults.join("; "));
    Ok(())
}
