//! Has the official `opentelemetry-proto` types decode what the `toolyard` binary exports.

mod collector;
mod failed_turn;
mod toolyard;
mod whole_turn;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::python::Python;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The program to check. By default it is built.
    #[arg(long, value_name = "PATH")]
    toolyard: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let target = crate::target_folder()?;
    let binary = match &options.toolyard {
        Some(binary) => std::path::absolute(binary)?,
        None => {
            let build = crate::cargo(crate::workspace_root()).args(["build", "--bin", "toolyard"]).status();
            ensure!(build.context("cannot run cargo")?.success(), "`cargo build` failed");
            target.join("debug/toolyard")
        }
    };
    let python = Python::install(&target.join("traces"), &[collector::PACKAGE])?;
    whole_turn::check(&binary, &python)?;
    failed_turn::check(&binary, &python)?;
    println!("{} decodes both turns' traces and metrics, with the right parents.", collector::PACKAGE);
    Ok(())
}
