//! Builds the targets in `xtask/fuzz` with libFuzzer's coverage on stable Rust, and runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{cargo, target_folder, workspace_root};

const TARGETS: [&str; 5] = ["patch", "stream", "schema", "arguments", "log"];

const COVERAGE: [&str; 5] = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The parser to fuzz, by default each in turn.
    #[arg(value_parser = TARGETS)]
    target: Option<String>,
    /// How long to fuzz each.
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let package = workspace_root().join("xtask/fuzz");
    let out = target_folder()?;
    let binaries = build(&package, &out)?;

    let mut failed = Vec::new();
    for target in TARGETS.into_iter().filter(|name| options.target.as_ref().is_none_or(|only| only == name)) {
        let [corpus, artifacts] =
            ["corpus", "artifacts"].map(|kind| out.join("fuzz").join(kind).join(target));
        for folder in [&corpus, &artifacts] {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        let binary = binaries.join(target);
        let status = Command::new(&binary)
            .arg(format!("-max_total_time={}", options.seconds))
            .args(["-max_len=8192", "-timeout=10", "-print_final_stats=1", "-verbosity=0", "-print_funcs=0"])
            .arg(format!("-dict={}", package.join(format!("dictionaries/{target}.dict")).display()))
            .arg(format!("-artifact_prefix={}/", artifacts.display()))
            // New inputs go to the first folder.
            .args([corpus, package.join("seeds").join(target)])
            .status()
            .with_context(|| format!("cannot run {}", binary.display()))?;
        println!("fuzz {target}: {}", if status.success() { "nothing found" } else { "FAILED" });
        if !status.success() {
            failed.push(format!("{} {}/FILE", binary.display(), artifacts.display()));
        }
    }
    ensure!(failed.is_empty(), "fuzzing failed. Repeat a saved input with:\n  {}", failed.join("\n  "));
    Ok(())
}

/// Gives the folder of the binaries.
fn build(package: &Path, out: &Path) -> Result<PathBuf> {
    // So that the dependencies are those that the workspace is tested with.
    fs::copy(workspace_root().join("Cargo.lock"), package.join("Cargo.lock"))
        .context("cannot copy Cargo.lock")?;
    let host = Command::new("rustc").args(["--print", "host-tuple"]).output().context("cannot run rustc")?;
    let host = String::from_utf8_lossy(&host.stdout).trim().to_owned();
    // With `--target`, the flags pass over build scripts and macros, which have no libFuzzer to link to.
    let status = cargo(package)
        .args(["build", "--bins", "--target", &host])
        .env("CARGO_TARGET_DIR", out)
        .env("CARGO_ENCODED_RUSTFLAGS", COVERAGE.join("\x1f"))
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the fuzz targets do not build. They need a C++ compiler");
    Ok(out.join(host).join("debug"))
}
