//! The `toolyard` binary against the official MCP servers and conformance suite.

mod conformance;
mod node;
mod servers;
mod toolyard;

use anyhow::Result;
pub(crate) use conformance::{Client, client};

pub(crate) fn run() -> Result<()> {
    node::check_version()?;
    let (binary, target) = toolyard::build()?;
    let packages = node::Packages::install(&target.join("interop"))?;
    servers::everything_on_stdio(&binary, &packages)?;
    servers::everything_on_http(&binary, &packages)?;
    servers::filesystem(&binary, &packages)?;
    conformance::run(&binary, &packages)
}
