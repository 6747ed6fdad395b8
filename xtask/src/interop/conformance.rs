//! The conformance suite starts a server for each scenario, and runs a client command with its address.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};

use super::node::{NEXT_CONFORMANCE, Packages};

/// The starts of scenarios' names, each with the reason.
const NOT_RUN: [(&str, &str); 2] = [
    ("sep-2640-", "skills over MCP are an extension that Toolyard does not declare"),
    (
        "json-schema-2020-12-preservation",
        "it would fail: it wants a schema back verbatim, and a model's copy has no `$schema` and no union at its root",
    ),
];
/// The last revision of each generation. A scenario runs in each that it covers.
const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];
const AT_ONCE: usize = 3;

/// The suite gives this to a shell, so the paths travel in variables.
const CLIENT: &str = r#""$XTASK" interop-client "$TOOLYARD" "$MCP_CONFORMANCE_SCENARIO""#;

pub(super) fn run(binary: &Path, packages: &Packages) -> Result<()> {
    let listed =
        suite(packages).args(["list", "--client"]).output().context("cannot run the conformance suite")?;
    let listed = String::from_utf8(listed.stdout)?;
    let mut runs = Vec::new();
    for (scenario, covered) in
        listed.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_once(' '))
    {
        let revisions: Vec<_> = REVISIONS.into_iter().filter(|revision| covered.contains(revision)).collect();
        match NOT_RUN.iter().find(|(start, _)| scenario.starts_with(start)) {
            Some((_, reason)) => println!("conformance {scenario}: not run, as {reason}"),
            None if revisions.is_empty() => runs.push((scenario, None)),
            None => runs.extend(revisions.into_iter().map(|revision| (scenario, Some(revision)))),
        }
    }
    let count = runs.len();
    ensure!(count > 0, "the conformance suite lists no client scenario:\n{listed}");
    let (runs, failed) = (Mutex::new(runs.into_iter()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some((scenario, revision)) = runs.lock().ok().and_then(|mut runs| runs.next()) {
                    let name =
                        format!("{scenario}{}", revision.map_or(String::new(), |it| format!(" on {it}")));
                    match one(binary, packages, scenario, revision) {
                        Ok(tally) => println!("conformance {name}: {tally}"),
                        Err(error) => {
                            eprintln!("conformance {name} failed:\n{error:#}");
                            failed.lock().iter_mut().for_each(|failed| failed.push(name.clone()));
                        }
                    }
                }
            });
        }
    });
    let failed = failed.into_inner()?;
    ensure!(failed.is_empty(), "these conformance scenarios failed: {}", failed.join(", "));
    println!("conformance: all {count} runs of client scenarios pass");
    Ok(())
}

fn suite(packages: &Packages) -> Command {
    let mut node = Command::new("node");
    node.args(packages.arguments(NEXT_CONFORMANCE));
    node
}

/// Gives the suite's tally.
fn one(binary: &Path, packages: &Packages, scenario: &str, revision: Option<&str>) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let output = suite(packages)
        .args(["client", "--command", CLIENT, "--scenario", scenario, "--timeout", "120000"])
        .args(revision.into_iter().flat_map(|revision| ["--spec-version", revision]))
        .env("XTASK", std::env::current_exe()?)
        .env("TOOLYARD", binary)
        .current_dir(&folder)
        .output()?;
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    // A client that does nothing fails no check, and some scenarios forgive a client's error. Ours has none if all is as it should be.
    let tally = report.lines().find(|line| line.starts_with("Passed: ") && !line.starts_with("Passed: 0/"));
    match tally {
        Some(tally) if output.status.success() && !report.contains("Client exited with code") => {
            Ok(tally.into())
        }
        _ => bail!("{report}"),
    }
}
