//! One state of a tool, which remembers what has been made from it.
//!
//! Policies and surfaces run for each plan, and mostly do to a shared tool what they did before. They then get the
//! same version as before, so that plans hold the same pointers and nothing is allocated.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use toolyard_base::lock;

use super::OmittedTool;
use super::facts::{Edit, Facts};

/// How many different edits of one version, or reasons to omit it, are remembered.
const KEPT: usize = 8;
/// Bounds the chain of versions that a tool keeps alive, and so the recursion that drops it.
const MAX_DEPTH: u8 = 32;

pub(super) struct Version {
    pub(super) facts: Facts,
    /// How many edits lead here.
    depth: u8,
    made: Mutex<Made>,
}

/// Nothing in it holds an earlier version, so there is no cycle.
#[derive(Default)]
pub(super) struct Made {
    edits: Vec<(Edit<'static>, Arc<Version>)>,
    omitted: Vec<OmittedTool>,
    /// The blocks that start with this version. It only keeps them for those who make blocks.
    pub(super) blocks: Vec<Weak<dyn Any + Send + Sync>>,
}

impl Version {
    pub(super) fn first(facts: Facts) -> Arc<Self> {
        Arc::new(Self { facts, depth: 0, made: Mutex::default() })
    }

    pub(super) fn made(&self) -> MutexGuard<'_, Made> {
        lock(&self.made)
    }

    pub(super) fn edited(&self, edit: Edit<'_>) -> Arc<Self> {
        let edits = &mut self.made().edits;
        if let Some((_, version)) = recall(edits, |(known, _)| *known == edit) {
            return Arc::clone(version);
        }
        let mut facts = self.facts.clone();
        facts.apply(&edit);
        let version = Arc::new(Self { facts, depth: self.depth.saturating_add(1), made: Mutex::default() });
        if self.depth < MAX_DEPTH {
            remember(edits, (edit.into_owned(), Arc::clone(&version)));
        }
        version
    }

    pub(super) fn omitted(&self, reason: &str) -> OmittedTool {
        let omitted = &mut self.made().omitted;
        if let Some(tool) = recall(omitted, |known| known.reason() == reason) {
            return tool.clone();
        }
        let tool = OmittedTool::new(self.facts.name.clone(), Arc::clone(&self.facts.source), reason.into());
        remember(omitted, tool.clone());
        tool
    }
}

/// Finds an entry, and makes it the newest.
fn recall<T>(entries: &mut [T], is_wanted: impl Fn(&T) -> bool) -> Option<&T> {
    let place = entries.iter().rposition(is_wanted)?;
    entries[place..].rotate_left(1);
    entries.last()
}

fn remember<T>(entries: &mut Vec<T>, entry: T) {
    if entries.len() == KEPT {
        entries.remove(0);
    }
    entries.reserve_exact(1);
    entries.push(entry);
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.facts == other.facts
    }
}

// With `Eq`, comparing two `Arc`s of one version does not look inside.
impl Eq for Version {}
