//! The conformance suite as a client, against a plan of fixture tools.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use toolyard_extension_api::CancellationToken;
use toolyard_serve_mcp::{Http, Server};

use super::fixtures;
use super::node::{NEXT_CONFORMANCE, Packages};

/// The newest revision of each generation.
const VERSIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// The scenarios that are not run, by the start of their names. A new one fails until it passes or is here.
const NOT_RUN: [(&[&str], &str); 5] = [
    (&["resources-", "sep-2164-"], "a plan has no resources; those of other servers are reached by tools"),
    (&["prompts-", "completion-", "input-required-result-non-tool-request"], "a plan has no prompts"),
    (&["caching"], "it needs prompts and resources beside tools"),
    (&["tasks-"], "the tasks extension is not served"),
    (&["sep-2640-"], "the skills extension is not served"),
];

pub(super) fn run(packages: &Packages) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let stop = CancellationToken::new();
    // The suite can send no token.
    let server = Server::from(fixtures::planner()).until(&stop).listen("127.0.0.1:0", Http::without_token());
    let listener = runtime.block_on(server)?;
    let url = listener.url();
    std::thread::scope(|scope| {
        scope.spawn(|| runtime.block_on(listener.serve()));
        let _stop = stop.drop_guard();
        scenarios(packages, &url)
    })
}

fn scenarios(packages: &Packages, url: &str) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let suite = |arguments: &[&str]| {
        let output = Command::new("node")
            .args(packages.arguments(NEXT_CONFORMANCE))
            .args(arguments)
            .env("NO_PROXY", "127.0.0.1,localhost")
            .current_dir(&folder)
            .output()
            .context("cannot run the conformance suite")?;
        anyhow::Ok((
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        ))
    };
    let (_, list) = suite(&["list", "--server"])?;
    let listed: Vec<_> =
        list.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_once(' ')).collect();
    ensure!(!listed.is_empty(), "the suite lists no server scenario:\n{list}");
    let mut failed = Vec::new();
    for (scenario, versions) in listed {
        if let Some((_, why)) =
            NOT_RUN.iter().find(|(starts, _)| starts.iter().any(|start| scenario.starts_with(start)))
        {
            println!("served {scenario}: not run, as {why}");
            continue;
        }
        let versions: Vec<_> = VERSIONS.into_iter().filter(|version| versions.contains(version)).collect();
        ensure!(!versions.is_empty(), "the scenario {scenario} is of no revision that is tried");
        for version in versions {
            let (passed, report) =
                suite(&["server", "--url", url, "--scenario", scenario, "--spec-version", version])?;
            match report.lines().find(|line| line.starts_with("Passed: ")) {
                Some(tally) if passed => println!("served {scenario}, {version}: {tally}"),
                _ => failed.push(format!("{scenario}, {version}:\n{report}")),
            }
        }
    }
    if !failed.is_empty() {
        bail!("these server scenarios failed:\n{}", failed.join("\n"));
    }
    Ok(())
}
