//! The speed, memory and size of the `toolyard` executable, alone or beside Codex.

mod api;
mod crowd;
mod floor;
mod gateway;
mod isolation;
mod mcp_server;
mod model;
mod options;
mod program;
mod report;
mod run;
mod search;
mod workload;
#[cfg(target_os = "linux")]
mod worst_inputs;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use api::Api;
pub(crate) use mcp_server::serve as serve_mcp;
pub(crate) use options::Options;
use program::Program;
use report::{Column, Floors};
use serde_json::Value;
use workload::Workload;

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads memory from /proc, so it needs Linux");
    let toolyard = find_or_build(options.program.as_deref())?;
    if options.gateway {
        return gateway::measure(&toolyard, options);
    }
    if options.search {
        return search::measure(&toolyard, options);
    }
    #[cfg(target_os = "linux")]
    if let Some(threads) = options.crowded {
        return worst_inputs::measure(&toolyard, threads.get());
    }
    if !options.peers {
        return measure(options, &[Program::Toolyard(toolyard)]);
    }
    let prefix = match &options.npm_prefix {
        Some(prefix) => std::path::absolute(prefix)?,
        None => crate::target_folder()?.join("bench"),
    };
    if options.isolated {
        isolation::enter()?;
        return measure(
            options,
            &[Program::Toolyard(toolyard), Program::Codex(crate::codex::find(&prefix)?)],
        );
    }
    isolation::check()?;
    crate::codex::install(&prefix)?;
    run_isolated(options, &toolyard, &prefix)?;
    if options.no_rig {
        return Ok(());
    }
    let status = crate::cargo(crate::workspace_root())
        .args(["run", "--quiet", "--release", "--manifest-path", "xtask/compare/Cargo.toml", "--target-dir"])
        .arg(crate::target_folder()?.join("compare"))
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the comparison with rig ended with {status}");
    Ok(())
}

fn run_isolated(options: &Options, toolyard: &Path, prefix: &Path) -> Result<()> {
    let status = isolation::command(&std::env::current_exe()?)
        .args(["bench", "--peers", "--isolated"])
        .args([Path::new("--program"), toolyard, Path::new("--npm-prefix"), prefix])
        .args(["--runs", &options.runs.to_string(), "--steps", &options.steps.to_string()])
        .args(["--tools", &options.tools.to_string(), "--threads", &options.threads.to_string()])
        .status()
        .context("cannot run `unshare`")?;
    ensure!(status.success(), "the run in the network namespace ended with {status}");
    Ok(())
}

fn measure(options: &Options, programs: &[Program]) -> Result<()> {
    let short =
        [Workload::Trivial, Workload::Command, Workload::Confined, Workload::Deferred(options.tools.get())];
    let workloads = Vec::from_iter(short.into_iter().chain(Api::ALL.map(Workload::Long)));
    let attempt = |program: &Program, workload: Workload, script| {
        run::once(program, workload, &script).with_context(|| format!("{program} failed {workload}"))
    };
    // Untimed. It also brings each executable into the page cache.
    for program in programs {
        for workload in short {
            attempt(program, workload, workload.proof())?;
        }
    }
    let mut columns = programs.iter().map(Column::new).collect::<Result<Vec<_>>>()?;
    let (mut floors, steps) = (Floors::default(), options.steps.into());
    for number in 1..=options.runs.get() {
        eprintln!("bench: run {number} of {}", options.runs);
        floors.syncs.push(floor::syncs(steps)?);
        for &workload in &workloads {
            // The programs take turns, so that a change in the machine's load reaches both.
            for (program, column) in
                programs.iter().zip(&mut columns).filter(|it| it.0.speaks(workload.api()))
            {
                let (sample, request) = attempt(program, workload, workload.script(steps))?;
                column.add(workload, sample);
                if let (Workload::Long(api), Program::Toolyard(_)) = (workload, program) {
                    floors.ready_bytes.push((api, floor::ready_bytes(workload, &request, steps)?));
                }
            }
        }
    }
    let crowd = crowd::measure(&programs[0], options.threads.get()).context("Toolyard failed in `serve`")?;
    report::print(options, &columns, &floors, &crowd)
}

/// The given `toolyard`, or else a new `dist` build.
fn find_or_build(program: Option<&Path>) -> Result<PathBuf> {
    match program {
        Some(path) => path.canonicalize().with_context(|| format!("cannot find {}", path.display())),
        None => build(),
    }
}

fn build() -> Result<PathBuf> {
    let output = crate::cargo(crate::workspace_root())
        .args(["build", "--profile", "dist", "--package", "toolyard-cli"])
        .args(["--message-format", "json-render-diagnostics"])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "`cargo build` ended with {}", output.status);
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let built = messages.find_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from));
    built.context("cargo built no program")
}
