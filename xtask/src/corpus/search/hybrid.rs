//! Scores the hybrid ranker with the real model, which it downloads.

use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use toolyard_search::{Finder, Hybrid};

use super::{CUT_OFF, compare, learning, score};

/// The least mean recall and nDCG, in percent: cold, and with half of the queries as past use.
const TARGET: [f64; 2] = [83.0, 71.0];
const TARGET_WITH_USE: [f64; 2] = [86.0, 75.0];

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
        let finder = Finder::new(&hybrid, documents);
        runtime.block_on(hybrid.ready())?;
        Ok(finder)
    })?);
    ensure!(faults.is_empty(), "hybrid tool search: {}", faults.join("; "));
    Ok(())
}
