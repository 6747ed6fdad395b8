//! Toolyard's development tasks. Run one with `cargo xtask TASK`.

mod bench;
#[cfg(unix)]
mod cluster;
mod codex;
mod corpus;
mod fuzz;
mod interop;
mod live;
mod metadata;
mod models;
mod mutate;
mod new_extension;
mod outside;
mod package;
mod platforms;
mod python;
mod reference;
mod repair;
mod serve_client;
mod soak;
mod tidy;
mod traces;
mod trial;
mod upgrade;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use clap::Parser;

/// Toolyard's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check crate edges, circles of imports, package names, profiles and the top-level layout.
    Tidy {
        /// The workspace to check, by default this one.
        root: Option<PathBuf>,
    },
    /// Check the workspace for macOS and Windows, without a warning. Needs Linux and micromamba.
    Platforms,
    /// Package the workspace, then run the demo and the README's host from the packages and from git.
    Package(package::Options),
    /// Run the doctests of an earlier revision's pages against this checkout. Needs git.
    Upgrade {
        /// The commit, tag or branch, usually the last release.
        rev: String,
    },
    /// Write the pages of tools, flags, configuration keys and events in `docs/reference`.
    Reference {
        /// Write nothing, and fail if the page is stale.
        #[arg(long)]
        check: bool,
    },
    /// Write the model catalog's table and its licence notice, from LiteLLM's list. Needs pip and unzip.
    Models(models::Options),
    /// Make a crate in crates/ext, with a tool and tests that pass.
    NewExtension {
        /// The folder's name, such as `order-book`. The package is `toolyard-NAME`.
        name: String,
        /// The workspace to add it to, by default this one.
        #[arg(long)]
        root: Option<PathBuf>,
    },
    /// Follow the extension guide outside the checkout, and check `new-extension`. Needs `just`.
    Trial,
    /// Have a scripted model mend a bug in two public repositories, test and commit. Needs Linux, git and pip.
    Repair(repair::Options),
    /// Replay recorded streams, plan real MCP tools, compile their declarations and score search. Needs Node and npm.
    Corpus {
        /// The folder that holds `streams/`.
        data: PathBuf,
    },
    /// Measure the release `toolyard` against a scripted model: time, memory and size. Needs Linux.
    Bench(bench::Options),
    /// The MCP server that the benchmark configures.
    #[command(hide = true)]
    BenchMcp { tools: usize },
    /// Fuzz the parsers of patches, streams, schemas and thread logs. Needs a C++ compiler.
    Fuzz(fuzz::Options),
    /// Run seeded turns with every kind of fault, and count what must never come of one. Needs Linux.
    Soak(soak::Options),
    /// Test on real PostgreSQL and Temporal servers, and run turns while workers and the database fail. Needs Linux.
    #[cfg(unix)]
    Cluster(cluster::Options),
    /// Break the thread crate's rules one at a time, and check that its property tests notice.
    Mutate(mutate::Options),
    /// Try `toolyard` against the official MCP servers, clients and conformance suite. Needs Node 22, npm and pip.
    Interop(interop::Options),
    /// The client that the conformance suite runs.
    #[command(hide = true)]
    InteropClient(interop::Client),
    /// Decode the traces and metrics that `toolyard` exports, with the official types. Needs Python 3.10 and pip.
    Traces(traces::Options),
    /// Have a real model call a tool, find one by search and answer to a schema, on each API.
    Live(live::Options),
}

fn main() -> ExitCode {
    // The soak, the traces and `bench --crowded` start this program as their MCP servers.
    toolyard_testkit::mcp::serve_if_child();
    let result = match Task::parse() {
        Task::Tidy { root } => tidy::run(root.as_deref().unwrap_or(workspace_root())),
        Task::Platforms => platforms::run(),
        Task::Package(options) => package::run(&options),
        Task::Upgrade { rev } => upgrade::run(&rev),
        Task::Reference { check } => reference::run(check),
        Task::Models(options) => models::run(&options),
        Task::NewExtension { name, root } => {
            new_extension::run(root.as_deref().unwrap_or(workspace_root()), &name)
        }
        Task::Trial => trial::run(),
        Task::Repair(options) => repair::run(&options),
        Task::Corpus { data } => corpus::run(&data),
        Task::Bench(options) => bench::run(&options),
        Task::BenchMcp { tools } => bench::serve_mcp(tools),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Soak(options) => soak::run(&options),
        #[cfg(unix)]
        Task::Cluster(options) => cluster::run(&options),
        Task::Mutate(options) => mutate::run(&options),
        Task::Interop(options) => interop::run(&options),
        Task::InteropClient(client) => interop::client(client),
        Task::Traces(options) => traces::run(&options),
        Task::Live(options) => live::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn workspace_root() -> &'static Path {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    own.parent().unwrap_or(own)
}

/// Where cargo builds this workspace, as an absolute path.
fn target_folder() -> Result<PathBuf> {
    let output = cargo(workspace_root())
        .args(["metadata", "--no-deps", "--format-version", "1"])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    let metadata: serde_json::Value =
        serde_json::from_slice(&output.stdout).context("`cargo metadata` printed no JSON")?;
    metadata["target_directory"].as_str().map(PathBuf::from).context("cargo named no target folder")
}

/// The cargo that started this task, run in `folder`.
fn cargo(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(folder);
    // These describe this task. Build scripts watch them, and would run again with all that depends on them.
    let own = std::env::vars_os().map(|(name, _)| name).filter(|name| {
        name.to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    });
    own.for_each(|name| _ = command.env_remove(name));
    command
}

/// Writes a file, and makes the folders above it.
fn write(file: &Path, text: &str) -> Result<()> {
    let folders = file.parent().map_or(Ok(()), std::fs::create_dir_all);
    folders
        .and_then(|()| std::fs::write(file, text))
        .with_context(|| format!("cannot write {}", file.display()))
}
