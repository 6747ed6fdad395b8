use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use futures::FutureExt;
use futures::future::maybe_done;
use tokio::sync::mpsc;
use toolyard_core::{CallReport, Planner, ToolRouter, pair_calls};
use toolyard_extension_api::{
    CancellationToken, CollaborationMode, ContextBudget, Diagnostic, Event, EventKind, History, HistoryEntry,
    Inbox, Message, ModelClient, SavedState, StepContext, ThreadBuilder, ThreadContext, ToolName,
    TurnContext, TurnOutcome,
};

use crate::agent::Setup;
use crate::budget::Budget;
use crate::inbox::{Letterbox, Waiting};
use crate::log::{Journal, Past, Record, State};
use crate::spawn::{Family, Owner};
use crate::standing::Told;
use crate::{Agent, Answer, Turn, TurnError, TurnInput, lock, run};

/// One conversation. Its turns run one after another, in the order in which they were started. Clones share it.
///
/// Turns are spawned, so use it inside a Tokio runtime that has timers.
#[derive(Clone)]
pub struct Thread(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) planner: Planner,
    pub(crate) budget: Arc<Budget>,
    pub(crate) setup: Mutex<Setup>,
    pub(crate) history: Mutex<History>,
    pub(crate) inbox: Mutex<Waiting>,
    pub(crate) journal: Option<Arc<Journal>>,
    /// What resuming found wrong, until a turn can tell the host.
    pub(crate) log_warnings: Mutex<Vec<Diagnostic>>,
    pub(crate) state: Arc<State>,
    pub(crate) told: Told,
    pub(crate) context: ThreadContext,
    pub(crate) floor: Arc<tokio::sync::Mutex<()>>,
    readers: Arc<Readers>,
    reported: Mutex<HashSet<Diagnostic>>,
    /// Last, so that the log is free by the time this says that the thread has ended.
    pub(crate) family: Family,
}

/// Those who read a turn as a stream, by the turn's id.
type Readers = Mutex<Vec<(String, mpsc::UnboundedSender<Event>)>>;

impl Thread {
    /// `resumed` is the log that `past` came from.
    pub(crate) fn new(
        agent: Agent,
        context: ThreadBuilder,
        past: Past,
        resumed: Option<Journal>,
        parent: Weak<Shared>,
    ) -> Self {
        Self(Arc::new_cyclic(|this| {
            let family = Family::new(context.fork(), parent);
            let inbox = Arc::new(Letterbox(this.clone()));
            let context = context.data(Owner(this.clone())).capability::<dyn Inbox>(inbox);
            Shared::new(agent, context, past, resumed, family)
        }))
    }

    /// Its id.
    pub fn id(&self) -> &str {
        self.0.context.id()
    }

    /// What its tools see of it: its data, the session's, and the capabilities.
    pub fn context(&self) -> &ThreadContext {
        &self.0.context
    }

    /// A snapshot of the conversation.
    pub fn history(&self) -> History {
        lock(&self.0.history).clone()
    }

    /// The tokens left before the context counts as full. `None` if the model has no known limit.
    pub fn tokens_left(&self) -> Option<u64> {
        self.0.budget.tokens_left_now()
    }

    /// Runs a turn to its answer. Dropping the future cancels the turn.
    pub async fn run(&self, input: impl Into<TurnInput>) -> Result<Answer, TurnError> {
        self.start(input).finish().await
    }

    /// Starts a turn, which can be read as a stream of events and cancelled.
    pub fn start(&self, input: impl Into<TurnInput>) -> Turn {
        self.start_under(input.into(), CancellationToken::new())
    }

    pub(crate) fn start_under(&self, input: TurnInput, cancel: CancellationToken) -> Turn {
        let context = self.0.context.turn();
        let (sender, events) = mpsc::unbounded_channel();
        lock(&self.0.readers).push((context.id().to_owned(), sender));
        lock(&self.0.inbox).open_turns += 1;
        // Polled once here, so that the turn takes its place in the queue before any task is spawned.
        let mut floor =
            Box::pin(maybe_done(tokio::task::unconstrained(Arc::clone(&self.0.floor).lock_owned())));
        floor.as_mut().now_or_never();
        let floor = async move {
            floor.as_mut().await;
            floor.as_mut().take_output()
        };
        let task =
            tokio::spawn(run::turn(Arc::clone(&self.0), context.clone(), cancel.child_token(), floor, input));
        Turn { context, cancel, events, task }
    }

    /// Gives the running turn more input, which joins its next step. With no turn running, the input comes back.
    pub fn steer(&self, input: impl Into<Message>) -> Result<(), Message> {
        let (input, mut inbox) = (input.into(), lock(&self.0.inbox));
        if inbox.open_turns == 0 {
            return Err(input);
        }
        inbox.messages.push(input);
        Ok(())
    }

    /// Uses another model from the next step on.
    pub fn set_model(&self, model: impl ModelClient) {
        self.0.budget.set_model(model.model());
        lock(&self.0.setup).set_model(Arc::new(model));
    }

    /// Replaces the [situation](crate::AgentBuilder::situation) from the next step on.
    pub fn set_situation(&self, situation: impl Into<Arc<str>>) {
        lock(&self.0.setup).situation = Some(situation.into());
    }

    /// Sets a switch from the next step on.
    pub fn set_feature(&self, feature: impl AsRef<str>, enabled: bool) {
        lock(&self.0.setup).settings_mut().features.set(feature, enabled);
    }

    /// Sets whether the model is to act or only to plan, from the next step on.
    pub fn set_collaboration_mode(&self, mode: CollaborationMode) {
        lock(&self.0.setup).settings_mut().collaboration_mode = mode;
    }

