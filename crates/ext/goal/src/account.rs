//! The goal of one open thread, and the bill of its running step.
//!
//! A response's calls start before its usage is known. The bill is therefore settled between steps, so that what a
//! goal tool reports never depends on which of the two came first. What is saved includes the bill so far.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use toolyard_base::lock;
use toolyard_extension_api::{Clock, SavedState, SystemClock, ThreadContext, ToolError, json};

use crate::Goal;
use crate::database::Database;
use crate::saved::{GOAL, SavedGoal, SavedUsage, Stage, USAGE, Usage, VERSION, seconds};

/// A goal shows whole seconds, so less waits for the next save.
const MILLIS_WORTH_SAVING: u64 = 1000;

pub(crate) struct Account {
    thread_id: String,
    clock: Arc<dyn Clock>,
    /// A host with its own loop may lend none.
    log: Option<Arc<dyn SavedState>>,
    /// Gets a copy with each save that is not a step's, so that no step waits for a file that all threads share.
    database: Option<Database>,
    is_copy_due: AtomicBool,
    state: Mutex<State>,
    /// The serial and usage that the log has. Held during a save, so that none overtakes another.
    saved: tokio::sync::Mutex<Option<SavedUsage>>,
}

struct State {
    goal: Option<SavedGoal>,
    bill: Option<Bill>,
}

struct Bill {
    since: SystemTime,
    tokens: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Write {
    Now,
    WithTheNext,
}

impl Account {
    /// Unless it `is_logged`, the goal is saved at the first chance.
    pub(crate) fn new(
        thread: &ThreadContext,
        goal: Option<SavedGoal>,
        is_logged: bool,
        database: Option<Database>,
    ) -> Self {
        let saved = goal.as_ref().map(|goal| SavedUsage { serial: goal.serial, usage: goal.usage });
        Self {
            thread_id: thread.id().into(),
            clock: thread.capabilities().get::<dyn Clock>().unwrap_or_else(|| Arc::new(SystemClock)),
            log: thread.capabilities().get::<dyn SavedState>(),
            database,
            is_copy_due: AtomicBool::new(false),
            state: Mutex::new(State { goal, bill: None }),
            saved: saved.filter(|_| is_logged).into(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(crate) fn goal(&self) -> Option<Goal> {
        self.state().goal.as_ref().map(|goal| goal.shown(&self.thread_id))
    }

    /// `None` if the last goal is still open.
    pub(crate) fn create(&self, objective: &str, token_budget: Option<u64>) -> Option<Goal> {
        let (now, mut state) = (seconds(self.clock.now()), self.state());
        if state.goal.as_ref().is_some_and(SavedGoal::is_open) {
            return None;
        }
        let goal = SavedGoal {
            version: VERSION,
            serial: state.goal.as_ref().map_or(0, |last| last.serial.wrapping_add(1)),
            objective: objective.into(),
            stage: Stage::Active,
            token_budget,
            created_at: now,
            usage: Usage { updated_at: now, ..Usage::default() },
        };
        // This step began under the last goal, if under any.
        state.bill = None;
        Some(state.goal.insert(goal).shown(&self.thread_id))
    }

    /// `None` if there is no goal.
    pub(crate) fn end(&self, stage: Stage) -> Option<Goal> {
        let (now, mut state) = (seconds(self.clock.now()), self.state());
        let goal = state.goal.as_mut()?;
        (goal.serial, goal.stage, goal.usage.updated_at) = (goal.serial.wrapping_add(1), stage, now);
        Some(goal.shown(&self.thread_id))
    }

    pub(crate) fn add_tokens(&self, tokens: u64) {
        if let Some(bill) = &mut self.state().bill {
            bill.tokens = bill.tokens.saturating_add(tokens);
        }
    }

    /// Charges the step that has ended, and bills another if one `follows`. Gives the goal if that spent its budget.
    pub(crate) fn settle(&self, follows: bool) -> Option<Goal> {
        let (now, mut state) = (self.clock.now(), self.state());
        let State { goal: Some(goal), bill } = &mut *state else { return None };
        let next = (follows && goal.is_open()).then_some(Bill { since: now, tokens: 0 });
        let was_spent = goal.is_spent();
        goal.usage = std::mem::replace(bill, next)?.added_to(goal.usage, now);
        (goal.is_spent() && !was_spent).then(|| goal.shown(&self.thread_id))
    }

    /// Saves what the log lacks, if anything.
    pub(crate) async fn save(&self, write: Write) -> Result<(), ToolError> {
        let mut saved = self.saved.lock().await;
        let goal = {
            let (now, state) = (self.clock.now(), self.state());
            let Some(goal) = &state.goal else { return Ok(()) };
            let usage = state.bill.as_ref().map_or(goal.usage, |bill| bill.added_to(goal.usage, now));
            SavedGoal { usage, ..goal.clone() }
        };
        let (usage, latest) = (goal.usage, SavedUsage { serial: goal.serial, usage: goal.usage });
        let is_alike = |old: Usage| {
            old.tokens == usage.tokens && old.millis.abs_diff(usage.millis) < MILLIS_WORTH_SAVING
        };
        let change = match saved.as_ref().filter(|saved| saved.serial == goal.serial) {
            None => Some((GOAL, json!(goal))),
            Some(old) => (!is_alike(old.usage)).then(|| (USAGE, json!(latest))),
        };
        if let Some((key, value)) = change {
            match (&self.log, write) {
                (Some(log), Write::Now) => log.set(key, value).await?,
                (Some(log), Write::WithTheNext) => log.set_later(key, value).await?,
                (None, _) => {}
            }
            *saved = Some(latest);
            self.is_copy_due.store(true, Ordering::Relaxed);
        }
        if let (Some(database), Write::Now, true) =
            (&self.database, write, self.is_copy_due.load(Ordering::Relaxed))
        {
            database.keep(&self.thread_id, goal).await?;
            self.is_copy_due.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Bill {
    fn added_to(&self, usage: Usage, now: SystemTime) -> Usage {
        let millis = now.duration_since(self.since).unwrap_or_default().as_millis();
        Usage {
            tokens: usage.tokens.saturating_add(self.tokens),
            millis: usage.millis.saturating_add(millis.try_into().unwrap_or(u64::MAX)),
            updated_at: seconds(now),
        }
    }
}
