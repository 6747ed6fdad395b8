//! The main job on a real model, on each API: a plain call, a tool found by search, and an answer to a schema.

mod clock;
mod conversation;
mod schema;
mod search;
mod target;
mod transcript;
mod verdict;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use target::Target;
use verdict::verdict;

const APIS: [&str; 3] = ["responses", "chat", "messages"];
const CHECKS: [&str; 3] = ["clock", "search", "schema"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A server that needs no key, such as http://127.0.0.1:8080/v1.
    #[arg(long, value_name = "URL")]
    base_url: String,
    /// The model to ask.
    #[arg(long, value_name = "NAME")]
    model: String,
    /// Try only this API. Repeat it for more.
    #[arg(long = "api", value_name = "API", value_parser = PossibleValuesParser::new(APIS), default_values = APIS)]
    apis: Vec<String>,
    /// Run only this check. Repeat it for more.
    #[arg(long = "check", value_name = "CHECK", value_parser = PossibleValuesParser::new(CHECKS), default_values = CHECKS)]
    checks: Vec<String>,
}

/// One failure does not hide how the others do.
pub(crate) fn run(options: &Options) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let (mut summary, mut failed) = (Vec::new(), 0);
    for api in &options.apis {
        let target = Target { base_url: &options.base_url, model: &options.model, api };
        for check in &options.checks {
            println!("== {api}, {check}");
            let result = match check.as_str() {
                "clock" => clock::check(&target),
                "search" => runtime.block_on(search::check(&target)),
                _ => runtime.block_on(schema::check(&target)),
            };
            failed += usize::from(result.is_err());
            summary.push(format!("live: {api}, {check}: {}", verdict(&result)));
        }
    }
    println!("==\n{}", summary.join("\n"));
    ensure!(failed == 0, "{failed} of {} checks did not pass", summary.len());
    Ok(())
}
