//! Compares the published libraries' APIs with those of a git revision.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{cargo, workspace_root};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The commit, tag or branch to compare with, usually the last release.
    rev: String,
    /// Check only this crate, such as `toolyard-core`. May be repeated.
    #[arg(short, long)]
    package: Vec<String>,
    /// Leave out this crate, such as one that did not exist at the revision. May be repeated.
    #[arg(long, conflicts_with = "package")]
    exclude: Vec<String>,
    /// The workspace to check, by default this one.
    #[arg(long)]
    root: Option<PathBuf>,
}

pub(crate) fn run(Options { rev, package, exclude, root }: &Options) -> Result<()> {
    let root = root.as_deref().unwrap_or(workspace_root());
    let found = Command::new("git")
        .args(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{rev}^{{commit}}")])
        .current_dir(root)
        .output()
        .with_context(|| format!("cannot run git in {}", root.display()))?;
    ensure!(found.status.success(), "`{rev}` is no commit, tag or branch of {}", root.display());
    let commit = String::from_utf8_lossy(&found.stdout);

    let version = cargo(root).args(["semver-checks", "--version"]).output().context("cannot run cargo")?;
    ensure!(
        version.status.success(),
        "cargo-semver-checks is missing. Install it with `cargo install cargo-semver-checks --locked`"
    );

    let mut check = cargo(root);
    // As a minor release, whatever the version numbers say: an addition passes, and a break never does.
    check.args(["semver-checks", "--release-type=minor", "--all-features", "--baseline-rev", commit.trim()]);
    if package.is_empty() {
        // This leaves out binaries and unpublished members.
        check.arg("--workspace").args(exclude.iter().map(|name| format!("--exclude={name}")));
    }
    check.args(package.iter().map(|name| format!("--package={name}")));
    let status = check.status().context("cannot run cargo")?;
    ensure!(status.success(), "the API of `{rev}` is broken, or could not be compared: see above");
    println!("semver: nothing breaks the API of `{rev}`");
    Ok(())
}
