//! The projects, as their registries have them, and the bug for each.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::command::output;

pub(super) struct Project {
    pub(super) name: &'static str,
    pub(super) source: PathBuf,
    pub(super) tests: &'static str,
    /// What the tests print with the bug, and without it.
    pub(super) failure: &'static str,
    pub(super) success: &'static str,
    /// A search that finds the bug's line.
    pub(super) pattern: &'static str,
    pub(super) file: &'static str,
    /// Whole lines.
    pub(super) right: &'static str,
    pub(super) wrong: &'static str,
}

/// A library whose tests have a dependency. The user has downloaded that, and keeps no lock file.
pub(super) fn same_file(scratch: &Path) -> Result<Project> {
    let (fetcher, source) = (scratch.join("fetcher"), scratch.join("same-file"));
    let manifest =
        "[package]\nname = 'fetcher'\nedition = '2021'\n[dependencies]\nsame-file = '=1.0.6'\n[workspace]\n";
    crate::write(&fetcher.join("Cargo.toml"), manifest)?;
    crate::write(&fetcher.join("src/lib.rs"), "")?;
    let metadata: Value =
        output(crate::cargo(&fetcher).args(["metadata", "--format-version", "1"]))?.parse()?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == "same-file");
    let unpacked = package.and_then(|package| Path::new(package["manifest_path"].as_str()?).parent());
    output(
        Command::new("cp").arg("-R").arg(unpacked.context("cargo did not fetch same-file")?).arg(&source),
    )?;
    output(crate::cargo(&source).arg("fetch"))?;
    fs::remove_file(source.join("Cargo.lock"))?;
    Ok(Project {
        name: "same-file 1.0.6",
        source,
        tests: "cargo test",
        failure: "not_same_file_trivial ... FAILED",
        success: "not_same_file_trivial ... ok",
        pattern: "other.dev",
        file: "src/unix.rs",
        right: "        (self.dev, self.ino) == (other.dev, other.ino)",
        wrong: "        self.dev == other.dev",
    })
}

pub(super) fn idna(scratch: &Path) -> Result<Project> {
    let download = ["-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "idna", "idna==3.10"];
    output(Command::new("python3").args(download).current_dir(scratch))?;
    output(Command::new("tar").args(["-xzf", "idna-3.10.tar.gz", "--no-same-owner"]).current_dir(scratch))?;
    Ok(Project {
        name: "idna 3.10",
        source: scratch.join("idna-3.10"),
        tests: "python3 -m unittest",
        failure: "FAILED (",
        success: "\nOK",
        pattern: "left <= int_",
        file: "idna/intranges.py",
        right: "        if left <= int_ < right:",
        wrong: "        if left <= int_ <= right:",
    })
}
