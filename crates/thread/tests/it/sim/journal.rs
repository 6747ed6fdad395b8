//! A live state, its log, and what the state was after each line.

use toolyard_thread::{
    CHECKPOINT_MARK, Damage, Record, Replayed, ThreadState, checkpoint_line, header_line, record_line,
    replay, summary_line,
};

pub(crate) struct Journal {
    pub(crate) bytes: Vec<u8>,
    pub(super) state: ThreadState,
    /// No crash cuts the log shorter than this.
    pub(super) synced: usize,
    /// The live states, each by the length from which the log holds its record.
    moments: Vec<(usize, ThreadState)>,
}

impl Journal {
    pub(super) fn new() -> Self {
        let state = ThreadState::default();
        Self { bytes: header_line().into(), synced: 0, moments: vec![(0, state.clone())], state }
    }

    pub(super) fn commit(&mut self, record: Record) {
        self.bytes.extend(record_line(&record).unwrap().bytes());
        self.state.apply(record);
        self.moments.push((self.last_line_end(), self.state.clone()));
    }

    pub(super) fn checkpoint(&mut self) {
        self.bytes.extend(checkpoint_line(&self.state).unwrap().bytes());
    }

    pub(super) fn summarize(&mut self) {
        self.bytes.extend(summary_line(&self.state.summary("thread")).unwrap().bytes());
    }

    pub(super) fn sync(&mut self) {
        self.synced = self.bytes.len();
    }

    /// A record is whole without its line end.
    pub(super) fn last_line_end(&self) -> usize {
        self.bytes.len() - 1
    }

    /// The live state when the last record within these bytes had been applied.
    pub(crate) fn live_at(&self, len: usize) -> &ThreadState {
        &self.moments.iter().rfind(|(end, _)| *end <= len).unwrap().1
    }

    /// Loses all from `len` on, and goes on as a new owner would.
    pub(super) fn crash(&mut self, len: usize) -> Result<ThreadState, Damage> {
        self.bytes.truncate(len);
        self.moments.retain(|(end, _)| *end <= len);
        let Replayed { state, torn_at, repair, .. } = load(&self.bytes)?;
        self.bytes.truncate(torn_at.unwrap_or(len));
        self.bytes.extend(repair.bytes());
        self.state = state.clone();
        self.sync();
        Ok(state)
    }
}

/// Replays from the last checkpoint, or from the start if that one is torn.
pub(crate) fn load(log: &[u8]) -> Result<Replayed, Damage> {
    let start = String::from_utf8_lossy(log).rfind(&format!("\n{CHECKPOINT_MARK}")).map_or(0, |at| at + 1);
    let Ok(mut replayed) = replay(&log[start..]) else { return replay(log) };
    replayed.torn_at = replayed.torn_at.map(|at| start + at);
    Ok(replayed)
}