    /// The tools that a step would have now, and why. This is no turn, and observers hear of none.
    pub async fn plan(&self) -> ToolRouter {
        self.0.planner.inspect(&self.0.step(&self.0.context.turn()).0).await
    }

    /// Runs one call through the whole pipeline, in a turn of its own with no model. The call is not recorded.
    /// Like any turn, it waits for those that were started before it, so a tool must not await it on its own thread.
    ///
    /// `input` is the text that a model would send: JSON for a function or a search, raw text for a freeform tool.
    /// Dropping the future cancels the call.
    pub async fn call(
        &self,
        tool: impl Into<ToolName>,
        input: &str,
        cancel: CancellationToken,
    ) -> Result<CallReport, TurnError> {
        let (thread, tool, input) = (Arc::clone(&self.0), tool.into(), input.to_owned());
        let cancel = cancel.child_token();
        let _on_drop = cancel.clone().drop_guard();
        // Spawned, so that observers hear of the turn's end even if the caller stops waiting.
        let task = tokio::spawn(async move {
            let turn = thread.context.turn();
            let floor = cancel.run_until_cancelled(thread.floor.lock()).await;
            let result = async {
                floor.as_ref().ok_or(TurnError::Cancelled)?;
                let router = thread.plan(&thread.step(&turn).0, &cancel).await?;
                Ok(router.call(tool, &input, cancel.clone()).await?)
            }
            .await;
            let outcome =
                if cancel.is_cancelled() { TurnOutcome::Cancelled } else { run::outcome_of(&result) };
            cancel.cancel();
            thread.planner.finish_turn(&turn, outcome).await;
            result
        });
        task.await.unwrap_or_else(|error| Err(TurnError::Internal(error.to_string())))
    }
}

impl Shared {
    fn new(
        agent: Agent,
        context: ThreadBuilder,
        past: Past,
        resumed: Option<Journal>,
        family: Family,
    ) -> Self {
        let Past { mut history, tokens, state, memory_polluted, warnings, lineage, posted } = past;
        pair_calls(&mut history);
        let budget = Arc::new(Budget::new(&agent.setup.settings.model));
        let counted = tokens.map_or(0, |(tokens, counted)| {
            budget.restore(tokens);
            counted
        });
        history.items().skip(counted).for_each(|item| budget.add(item));
        let state = Arc::new(State::new(state));
        let context = context.capability::<dyn SavedState>(state.clone());
        let readers = Arc::<Readers>::default();
        let listening = Arc::clone(&readers);
        let context = context.capability::<dyn ContextBudget>(budget.clone()).on_event(move |event| {
            lock(&listening).retain(|(turn, reader)| {
                *turn != *event.turn_id
                    || reader.send(event.clone()).is_ok() && !matches!(event.kind, EventKind::TurnFinished(_))
            });
        });
        let context = context.build();
        if memory_polluted {
            context.mark_memory_polluted();
        }
        let journal = resumed.or_else(|| {
            let journal = Journal::create(agent.setup.store.clone()?, context.id());
            if let Some(lineage) = lineage {
                journal.push(&Record::Child(lineage));
            }
            if memory_polluted {
                journal.note_pollution();
            }
            if !history.is_empty() {
                journal.push(&Record::History { entries: history.clone() });
            }
            Some(journal)
        });
        Self {
            journal: journal.map(Arc::new).inspect(|journal| state.log_to(journal)),
            log_warnings: Mutex::new(warnings),
            state,
            told: Told::default(),
            planner: agent.planner,
            budget,
            setup: Mutex::new(agent.setup),
            history: Mutex::new(history),
            inbox: Mutex::new(Waiting { earlier: posted, ..Waiting::default() }),
            context,
            floor: Arc::default(),
            readers,
            reported: Mutex::default(),
            family,
        }
    }

    /// A child follows its parent's switches and mode, so that what the host takes from one it takes from both.
    pub(crate) fn current_setup(&self) -> Setup {
        let inherited = self.family.parent().map(|parent| parent.current_setup().settings);
        let mut setup = lock(&self.setup);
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

    /// Captures a step, with the setup that it is to keep.
    pub(crate) fn step(&self, turn: &TurnContext) -> (StepContext, Setup) {
        let setup = self.current_setup();
        self.context.add_secrets(setup.model.secrets());
        (turn.step(Arc::clone(&setup.settings), lock(&self.history).clone()), setup)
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
        let mut reported = lock(&self.reported);
        if !reported.contains(diagnostic) {
            reported.insert(diagnostic.clone());
            drop(reported);
            turn.emit(diagnostic.clone());
        }
    }

    pub(crate) fn record(&self, entry: impl Into<HistoryEntry>) {
        let entry = entry.into();
        self.log(&Record::Entry(Cow::Borrowed(&entry)));
        self.remember(entry);
    }

    /// Tells the model of its situation, if that is news.
    pub(crate) fn state_situation(&self) {
        let situation = lock(&self.setup).situation.clone();
        let note = self.told.situation(&lock(&self.history), situation.as_deref());
        note.into_iter().for_each(|note| self.record(note));
    }

    /// Adds an entry that the log already has.
    pub(crate) fn remember(&self, entry: HistoryEntry) {
        self.budget.add(&entry.item);
        lock(&self.history).push(entry);
    }

    /// Starts a new window that holds `history`.
    pub(crate) fn replace_history(&self, history: History) {
        self.log(&Record::History { entries: history.clone() });
        self.budget.restart(&history);
        self.told.forget();
        *lock(&self.history) = history;
    }
}

impl fmt::Debug for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Thread").field("id", &self.id()).finish_non_exhaustive()
    }
}
