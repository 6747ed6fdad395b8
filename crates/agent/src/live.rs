//! A thread that is open in this process: its ledger, and what the process knows of it besides.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_core::{Planner, ToolRouter};
use toolyard_extension_api::{
    CancellationToken, CollaborationMode, Diagnostic, StepContext, ThreadBuilder, ThreadContext, TurnContext,
};
use toolyard_thread::{Overrun, Record, Spend, ThreadState};

use crate::error::TurnError;
use crate::hooked::Hooked;
use crate::ledger::Ledger;
use crate::log::LogError;
use crate::setup::Setup;

pub(crate) struct Live {
    pub(crate) planner: Planner,
    pub(crate) context: ThreadContext,
    /// What the host gave this thread, and nothing that it gained since, such as approvals. Children start from it.
    pub(crate) template: ThreadBuilder,
    pub(crate) parent: Weak<Live>,
    /// Held by the turn, call or compaction that runs. The others queue for it in order.
    pub(crate) turn_lock: Arc<tokio::sync::Mutex<()>>,
    /// Fires when its last handle is dropped, when it is closed, or when its parent's fires.
    pub(crate) closing: CancellationToken,
    /// Lock this before the ledger, if both.
    pub(crate) session: Mutex<Session>,
    pub(crate) ledger: Ledger,
}

/// What a restart may forget.
pub(crate) struct Session {
    pub(crate) setup: Setup,
    /// The turns that will still look in the inbox.
    pub(crate) open_turns: usize,
    /// How many messages of the inbox came before the next turn's own input.
    pub(crate) early_input: usize,
    /// The id of the turn that was started last, with that of its input.
    pub(crate) newest_turn: Option<(String, Option<String>)>,
    /// Since when the turn has run without that being on record.
    pub(crate) running_since: Option<Instant>,
    /// Whether it is being handed to another process, and so makes no more requests.
    pub(crate) is_pausing: bool,
    pub(crate) announcement: Announcement,
    pub(crate) hooked: Hooked,
    /// What resuming found wrong, until a turn can tell the host.
    pub(crate) warnings: Vec<Diagnostic>,
    reported: HashSet<Diagnostic>,
    pub(crate) children: HashMap<String, KnownChild>,
}

/// Whether observers have heard of the thread's start in this process.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Announcement {
    Due,
    UnderWay,
    Made,
}

/// A child, as its parent knows it. It keeps none of it alive.
pub(crate) struct KnownChild {
    pub(crate) live: Weak<Live>,
    /// Lives as long as someone has the child's handle.
    pub(crate) handle: Weak<()>,
    /// How many pieces of work it has that its parent must not be put aside over.
    pub(crate) holds: usize,
    /// The limit at which its turn has paused, until there is room again.
    pub(crate) overrun: Option<Overrun>,
}

impl Session {
    pub(crate) fn new(setup: Setup, warnings: Vec<Diagnostic>) -> Self {
        let (reported, children) = Default::default();
        Self {
            setup,
            open_turns: 0,
            early_input: 0,
            newest_turn: None,
            running_since: None,
            is_pausing: false,
            announcement: Announcement::Due,
            hooked: Hooked::default(),
            warnings,
            reported,
            children,
        }
    }
}

impl Live {
    pub(crate) fn read<T>(&self, read: impl FnOnce(&ThreadState) -> T) -> T {
        self.ledger.read(read)
    }

    pub(crate) fn commit(&self, record: Record) {
        self.commit_all([record]);
    }

    /// Commits these with nothing in between.
    pub(crate) fn commit_all(&self, records: impl IntoIterator<Item = Record>) {
        let Ok(()) = self.commit_if(|_| Ok::<_, Infallible>(records.into_iter().collect()));
    }

