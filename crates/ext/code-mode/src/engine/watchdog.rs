//! Enforces CPU limits from outside, since QuickJS cannot be interrupted inside most builtins.
//!
//! It is a thread rather than a task so that it keeps real time whatever the runtime's clock does.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::control::{Control, lock};

const TICK: Duration = Duration::from_millis(20);
/// A thread that outlives its cell by this long is stuck.
const GRACE: Duration = Duration::from_millis(500);
const MAX_STUCK_THREADS: usize = 8;

struct Watched {
    /// Every cell of the process whose thread is alive.
    cells: Vec<Arc<Control>>,
    patrolling: bool,
}

static WATCHED: Mutex<Watched> = Mutex::new(Watched { cells: Vec::new(), patrolling: false });

/// Held by a cell's thread until it exits.
pub(super) struct Watch(Arc<Control>);

pub(super) fn watch(control: &Arc<Control>) -> Result<Watch, String> {
    let mut watched = lock(&WATCHED);
    let ended = watched.cells.iter().filter_map(|cell| cell.ended_at());
    if ended.filter(|at| at.elapsed() > GRACE).count() >= MAX_STUCK_THREADS {
        return Err(format!(
            "the limit of {MAX_STUCK_THREADS} stopped scripts that are still inside a long built-in \
             operation has been reached. Try again later."
        ));
    }
    if !watched.patrolling {
        std::thread::Builder::new()
            .name("toolyard-watchdog".to_owned())
            .spawn(patrol)
            .map_err(|error| format!("could not start a thread to watch the script: {error}"))?;
        watched.patrolling = true;
    }
    watched.cells.push(Arc::clone(control));
    Ok(Watch(Arc::clone(control)))
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&WATCHED).cells.retain(|cell| !Arc::ptr_eq(cell, &self.0));
    }
}

fn patrol() {
    loop {
        std::thread::sleep(TICK);
        let cells = {
            let mut watched = lock(&WATCHED);
            if watched.cells.is_empty() {
                watched.patrolling = false;
                return;
            }
            watched.cells.clone()
        };
        for cell in cells {
            // One host's panic must not leave the other cells unwatched.
            let _ = catch_unwind(AssertUnwindSafe(|| cell.enforce_cpu_limit()));
        }
    }
}
