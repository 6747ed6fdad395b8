use crate::record::Record;

/// A log with less than this behind it is read quickly enough without a checkpoint.
const WORTH_SKIPPING: usize = 256 << 10;

/// Says when a log is worth a checkpoint, by the bytes since its last one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Growth {
    /// What a resume needs.
    live: usize,
    /// What later records have outdated, or soon will.
    dead: usize,
}

impl Growth {
    /// That of a log which ends with a checkpoint of this size.
    pub fn after_checkpoint(bytes: usize) -> Self {
        Self { live: bytes, dead: 0 }
    }

    /// Counts a record whose line has this size.
    pub fn add(&mut self, record: &Record, bytes: usize) {
        match record {
            Record::History { .. } => self.dead += std::mem::replace(&mut self.live, bytes),
            Record::State { .. } | Record::NestedStarted { .. } | Record::Spent(_) => self.dead += bytes,
            _ => self.live += bytes,
        }
    }

    /// Only when a checkpoint spares a reader more than its own size, so checkpoints at most double a log.
    pub fn wants_checkpoint(&self) -> bool {
        self.dead > self.live.max(WORTH_SKIPPING)
    }
}
