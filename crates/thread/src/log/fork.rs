use std::collections::VecDeque;

use toolyard_protocol::TurnOutcome;

use super::replay::{Damage, replay_with};
use crate::record::Record;

/// The start of a thread, for a copy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fork {
    /// The records of the copy.
    pub records: Vec<Record>,
    /// How many turns they hold: fewer than were wanted, if the thread has finished no more.
    pub turns: usize,
}

/// The first `turns` finished turns of the whole `log` of the thread `from`.
///
/// A turn is finished once it has completed or been cancelled, or a later one has started.
pub fn fork(from: &str, log: &[u8], turns: usize) -> Result<Fork, Damage> {
    let (mut records, mut started) = (Vec::new(), 0);
    // How many records and turns the copy has so far, and whether the last of those turns has stayed finished.
    let (mut kept, mut finished, mut is_between_turns) = (0, 0, true);
    let original = replay_with(log, |_, record| {
        if matches!(record, Record::TurnStarted(_)) {
            if started <= turns && !is_between_turns {
                (kept, finished) = (records.len(), started);
            }
            started += 1;
        }
        if started > turns {
            return;
        }
        records.push(record.clone());
        is_between_turns = match record {
            Record::TurnEnded { outcome, .. } => {
                matches!(outcome, TurnOutcome::Completed | TurnOutcome::Cancelled)
            }
            Record::Forked { .. } => true,
            Record::TurnStarted(_) | Record::TurnResumed { .. } | Record::Requested { .. } => false,
            _ => is_between_turns,
        };
        // Input and notes between two turns belong to the later one.
        if is_between_turns && !matches!(record, Record::Taken { .. } | Record::Entry { .. }) {
            (kept, finished) = (records.len(), started);
        }
    })?;
    records.truncate(kept);
    free_unread_ids(&mut records);
    records.retain(|record| !matches!(record, Record::Child(_) | Record::Granted { .. }));
    // The present restrictions, which may be stricter than those of its first turns.
    records.extend([
        Record::Forked { from: from.to_owned() },
        Record::Setting(original.state.setting().clone()),
    ]);
    Ok(Fork { records, turns: finished })
}

/// Input that still waits stays with the original, so the copy must not take it for a repeat.
fn free_unread_ids(records: &mut [Record]) {
    let mut unread = VecDeque::new();
    for record in records {
        match record {
            Record::Posted { id, .. } => unread.push_back(id),
            Record::Taken { index, .. } => _ = unread.remove(*index),
            Record::Forked { .. } => unread.clear(),
            _ => {}
        }
    }
    unread.into_iter().for_each(|id| *id = None);
}
