//! The command line.

use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, value_parser};

use crate::commands::Command;
use crate::options::{COMMON, Options};

/// A coding agent for any model, and a host for trying an agent's tools
#[derive(Parser)]
#[command(
    name = "toolyard",
    version,
    after_help = "With no command, it starts a conversation. `toolyard demo` needs no key."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) options: Options,
}

pub(crate) fn command() -> clap::Command {
    // As global options, one after the command's name would discard every one before it.
    let repeated = |name| Arg::new(name).action(ArgAction::Append).help_heading(COMMON);
    let file = repeated("config")
        .long("config")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("Read this file in place of $TOOLYARD_HOME/config.toml");
    let set = repeated("set")
        .short('c')
        .value_name("KEY=VALUE")
        .help("Set a configuration key, as in `-c features.token_budget=true`");
    at_every_level(Cli::command(), &[file, set])
}

/// Reads the command line, or exits with help or a usage error.
pub(crate) fn parse() -> Cli {
    let mut command = command();
    let matches = command.get_matches_mut();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());

    for given in all::<PathBuf>(&matches, "config") {
        match (assignment(given), &cli.options.config) {
            (Some(assignment), _) => cli.options.overrides.push(assignment.to_owned()),
            (None, Some(other)) if other != given => {
                command.error(ErrorKind::ArgumentConflict, "--config names two files; give one").exit()
            }
            (None, _) => cli.options.config = Some(given.clone()),
        }
    }
    cli.options.overrides.extend(all::<String>(&matches, "set").cloned());
    cli
}

/// Codex's SDKs pass `--config KEY=VALUE` for `-c`.
fn assignment(given: &Path) -> Option<&str> {
    given
        .to_str()
        .filter(|text| text.split_once('=').is_some_and(|(key, _)| !key.contains('/')) && !given.exists())
}

fn at_every_level(command: clap::Command, options: &[Arg]) -> clap::Command {
    command.args(options).mut_subcommands(|inner| at_every_level(inner, options))
}

fn all<'a, T: Clone + Send + Sync + 'static>(
    matches: &'a ArgMatches,
    id: &'a str,
) -> impl Iterator<Item = &'a T> {
    let levels = std::iter::successors(Some(matches), |level| Some(level.subcommand()?.1));
    levels.flat_map(move |level| level.get_many(id).into_iter().flatten())
}