    /// Commits what `decide` gives, while the state that it saw holds. Its ancestors' turns are charged too.
    pub(crate) fn commit_if<E>(
        &self,
        decide: impl FnOnce(&ThreadState) -> Result<Vec<Record>, E>,
    ) -> Result<(), E> {
        let mut spend = self.ledger.commit(|state| {
            let mut records = decide(state)?;
            for record in &mut records {
                if let Record::Answered { resolution, .. } = record {
                    self.context.secrets().mask_resolution(resolution);
                }
            }
            // Tools mark the context. The mark must be on record no later than what it is about.
            if self.context.has_outside_content() && !state.has_outside_content() && !records.is_empty() {
                records.insert(0, Record::OutsideContent);
            }
            Ok(records)
        })?;
        // A parent's own clock runs meanwhile.
        spend.millis = 0;
        if let Some(parent) = self.parent.upgrade().filter(|_| spend != Spend::default()) {
            parent.commit(Record::Spent(spend));
        }
        Ok(())
    }

    /// Puts the turn's running time so far on record.
    pub(crate) fn record_time(&self) {
        let mut spend = Spend::default();
        if let Some(since) = &mut lock(&self.session).running_since {
            spend.millis = since.elapsed().as_millis() as u64;
            *since += std::time::Duration::from_millis(spend.millis);
        }
        if spend.millis > 0 {
            self.commit(Record::Spent(spend));
        }
    }

    /// The limit that a turn for which this thread works has reached, by what is on record.
    pub(crate) fn ancestors_overrun(&self) -> Option<Overrun> {
        let parent = self.parent.upgrade()?;
        parent.read(ThreadState::overrun).or_else(|| parent.ancestors_overrun())
    }

    /// Fails if a turn for which this thread works has no room for another request.
    pub(crate) fn check_ancestors_budgets(&self) -> Result<(), TurnError> {
        self.ancestors()
            .filter(|thread| thread.read(ThreadState::limits_time))
            .for_each(|thread| thread.record_time());
        self.ancestors_overrun().map_or(Ok(()), |overrun| Err(TurnError::Budget(overrun)))
    }

    /// The limit on calls that an ancestor's turn has reached. A call that `is_counted` has been charged already.
    pub(crate) fn ancestors_refuse_call(&self, is_counted: bool) -> Option<Overrun> {
        let parent = self.parent.upgrade()?;
        parent
            .read(|state| state.refuses_call(is_counted))
            .or_else(|| parent.ancestors_refuse_call(is_counted))
    }

    /// Whether each child that has work only waits, for an answer or for a larger budget.
    pub(crate) fn are_children_at_rest(&self) -> bool {
        let session = lock(&self.session);
        let mut working =
            session.children.iter().filter(|(_, child)| child.holds > 0 && child.overrun.is_none());
        self.read(|state| {
            let waits = |id: &str| {
                state
                    .waiting_children()
                    .any(|(child, asked)| child == id && asked.iter().all(|asked| asked.resolution.is_none()))
            };
            working.all(|(id, _)| waits(id))
        })
    }

    /// The limit at which a child has paused, if it still holds.
    pub(crate) fn childs_overrun(&self) -> Option<Overrun> {
        let is_paused = lock(&self.session).children.values().any(|child| child.overrun.is_some());
        is_paused.then(|| self.read(ThreadState::overrun).or_else(|| self.ancestors_overrun()))?
    }

    /// Records that a child has no more work and no more questions.
    pub(crate) fn release_child(&self, id: &str) {
        _ = self.commit_if(|state| {
            let waits = state.waiting_children().any(|(child, _)| child == id);
            let works = state.working_children().any(|child| child == id);
            let records = [
                waits.then(|| Record::ChildWaits { thread: id.to_owned(), questions: Vec::new() }),
                works.then(|| Record::ChildWorks { thread: id.to_owned(), works: false }),
            ];
            Ok::<_, Infallible>(records.into_iter().flatten().collect())
        });
    }

    /// Whether it, or a thread that it works for, is being handed to another process.
    pub(crate) fn is_pausing(&self) -> bool {
        let is_own = lock(&self.session).is_pausing;
        is_own || self.parent.upgrade().is_some_and(|parent| parent.is_pausing())
    }

    /// Whether a descendant is in a step that can finish without an answer.
    pub(crate) fn has_calls_running_below(&self) -> bool {
        let is_busy =
            |state: &ThreadState| state.is_responding() || state.is_mid_step() && state.has_open_calls();
        self.living_children().iter().any(|child| child.read(is_busy) || child.has_calls_running_below())
    }

