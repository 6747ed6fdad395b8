//! The conformance suite starts a server for each scenario, and runs a client command with its address.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use toml::toml;

use super::node::{CONFORMANCE, Packages};
use super::toolyard::Toolyard;

const SCENARIOS: [&str; 3] = ["initialize", "tools_call", "sse-retry"];

/// The suite gives this to a shell, so the paths travel in variables.
const CLIENT: &str = r#""$XTASK" interop-client "$TOOLYARD" "$MCP_CONFORMANCE_SCENARIO""#;

pub(super) fn run(binary: &Path, packages: &Packages) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for scenario in SCENARIOS {
        let output = Command::new("node")
            .args(packages.arguments(CONFORMANCE))
            .args(["client", "--command", CLIENT, "--scenario", scenario])
            .env("XTASK", std::env::current_exe()?)
            .env("TOOLYARD", binary)
            .current_dir(&folder)
            .output()
            .context("cannot run the conformance suite")?;
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // A client that does nothing fails no check.
        let tally =
            report.lines().find(|line| line.starts_with("Passed: ") && !line.starts_with("Passed: 0/"));
        match tally {
            Some(tally) if output.status.success() => println!("conformance {scenario}: {tally}"),
            _ => bail!("the conformance scenario {scenario} failed:\n{report}"),
        }
    }
    Ok(())
}

#[derive(clap::Args)]
pub(crate) struct Client {
    binary: PathBuf,
    scenario: String,
    url: String,
}

pub(crate) fn client(Client { binary, scenario, url }: Client) -> Result<()> {
    let server = toml! {
        url = url
        default_tools_approval_mode = "approve"
    };
    let toolyard = Toolyard::with_server(&binary, server)?;
    match scenario.as_str() {
        "initialize" => {
            ensure!(toolyard.planned()? == 0, "this scenario's server has no tools");
            Ok(())
        }
        "tools_call" => toolyard.call("mcp__peer.add_numbers", json!({"a": 19, "b": 23}), 0, &["42"]),
        "sse-retry" => toolyard.call("mcp__peer.test_reconnection", json!({}), 0, &["completed"]),
        _ => bail!("there is no client for the scenario {scenario}"),
    }
}
