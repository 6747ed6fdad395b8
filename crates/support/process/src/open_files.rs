use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

static BEFORE: OnceLock<Rlimit> = OnceLock::new();

/// Lets this process open as many files as it may. Children keep the old limit, since `select` fails past 1,024.
pub fn raise_open_file_limit() {
    let before = *BEFORE.get_or_init(|| getrlimit(Resource::Nofile));
    // If it is refused, the old limit still works for most hosts.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: before.maximum, ..before });
}

pub(crate) fn limit_for_children() -> Option<Rlimit> {
    BEFORE.get().copied()
}
