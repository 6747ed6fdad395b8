//! Tries each default limit of the `toolyard` executable from both sides, under a memory cap.

mod calls;
#[cfg(target_os = "linux")]
mod crowd;
mod files;
mod loopback;
mod messages;
mod plans;
mod scripts;
mod trial;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use trial::{Side, Trial};

const MIB: usize = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Try only the limits whose names hold this text.
    filter: Option<String>,
    /// Try this `toolyard`, in place of a new release build.
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
}

/// Runs one side of a limit, and says what was tried and what came of it.
type Attempt = fn(&mut Trial) -> Result<String>;

/// Each limit's name, and the cap in MiB on the program's heap and stacks.
const LIMITS: &[(&str, usize, Attempt)] = &[
    ("Arguments, 16 MiB", 512, calls::arguments),
    ("Patch, 16 MiB", 512, calls::patch),
    ("SSE event, 32 MiB", 512, messages::event),
    ("MCP message on stdio, 32 MiB", 512, messages::mcp_stdio),
    ("MCP message on HTTP, 32 MiB", 512, messages::mcp_http),
    ("JSON-RPC line, 32 MiB", 512, messages::rpc_line),
    ("JSON values in arguments, 2,000,000", 256, calls::values),
    ("JSON nesting, 128 levels", 128, calls::nesting),
    ("Schema, 1 MiB", 256, plans::schema),
    ("Tools in a plan, 100,000", 2048, plans::tools),
    ("Calls in flight, 64", 128, calls::in_flight),
    ("Live processes, 64", 256, calls::processes),
    ("Steps in a turn, 1,000", 128, calls::steps),
    ("Script memory, 256 MiB", 512, scripts::memory),
    ("Script CPU time, 30 s", 128, scripts::cpu_time),
    ("Script calls, 10,000", 256, scripts::nested_calls),
    ("Fetched page, 10 MiB", 512, files::page),
    ("Image file, 50 MiB", 512, files::image),
    // Its cap is on address space, above what it has at rest.
    #[cfg(target_os = "linux")]
    ("JSON values beside 256 threads of `serve`", 1024, crowd::serve),
];

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this task reads memory from /proc, so it needs Linux");
    let filter = options.filter.as_deref().unwrap_or_default();
    let chosen = LIMITS.iter().filter(|(name, ..)| name.to_lowercase().contains(&filter.to_lowercase()));
    let chosen: Vec<_> = chosen.collect();
    ensure!(!chosen.is_empty(), "no limit's name holds {filter:?}");
    let program = crate::bench::find_or_build(options.program.as_deref())?;

    println!("| Limit | Side | Outcome | Time | Peak memory | Cap |\n|---|---|---|---|---|---|");
    let mut misses = 0;
    for &(name, cap_mib, attempt) in chosen {
        for (side, label) in [(Side::Within, "within"), (Side::Over, "over")] {
            let mut trial = Trial::new(&program, side, cap_mib)?;
            let outcome = attempt(&mut trial).unwrap_or_else(|error| {
                eprintln!("{name}, {label}: {error:#}");
                misses += 1;
                "MISSED".into()
            });
            let (seconds, peak_mib) = (trial.time.as_secs_f64(), trial.peak_kib.div_ceil(1024));
            println!("| {name} | {label} | {outcome} | {seconds:.2} s | {peak_mib} MiB | {cap_mib} MiB |");
        }
    }
    ensure!(misses == 0, "{misses} of the trials missed");
    Ok(())
}
