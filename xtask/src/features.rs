//! Checks each feature alone. A build of the whole workspace joins them all, and so hides what one lacks.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo;
use crate::metadata::Metadata;

/// Each check of a feature that brings Temporal's SDK would build that again. `cluster` builds them together.
const LEFT_OUT: [&str; 3] = ["default", "sdk", "temporal"];

pub(crate) fn run(root: &Path) -> Result<()> {
    let metadata = Metadata::read(root)?;
    let mut failed = Vec::new();
    for package in metadata.published().filter(|package| !package.features.is_empty()) {
        let alone = package.features.keys().filter(|feature| !LEFT_OUT.contains(&feature.as_str())).map(Some);
        for feature in [None].into_iter().chain(alone) {
            let label = format!("{} with {}", package.name, feature.map_or("no feature", String::as_str));
            match complaints(root, &package.name, feature)? {
                None => println!("features: {label} builds"),
                Some(text) => {
                    eprintln!("{label}:\n{text}");
                    failed.push(label);
                }
            }
        }
    }
    ensure!(failed.is_empty(), "these have errors or warnings:\n  {}", failed.join("\n  "));
    Ok(())
}

/// Reads the warnings from the output, because `-D warnings` in `RUSTFLAGS` would rebuild every dependency.
fn complaints(root: &Path, package: &str, feature: Option<&String>) -> Result<Option<String>> {
    let output = cargo(root)
        .args(["check", "--quiet", "--message-format=json", "--no-default-features", "--package", package])
        .args(feature.map(|feature| format!("--features={feature}")))
        .output()
        .context("cannot run cargo")?;
    let records: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .collect::<Result<_, _>>()
        .context("cannot read the output of cargo check")?;
    let messages: String =
        records.iter().filter_map(|record| record["message"]["rendered"].as_str()).collect();
    let clean = output.status.success() && messages.is_empty();
    Ok((!clean).then(|| messages + &String::from_utf8_lossy(&output.stderr)))
}
