//! The `toolyard` command: a host for trying tools, and for running an agent without writing Rust.
//!
//! It holds arguments and the terminal, and no tool logic or protocol. A command joins it with one module in `commands`.

mod args;
mod commands;
mod failure;
mod files;
mod interrupt;
mod log;
mod options;
#[cfg(unix)]
mod process;
mod saved;
mod stdin;
mod telemetry;
mod terminal;
mod turn;

use std::process::ExitCode;
use std::time::Duration;

use tokio::runtime::Builder;

use crate::args::Cli;
use crate::failure::Failure;

/// How long the exit waits for a tool that is stuck in blocking code.
const SHUTDOWN: Duration = Duration::from_secs(1);
/// How long a cancelled run waits to say so. Standard error may be the very pipe that nobody reads.
const LAST_WORD: Duration = Duration::from_millis(500);

fn main() -> ExitCode {
    // A process that was started to run scripts does only that.
    #[cfg(unix)]
    toolyard::code_mode::Workers::of_this_program();
    match execute(args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            report(&failure);
            failure.status().into()
        }
    }
}

fn execute(cli: Cli) -> Result<(), Failure> {
    #[cfg(unix)]
    toolyard_process::limit_allocator_arenas();
    // One conversation mostly waits, and its steps are quicker if no task has to wake another thread.
    let (command, options) = (cli.command.unwrap_or_default(), cli.options);
    let is_shared = command.has_many_threads();
    let runtime = if is_shared { Builder::new_multi_thread() } else { Builder::new_current_thread() }
        .enable_all()
        .build();
    let runtime =
        runtime.map_err(|error| Failure::Failed(format!("cannot start worker threads: {error}")))?;
    #[cfg(unix)]
    process::prepare(&runtime)
        .map_err(|error| Failure::Failed(format!("cannot set up this process: {error}")))?;
    let export = telemetry::start(log::layer());
    tracing::info!(version = env!("CARGO_PKG_VERSION"), os = std::env::consts::OS, "starting");
    let result = runtime.block_on(command.execute(&options, args::command));
    runtime.shutdown_timeout(SHUTDOWN);
    // Last, since a span that is still open ends with its task.
    let lost = export.and_then(|export| export.finish().err());
    // After a signal, standard error may be a pipe that nobody reads.
    if let Some(lost) = lost.filter(|_| !matches!(result, Err(Failure::Interrupted))) {
        terminal::warning(&lost);
    }
    result
}

fn report(failure: &Failure) {
    match failure {
        Failure::Usage(message) | Failure::Failed(message) => terminal::error(message),
        Failure::Told(_) => {}
        Failure::Interrupted => {
            let (said, done) = std::sync::mpsc::channel();
            _ = std::thread::Builder::new().spawn(move || {
                terminal::note("Cancelled.");
                said.send(())
            });
            _ = done.recv_timeout(LAST_WORD);
        }
    }
}
