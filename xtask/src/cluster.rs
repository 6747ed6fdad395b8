//! All that needs a real PostgreSQL or Temporal server.

mod command;
mod service;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many turns run among the faults.
    #[arg(long, default_value_t = 500)]
    turns: usize,
    /// What the turns and the faults are drawn from.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Break the workers' tools, so that the audit must fail.
    #[arg(long, value_parser = ["repeat", "unasked"])]
    sabotage: Option<String>,
    /// Run only this part.
    #[arg(long, value_enum)]
    only: Option<Part>,
    /// Measure in place of all that, in an optimised build, with this many waiting threads.
    #[arg(long, value_name = "THREADS", num_args = 0..=1, default_missing_value = "10000")]
    figures: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// The tests of the PostgreSQL and Temporal crates.
    Tests,
    /// The `toolyard` command on both servers.
    Command,
    /// The example `refunds`.
    Service,
    /// Turns among faults.
    Chaos,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    if let Some(waiting) = options.figures {
        let bench =
            ["bench", "-p", "toolyard-temporal", "--features", "sdk", "--bench", "cluster", "--", "figures"];
        return succeed(crate::cargo(crate::workspace_root()).args(bench).arg(waiting.to_string()));
    }
    let built = build()?;
    let named = |name: &'static str| built.iter().filter(move |(own, _)| own == name).map(|(_, path)| path);
    let one = |name| named(name).next().with_context(|| format!("cargo built no `{name}`"));
    let only = options.only.or(options.sabotage.as_ref().map(|_| Part::Chaos));
    let wanted = |part| only.is_none_or(|only| only == part);
    if wanted(Part::Tests) {
        named("servers").try_for_each(|tests| succeed(Command::new(tests).arg("--test-threads=3")))?;
    }
    if wanted(Part::Command) {
        command::run(one("toolyard")?).context("the command")?;
        println!("cluster: `run`, `threads`, `serve` and `worker` share their threads");
    }
    if wanted(Part::Service) {
        service::run(one("refunds")?).context("the example `refunds`")?;
        println!("cluster: the example service takes an approval after a restart, and pays once");
    }
    if wanted(Part::Chaos) {
        let arguments = ["chaos".to_owned(), options.turns.to_string(), options.seed.to_string()];
        succeed(Command::new(one("cluster")?).args(arguments).args(&options.sabotage))?;
    }
    Ok(())
}

/// Each program by its target's name. One build for all, so that the SDK is compiled once.
fn build() -> Result<Vec<(String, PathBuf)>> {
    let output = crate::cargo(crate::workspace_root())
        .args([
            "build",
            "--workspace",
            "--features",
            "toolyard-cli/temporal",
            "--message-format",
            "json-render-diagnostics",
        ])
        .args(["--test", "servers", "--bench", "cluster", "--bin", "toolyard", "--example", "refunds"])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "`cargo build` ended with {}", output.status);
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let program = |message: Value| {
        Some((message["target"]["name"].as_str()?.into(), message["executable"].as_str()?.into()))
    };
    Ok(messages.filter_map(program).collect())
}

fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status()?;
    ensure!(status.success(), "{} ended with {status}", command.get_program().display());
    Ok(())
}
