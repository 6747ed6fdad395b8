//! Breaks one rule of the thread crate at a time, in a copy, to show that the property which guards it then fails.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::outside::point_at_checkout;
use crate::{cargo, target_folder, workspace_root, write};

const TABLE: &str = "crates/thread/tests/mutations.toml";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Try only the mutations whose description holds this text.
    #[arg(default_value = "")]
    filter: String,
    /// Build nothing, and fail if a mutation no longer fits the source.
    #[arg(long)]
    check: bool,
}

#[derive(Deserialize)]
struct Table {
    mutation: Vec<Mutation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mutation {
    property: u8,
    what: String,
    file: String,
    from: String,
    to: String,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let original = workspace_root().join("crates/thread");
    let table: Table = toml::from_str(&read(&workspace_root().join(TABLE))?).context(TABLE)?;
    let mut chosen = Vec::new();
    for mutation in table.mutation.iter().filter(|mutation| mutation.what.contains(&options.filter)) {
        let Mutation { what, file, from, .. } = mutation;
        let source = read(&original.join("src").join(file))?;
        ensure!(source.matches(from).count() == 1, "{TABLE}: `{what}` needs `{from}` exactly once in {file}");
        chosen.push((mutation, source));
    }
    ensure!(!chosen.is_empty(), "no mutation in {TABLE} mentions `{}`", options.filter);
    if options.check {
        println!("mutate: {} mutations fit the source", chosen.len());
        return Ok(());
    }

    let (target, mut missed) = (target_folder()?, Vec::new());
    let copy = target.join("mutate");
    set_up(&original, &copy)?;
    let failing = failing_properties(&copy, &target)?;
    ensure!(failing.is_empty(), "the properties {failing:?} fail without a mutation");
    for (Mutation { property, what, file, from, to }, source) in chosen {
        let file = copy.join("mutant/src").join(file);
        write(&file, &source.replace(from, to))?;
        let failing = failing_properties(&copy, &target).with_context(|| what.clone())?;
        write(&file, &source)?;
        println!("property {property}: {what}: caught by {failing:?}");
        missed.extend((!failing.contains(property)).then_some(&**what));
    }
    ensure!(missed.is_empty(), "their properties missed these: {}", missed.join("; "));
    Ok(())
}

/// The copy has another path in its workspace, so that its builds do not replace the checkout's.
fn set_up(original: &Path, copy: &Path) -> Result<()> {
    if copy.exists() {
        fs::remove_dir_all(copy).with_context(|| format!("cannot remove {}", copy.display()))?;
    }
    let mut manifest: toml::Value = toml::from_str(&read(&workspace_root().join("Cargo.toml"))?)?;
    point_at_checkout(&mut manifest, "");
    manifest["workspace"]["members"] = vec!["mutant"].into();
    write(&copy.join("Cargo.toml"), &toml::to_string(&manifest)?)?;
    write(&copy.join("Cargo.lock"), &read(&workspace_root().join("Cargo.lock"))?)?;
    copy_folder(original, &copy.join("mutant"))
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from).with_context(|| format!("cannot list {}", from.display()))? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to)? } else { write(&to, &read(&from)?)? }
    }
    Ok(())
}

fn failing_properties(copy: &Path, target: &Path) -> Result<Vec<u8>> {
    let mut test = cargo(copy);
    let output =
        test.args(["test", "--test", "it", "properties::p"]).env("CARGO_TARGET_DIR", target).output();
    let output = output.context("cannot run cargo")?;
    let report = String::from_utf8_lossy(&output.stdout);
    ensure!(
        report.contains("test result:"),
        "the tests did not run:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    // A run that panics would fail every property, whatever that checks.
    ensure!(!report.contains("poisoned"), "the simulation itself failed:\n{report:.2000}");
    let has_failed = |number: &u8| report.contains(&format!("---- properties::p{number}_"));
    Ok((1..=5).filter(has_failed).collect())
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}
