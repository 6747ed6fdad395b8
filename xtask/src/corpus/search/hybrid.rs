//! Scores the hybrid ranker with the real model, which it downloads.

use std::path::Path;
use std::time::Instant;

use anyhow::ensure;
use toolyard_search::{Finder, Hybrid};

use super::{CUT_OFF, Reference, SETS, catalog, print_row, queries, score};

/// The least mean recall and nDCG, in percent.
const TARGET: [f64; 2] = [83.0, 71.0];

pub(super) fn run(data: &Path) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let hybrid = Hybrid::builder().build();
    runtime.block_on(hybrid.ready())?;
    let (mut means, mut faults, mut costs) = ([[0.0; 2]; 2], Vec::new(), Vec::new());
    println!("\nrecall@{CUT_OFF} / nDCG@{CUT_OFF}    hybrid       reference");
    for set in SETS {
        let folder = data.join("tool-search").join(set);
        let (documents, queries) = (catalog(&folder)?, queries(&folder)?);
        let start = Instant::now();
        let finder = Finder::new(&hybrid, documents.clone());
        runtime.block_on(hybrid.ready())?;
        let (building, start) = (start.elapsed(), Instant::now());
        let ours = score(&queries, |query| finder.find(query, CUT_OFF));
        let each = start.elapsed().div_f64(queries.len() as f64);
        costs
            .push(format!("{set}: {} tools embedded in {building:.1?}; {each:.1?} a query", documents.len()));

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
    println!("{}", costs.join("\n"));
    if means[0][0] < TARGET[0] || means[0][1] < TARGET[1] {
        faults.push(format!("the mean is below {} / {}", TARGET[0], TARGET[1]));
    }
    ensure!(faults.is_empty(), "hybrid tool search: {}", faults.join("; "));
    Ok(())
}
