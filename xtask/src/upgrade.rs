//! Runs the doctests of an earlier revision's pages against this checkout, as its readers would after an upgrade.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use crate::outside::point_at_checkout;
use crate::{cargo, target_folder, workspace_root, write};

/// The file that makes doctests of pages. The Rust blocks of other pages are fragments.
const LIBRARY: &str = "tests/src/lib.rs";
const MANIFEST: &str = "tests/Cargo.toml";

pub(crate) fn run(rev: &str) -> Result<()> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let copy = scratch.path();
    let library = show(rev, LIBRARY)?;
    let includes = library.split(r#"include_str!("../../"#).skip(1);
    let pages: Vec<_> = includes.filter_map(|rest| rest.split('"').next()).collect();
    ensure!(!pages.is_empty(), "{LIBRARY} includes no page at `{rev}`");
    for page in &pages {
        write(&copy.join(page), &show(rev, page)?)?;
    }
    write(&copy.join(LIBRARY), &library)?;
    write_manifests(rev, copy)?;

    let mut test = cargo(copy);
    let status = test.args(["test", "--doc"]).env("CARGO_TARGET_DIR", target_folder()?).status();
    ensure!(status.context("cannot run cargo")?.success(), "examples of `{rev}` fail: see above");
    println!("upgrade: the examples of {} at `{rev}` pass", pages.join(", "));
    Ok(())
}

/// The revision's own package, alone in a workspace whose dependencies are the checkout's.
fn write_manifests(rev: &str, copy: &Path) -> Result<()> {
    let mut package: Table = show(rev, MANIFEST)?.parse()?;
    package.retain(|key, _| !["bench", "test", "example"].contains(&key));
    write(&copy.join(MANIFEST), &package.to_string())?;

    let root = workspace_root();
    let mut workspace: Value = toml::from_str(&fs::read_to_string(root.join("Cargo.toml"))?)?;
    point_at_checkout(&mut workspace, "");
    workspace["workspace"]["members"] = vec!["tests"].into();
    write(&copy.join("Cargo.toml"), &toml::to_string(&workspace)?)?;
    write(&copy.join("Cargo.lock"), &fs::read_to_string(root.join("Cargo.lock"))?)
}

fn show(rev: &str, file: &str) -> Result<String> {
    let output = Command::new("git")
        .args(["show", "--end-of-options", &format!("{rev}:{file}")])
        .current_dir(workspace_root())
        .output()
        .context("cannot run git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cannot read {file} at `{rev}`: {}", complaint.trim());
    String::from_utf8(output.stdout).with_context(|| format!("{file} is not UTF-8 at `{rev}`"))
}
