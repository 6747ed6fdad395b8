//! The command line.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;

const COMMON: &str = "Common options";

/// Try an LLM agent's tools, and run turns with them
#[derive(Parser)]
#[command(name = "toolyard", version, after_help = "Start with `toolyard demo`, which needs no key.")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

// What every command takes. A doc comment here would replace the text of `--help`.
#[derive(Args, Clone)]
#[command(next_help_heading = COMMON)]
pub(crate) struct Options {
    /// Read this file in place of $TOOLYARD_HOME/config.toml
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    #[arg(skip)]
    pub(crate) overrides: Vec<String>,
    /// Let tools work in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
    /// Use this model provider
    #[arg(long, global = true, value_name = "ID")]
    pub(crate) provider: Option<String>,
    /// Use this model
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) model: Option<String>,
}

/// Reads the command line, or exits with help or a usage error.
pub(crate) fn parse() -> Cli {
    // As a global option, a `-c` after the command's name would discard every one before it.
    let set = Arg::new("set")
        .short('c')
        .value_name("KEY=VALUE")
        .action(ArgAction::Append)
        .help("Set a configuration key, as in `-c features.token_budget=true`")
        .help_heading(COMMON);
    let matches = at_every_level(Cli::command(), &set).get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let levels = std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1));
    cli.options.overrides = levels.flat_map(overrides).cloned().collect();
    cli
}

fn at_every_level(command: clap::Command, option: &Arg) -> clap::Command {
    command.arg(option).mut_subcommands(|inner| at_every_level(inner, option))
}

fn overrides(matches: &ArgMatches) -> impl Iterator<Item = &String> {
    matches.get_many("set").into_iter().flatten()
}
