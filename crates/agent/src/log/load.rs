//! From a store to a thread's state.

use std::sync::Arc;

use toolyard_extension_api::{CancellationToken, Diagnostic};
use toolyard_thread::{CHECKPOINT_MARK, Damage, Growth, Replayed, ThreadState, replay};

use super::journal::Journal;
use super::lease::wait_if_closing;
use super::store::{LogError, Tail, ThreadStore};
use crate::sync::unblock;

/// A log of less is read sooner than another thread could be woken for it.
const SMALL_BYTES: usize = 64 << 10;

/// A thread that this process has taken over.
pub(crate) struct Loaded {
    pub(crate) state: ThreadState,
    pub(crate) journal: Journal,
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) growth: Growth,
}

/// `closing` fires once nobody can use the thread any more.
pub(crate) async fn load(
    store: &Arc<dyn ThreadStore>,
    id: &str,
    closing: &CancellationToken,
) -> Result<Loaded, LogError> {
    let location = store.location(id);
    wait_if_closing(&location).await;
    let (mut log, tail) = store.open_from(id, CHECKPOINT_MARK).await?;
    let mut start = tail.start;
    let mut replayed = parse(tail.bytes).await?;
    // The checkpoint may be torn, and damage is named by its line in the whole log.
    if replayed.is_err() && start > 0 {
        drop(log);
        let whole;
        (log, whole) = store.open(id).await?;
        start = 0;
        replayed = parse(whole).await?;
    }
    let Replayed { state, warnings, torn_at, repair, growth, .. } =
        replayed.map_err(|damage| damaged(&location, damage))?;
    let counted = if start > 0 { ", counted from its last checkpoint," } else { "" };
    let warning = |(line, what)| {
        Diagnostic::warning(format!("line {line} of the thread log `{location}`{counted} {what}"))
    };
    let warnings = warnings.into_iter().map(warning).collect();
    let cut = torn_at.map(|at| start + at as u64);
    let journal = Journal::of(Arc::clone(store), id, closing.clone(), Some(log), cut, repair);
    Ok(Loaded { state, journal, warnings, growth })
}

/// The state of a thread that anyone, or nobody, owns.
pub(crate) async fn read_state(store: &dyn ThreadStore, id: &str) -> Result<ThreadState, LogError> {
    let Tail { start, bytes } = store.read(id, Some(CHECKPOINT_MARK)).await?;
    let mut replayed = parse(bytes).await?;
    if replayed.is_err() && start > 0 {
        replayed = parse(store.read(id, None).await?.bytes).await?;
    }
    replayed.map(|replayed| replayed.state).map_err(|damage| damaged(&store.location(id), damage))
}

async fn parse(bytes: Vec<u8>) -> Result<Result<Replayed, Damage>, LogError> {
    if bytes.len() < SMALL_BYTES {
        return Ok(replay(&bytes));
    }
    unblock(move || replay(&bytes)).await.ok_or_else(LogError::shut_down)
}

pub(crate) fn damaged(location: &str, damage: Damage) -> LogError {
    let location = location.to_owned();
    match damage {
        Damage::Line(line, reason) => LogError::Damaged { location, line, reason },
        Damage::NewerVersion(version) => LogError::NewerVersion { location, version },
    }
}
