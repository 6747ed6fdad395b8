//! Enforces CPU limits from outside, since QuickJS cannot be interrupted inside most builtins.
//!
//! It is a thread rather than a task so that it keeps real time whatever the runtime's clock does.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::control::{Control, lock};

const TICK: Duration = Duration::from_millis(20);
/// A thread that outlives its cell by this long is stuck.
const GRACE: Duration = Duration::from_millis(500);
/// Stuck scripts of one conversation.
const MAX_STUCK_OF_OWNER: usize = 8;
/// A last defence of the process, which no one conversation can reach by itself.
const MAX_STUCK: usize = 32;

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
    let stuck = watched.cells.iter().filter(|cell| cell.ended_at().is_some_and(|at| at.elapsed() > GRACE));
    admit(control.host.owner(), stuck.map(|cell| cell.host.owner()))?;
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

/// `stuck` has the owner of each stuck script.
fn admit<'a>(owner: &str, stuck: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let mut counts = HashMap::<&str, usize>::new();
    stuck.for_each(|owner| *counts.entry(owner).or_default() += 1);
    // Scripts that started together can pass their owner's limit.
    counts.values_mut().for_each(|count| *count = MAX_STUCK_OF_OWNER.min(*count));
    let limit = if counts.get(owner) == Some(&MAX_STUCK_OF_OWNER) {
        format!("this thread's limit of {MAX_STUCK_OF_OWNER}")
    } else if counts.values().sum::<usize>() >= MAX_STUCK {
        format!("the host's limit of {MAX_STUCK}")
    } else {
        return Ok(());
    };
    Err(format!(
        "{limit} stopped scripts that are still inside a long built-in operation has been reached. Try again later."
    ))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Real stuck scripts would each keep a core busy for as long as the tests run.
    #[test]
    fn stuck_scripts_stop_their_own_thread_and_only_many_threads_stop_all() {
        let stuck =
            |owners: &'static [&'static str], each| owners.iter().copied().cycle().take(owners.len() * each);
        assert_eq!(admit("a", stuck(&["a"], 7)), Ok(()));
        assert!(admit("a", stuck(&["a"], 8)).unwrap_err().starts_with("this thread's limit of 8"));
        assert_eq!(admit("b", stuck(&["a"], 100)), Ok(()));
        assert!(
            admit("e", stuck(&["a", "b", "c", "d"], 8)).unwrap_err().starts_with("the host's limit of 32")
        );
    }
}