    pub(crate) fn wake_family(&self) {
        self.ledger.wake();
        self.living_children().iter().for_each(|child| child.wake_family());
    }

    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Arc<Self>> {
        std::iter::successors(self.parent.upgrade(), |thread| thread.parent.upgrade())
    }

    pub(crate) fn living_children(&self) -> Vec<Arc<Self>> {
        lock(&self.session).children.values().filter_map(|child| child.live.upgrade()).collect()
    }

    /// A child follows its parent's switches and mode, so that what the host takes from one it takes from both.
    pub(crate) fn setup(&self) -> Setup {
        let inherited = self.parent.upgrade().map(|parent| parent.setup().settings);
        let setup = &mut lock(&self.session).setup;
        if let Some(parent) = inherited
            && (parent.features != setup.settings.features
                || parent.collaboration_mode != setup.settings.collaboration_mode)
        {
            let own = setup.settings_mut();
            own.features.clone_from(&parent.features);
            own.collaboration_mode = parent.collaboration_mode;
        }
        setup.clone()
    }

    /// Has the log remember the mode, for whoever resumes the thread.
    pub(crate) fn record_mode(&self, mode: CollaborationMode) {
        let Ok(()) = self.commit_if(|state| {
            let changed = (state.setting().collaboration_mode != mode).then(|| {
                let mut setting = state.setting().clone();
                setting.collaboration_mode = mode;
                Record::Setting(setting)
            });
            Ok::<_, Infallible>(Vec::from_iter(changed))
        });
    }

    /// Captures a step, with the setup that it is to keep.
    pub(crate) fn step(&self, turn: &TurnContext) -> (StepContext, Setup) {
        let mut setup = self.setup();
        self.context.add_secrets(setup.model.secrets());
        let (history, must_wait) =
            self.read(|state| (state.settled_history().clone(), state.needs_waiting()));
        if must_wait {
            setup.settings_mut().waits_for_answers = true;
        }
        (turn.step(Arc::clone(&setup.settings), history), setup)
    }

    /// Tells the observers of the thread, once in this process.
    pub(crate) async fn announce(&self, turn: &TurnContext, cancel: &CancellationToken) {
        if lock(&self.session).announcement == Announcement::Made {
            return;
        }
        lock(&self.session).announcement = Announcement::UnderWay;
        let is_made = cancel.run_until_cancelled(self.planner.announce_thread(turn)).await.is_some();
        lock(&self.session).announcement = if is_made { Announcement::Made } else { Announcement::Due };
    }

    pub(crate) async fn plan(
        &self,
        step: &StepContext,
        cancel: &CancellationToken,
    ) -> Result<ToolRouter, TurnError> {
        let router = cancel.run_until_cancelled(self.planner.plan(step)).await.ok_or(TurnError::Cancelled)?;
        if let Some(error) = router.error() {
            return Err(TurnError::Plan(error.clone()));
        }
        router.diagnostics().for_each(|diagnostic| self.report(step.turn(), diagnostic));
        Ok(router)
    }

    /// Emits a diagnostic, unless the thread's host has had it before.
    pub(crate) fn report(&self, turn: &TurnContext, diagnostic: &Diagnostic) {
        let is_news = lock(&self.session).reported.insert(diagnostic.clone());
        if is_news {
            turn.emit(diagnostic.clone());
        }
    }

    /// Tells the host, once, what resuming found wrong.
    pub(crate) fn report_warnings(&self, turn: &TurnContext) {
        let warnings = std::mem::take(&mut lock(&self.session).warnings);
        warnings.into_iter().for_each(|warning| turn.emit(warning));
    }

    /// Cancels what runs here and below, waits for that to end, and lets go of the logs.
    pub(crate) fn close(&self) -> BoxFuture<'_, Result<(), LogError>> {
        self.closing.cancel();
        async {
            let _turn_lock = self.turn_lock.lock().await;
            let mut result = Ok(());
            for child in self.living_children() {
                result = result.and(child.close().await);
            }
            result = self.ledger.close().await.and(result);
            self.run_end_hooks().await;
            result
        }
        .boxed()
    }
}
