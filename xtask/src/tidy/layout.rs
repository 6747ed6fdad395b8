//! What the top level may hold, and what its manifests may say.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

const TOP_LEVEL: [&str; 12] = [
    "CHANGELOG.md",
    "Cargo.lock",
    "Cargo.toml",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "README.md",
    "crates",
    "docs",
    "justfile",
    "target",
    "tests",
    "xtask",
];

pub(super) fn stray_entries(root: &Path) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for entry in fs::read_dir(root).with_context(|| format!("cannot list {}", root.display()))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && !TOP_LEVEL.contains(&name.as_str()) {
            faults.push(format!("`{name}` does not belong at the top level: move it or remove it"));
        }
    }
    faults.sort();
    Ok(faults)
}

/// Cargo reads profiles from these two files only, and ignores those of members.
pub(super) fn aborting_profiles(root: &Path) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for file in ["Cargo.toml", ".cargo/config.toml"].into_iter().filter(|file| root.join(file).exists()) {
        let text = fs::read_to_string(root.join(file)).with_context(|| format!("cannot read {file}"))?;
        let table: toml::Table = text.parse().with_context(|| format!("cannot parse {file}"))?;
        for (name, profile) in table.get("profile").and_then(toml::Value::as_table).into_iter().flatten() {
            if profile.get("panic").and_then(toml::Value::as_str).is_some_and(|panic| panic != "unwind") {
                faults.push(format!(
                    "the profile `{name}` in {file} must not set `panic`: a tool's panic has to unwind"
                ));
            }
        }
    }
    Ok(faults)
}
