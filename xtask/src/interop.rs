//! The `toolyard` binary against programs that others have written.

mod agent;
mod conformance;
mod fixtures;
mod gateway;
mod node;
mod scenarios;
mod served;
mod servers;
pub(crate) mod toolyard;

use anyhow::Result;
pub(crate) use scenarios::{Client, client};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only this part.
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// `toolyard` as a client, of the official servers and the conformance suite.
    #[value(name = "mcp-client")]
    Client,
    /// A plan of fixture tools, served to the conformance suite.
    #[value(name = "mcp-server")]
    Server,
    /// The official clients, through `toolyard mcp serve`.
    #[value(name = "mcp-gateway")]
    Gateway,
    /// Codex's Python SDK, and its protocol's schema.
    Codex,
    /// The official ACP SDK and `acpx`, and the protocol's schema.
    Acp,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let is_wanted = |part| options.only.is_none_or(|only| only == part);
    node::check_version()?;
    let (binary, target) = toolyard::build()?;
    let packages = node::Packages::install(&target.join("interop"))?;
    if is_wanted(Part::Client) {
        servers::everything_on_stdio(&binary, &packages)?;
        servers::everything_on_http(&binary, &packages)?;
        servers::filesystem(&binary, &packages)?;
        conformance::run(&binary, &packages)?;
    }
    if is_wanted(Part::Server) {
        served::run(&packages)?;
    }
    if is_wanted(Part::Gateway) {
        gateway::run(&binary, &packages, &target)?;
    }
    if is_wanted(Part::Codex) {
        agent::codex(&binary, &packages, &target)?;
    }
    if is_wanted(Part::Acp) {
        agent::acp(&binary, &packages, &target)?;
    }
    Ok(())
}
