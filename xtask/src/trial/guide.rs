//! Builds and tests the guide's first extension, from the page's own text.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{pass_tests, point_at_checkout, read};
use crate::{cargo, workspace_root, write};

const LINE_BUDGET: usize = 40;

pub(super) fn follow(page: &str, package: &Path) -> Result<()> {
    let (library, tests) = (file(page, "src/lib.rs")?, file(page, "tests/notes.rs")?);
    let lines = library.lines().count();
    ensure!(
        lines < LINE_BUDGET,
        "the guide's extension has {lines} lines, and must stay under {LINE_BUDGET}"
    );

    let mut manifest: toml::Value = toml::from_str(&file(page, "Cargo.toml")?)?;
    let mut ours: Vec<_> = ["dependencies", "dev-dependencies"]
        .into_iter()
        .filter_map(|table| manifest.get(table)?.as_table())
        .flat_map(toml::Table::keys)
        .filter(|name| name.starts_with("toolyard") && *name != "toolyard-testkit")
        .collect();
    ours.dedup();
    ensure!(ours.len() == 1, "the guide must need one Toolyard crate beside the test kit, not {ours:?}");
    point_at_checkout(&mut manifest, "../toolyard/");

    write(&package.join("Cargo.toml"), &toml::to_string(&manifest)?)?;
    write(&package.join("Cargo.lock"), &read(&workspace_root().join("Cargo.lock"))?)?;
    write(&package.join("src/lib.rs"), &library)?;
    write(&package.join("tests/notes.rs"), &tests)?;
    let passed = pass_tests(cargo(package).args(["test", "--test", "notes"]), &tests)?;
    println!("trial: the guide's extension has {lines} lines, and its {passed} tests pass");
    Ok(())
}

/// The code block after the line that starts with the file's name.
fn file(page: &str, name: &str) -> Result<String> {
    let caption = format!("`{name}`");
    let mut lines = page.lines().skip_while(|line| !line.starts_with(&caption));
    lines.find(|line| line.starts_with("```")).with_context(|| format!("the guide shows no {caption}"))?;
    Ok(lines.take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect())
}
