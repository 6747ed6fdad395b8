use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::maybe_done;
use serde::de::DeserializeOwned;
use tokio_util::sync::DropGuard;
use toolyard_base::lock;
use toolyard_core::{CallReport, ToolRouter};
use toolyard_extension_api::{
    CancellationToken, CollaborationMode, Compacted, Grants, History, JsonSchema, Message, ModelClient,
    OpenQuestion, Resolution, Schema, ThreadContext, ToolName, TurnContext, TurnOutcome,
};
use toolyard_thread::{
    AnswerError, Budget, Record, Restrictions, ThreadState, ThreadSummary, TurnStart, WindowLimits,
};

use crate::compact::{CompactionError, CompactionReason};
use crate::driver::{Work, compact, drive};
use crate::error::{ReplyError, TurnError, outcome_of};
use crate::feed::feed;
use crate::input::TurnInput;
use crate::lent::{Sender, steer};
use crate::live::Live;
use crate::log::{LogError, Reach};
use crate::turn::{Answer, Turn};

/// One conversation. Its turns run one after another, in the order in which they were started. Clones share it.
///
/// Turns are spawned, so use it inside a Tokio runtime that has timers. Between turns it has no task.
#[derive(Clone)]
pub struct Thread {
    pub(crate) live: Arc<Live>,
    /// Closes the thread when the last handle goes.
    pub(crate) open: Arc<DropGuard>,
}

impl Thread {
    /// Its id.
    pub fn id(&self) -> &str {
        self.live.context.id()
    }

    /// What its tools see of it: its data, the session's, and the capabilities.
    pub fn context(&self) -> &ThreadContext {
        &self.live.context
    }

    /// A snapshot of the conversation. A call that is still open has the output that it would get if new input came.
    pub fn history(&self) -> History {
        self.live.read(ThreadState::history)
    }

    /// Its folder, status, usage and so on, as a list shows them.
    pub fn summary(&self) -> ThreadSummary {
        self.live.read(|state| state.summary(self.id()))
    }

    /// The tokens left before the context counts as full. `None` if the model has no known limit.
    pub fn tokens_left(&self) -> Option<u64> {
        self.live.read(|state| state.window().tokens_left())
    }

    /// Runs a turn to its answer. Dropping the future cancels the turn.
    ///
    /// # Replies that are no answer
    ///
    /// | The model | Result |
    /// |---|---|
    /// | Gives an answer that misses the turn's schema | It is told how, and asked again with no calls, `answer_retries` times (2). Then the turn fails with `UnmetSchema` |
    /// | Replies with nothing, or only reasoning | It is asked again, twice in a row at most. Then the turn ends with a warning |
    /// | Stops for a call, and sends none | The same |
    /// | Ends its reply in a call's markup, such as `<tool_call>`, for a planned tool and outside a code fence | The same. The text is never run, since it may be a quotation |
    /// | Repeats a call that fails in the same way | From the third in a row, the output says so. At `max_repeated_failures` (10), the turn fails with `TurnError::RepeatedFailure` |
    /// | Breaks off before any call | Its items are taken back, and the request is sent again |
    pub async fn run(&self, input: impl Into<TurnInput>) -> Result<Answer, TurnError> {
        self.start(input).finish().await
    }

    /// Runs a turn whose answer must be a `T`. One that misses its schema is asked for again.
    ///
    /// An answer that fits the schema and cannot be read as a `T`, such as `90.0` for an integer, counts as a miss
    /// in the process that started the turn.
    pub async fn run_typed<T: DeserializeOwned + JsonSchema>(
        &self,
        input: impl Into<TurnInput>,
    ) -> Result<T, TurnError> {
        self.start(input.into().with_output_type::<T>()).typed().await
    }

    /// Starts a turn, which can be read as a stream of events and cancelled. It refuses any call that waits.
    pub fn start(&self, input: impl Into<TurnInput>) -> Turn {
        self.spawn_turn(Work::Start(input.into()))
    }

    /// Goes on with the last turn, with no new input: after an answer, an error, a cancel or a crash.
    ///
    /// It runs the calls that are known not to have run, and those that are safe to repeat, under the limits that the
    /// thread has now. A turn that has completed gives its answer again.
    ///
    /// Child agents that were at work go on too. If the log of one is in use, the turn fails, and can go on later.
    /// The output of a call of unknown outcome ends with any note that it left with `leave_note`.
    pub fn go_on(&self) -> Turn {
        self.spawn_turn(Work::GoOn)
    }

    /// The schema that the answer of its last turn has to fit.
    pub fn output_schema(&self) -> Option<Schema> {
        self.live.read(|state| state.turn()?.output_schema.clone())
    }

    /// What waits for an answer, in this thread and in its children.
    pub fn questions(&self) -> Vec<OpenQuestion> {
        self.live.read(ThreadState::questions)
    }

    /// Answers the question of this call, for good. If its turn has stopped, it then needs [`Self::go_on`].
    ///
    /// An answer to a question that is unknown, already answered or of another kind is an error that changes
    /// nothing, and so is one that cannot be written.
    pub async fn answer(
        &self,
        call_id: impl Into<String>,
        answer: impl Into<Resolution>,
    ) -> Result<(), ReplyError> {
        self.answer_all([(call_id.into(), answer.into())]).await
    }

    /// Answers several questions, or none if any of the answers is refused.
    pub async fn answer_all(
        &self,
        answers: impl IntoIterator<Item = (String, Resolution)>,
    ) -> Result<(), ReplyError> {
        let answers: Vec<_> = answers.into_iter().collect();
        if self.live.closing.is_cancelled() {
            return Err(LogError::Closed.into());
        }
        let ids: Vec<_> = answers.iter().map(|(call_id, _)| call_id.clone()).collect();
        self.live.commit_if(|state| {
            // Its parent would go on listing the question, and take a second answer.
            if let Some(lineage) = state.lineage().filter(|_| !ids.is_empty()) {
                return Err(AnswerError::OfChild(lineage.parent.clone()));
            }
            let mut seen = HashSet::new();
            let checked = answers.into_iter().map(|(call_id, resolution)| {
                state.check_answer(&call_id, &resolution)?;
                if !seen.insert(call_id.clone()) {
                    return Err(AnswerError::Twice(call_id));
                }
                Ok(Record::Answered { call_id, resolution })
            });
            checked.collect()
        })?;
        let written = self.live.ledger.write(Reach::Disk).await;
        if written.is_err() {
            ids.into_iter().for_each(|call_id| self.live.commit(Record::AnswerWithdrawn { call_id }));
            // Only the sync may have failed.
            _ = self.live.ledger.write(Reach::Store).await;
        }
        Ok(written?)
    }

    /// Gives the running turn more input, which joins its next step. With no turn running, the input comes back.
    ///
    /// It is on record once any [hooks](toolyard_extension_api::ThreadHook::prompt) have let it in. A block is a warning.
    pub fn steer(&self, input: impl Into<Message>) -> Result<(), Message> {
        steer(Arc::clone(&self.live), Sender::Host, None, input.into())
    }

    /// [`Self::steer`], but input whose `id` the thread has had before adds nothing.
    pub fn steer_once(&self, id: impl Into<String>, input: impl Into<Message>) -> Result<(), Message> {
        steer(Arc::clone(&self.live), Sender::Host, Some(id.into()), input.into())
    }

    /// Readies it to be closed, so that another process can [go on](Self::go_on) with its turn. It and its children make
    /// no more requests here, and the turn stops as [`Outcome::Waiting`](crate::Outcome::Waiting) once their calls have
    /// finished. Calls that closing cuts short count as after a crash: of unknown outcome, or repeated if that is safe.
    pub fn pause(&self) {
        lock(&self.live.session).is_pausing = true;
        self.live.wake_family();
    }

    /// The [id of the input](TurnInput::with_id) that started its last turn.
    pub fn input_id(&self) -> Option<String> {
        self.live.read(|state| state.turn()?.input_id.clone())
    }

    /// Whether it has had input with this id.
    pub fn has_input(&self, id: &str) -> bool {
        self.live.read(|state| state.has_input(id))
    }

    /// Cancels its turns and its children's, and returns once their logs are synced and free for any process.
    ///
    /// Open questions, and calls that have not started, stay for whoever resumes it. Through a clone of the handle,
    /// nothing more runs or is written. Its [hooks](toolyard_extension_api::ThreadHook::ended) hear of this, and not of a drop.
    pub async fn close(self) -> Result<(), LogError> {
        self.live.close().await
    }

    /// Uses another model from the next step on.
    pub fn set_model(&self, model: impl ModelClient) {
        self.live.ledger.note(Record::Window(WindowLimits::of(model.model())));
        let setup = &mut lock(&self.live.session).setup;
        setup.set_model(Arc::new(model));
        setup.withhold_hosts_models();
    }

    /// Replaces the [budget](crate::AgentBuilder::budget), from the next time that a turn starts or goes on.
    pub fn set_budget(&self, budget: Budget) {
        lock(&self.live.session).setup.rules.budget = budget;
    }

    /// Replaces the [restrictions](crate::ThreadOptions::restrictions) that it remembers. A change ends its standing
    /// approvals.
    pub fn set_restrictions(&self, restrictions: Restrictions) {
        let mut setting = self.live.read(|state| state.setting().clone());
        if std::mem::replace(&mut setting.restrictions, restrictions) != setting.restrictions {
            self.live.commit(Record::Setting(setting));
            Grants::clear(self.context().data());
        }
    }

    /// Replaces the [situation](crate::AgentBuilder::situation) from the next step on.
    pub fn set_situation(&self, situation: impl Into<Arc<str>>) {
        lock(&self.live.session).setup.situation = Some(situation.into());
    }

    /// Sets a switch from the next step on.
    pub fn set_feature(&self, feature: impl AsRef<str>, enabled: bool) {
        lock(&self.live.session).setup.settings_mut().features.set(feature, enabled);
    }

    /// Whether the model is to act or only to plan.
    pub fn collaboration_mode(&self) -> CollaborationMode {
        lock(&self.live.session).setup.settings.collaboration_mode
    }

    /// Sets whether the model is to act or only to plan, from the next step on. A resumed thread remembers it.
    pub fn set_collaboration_mode(&self, mode: CollaborationMode) {
        lock(&self.live.session).setup.settings_mut().collaboration_mode = mode;
        self.live.record_mode(mode);
    }

    /// The tools that a step would have now, and why. This is no turn, and observers hear of none.
    pub async fn plan(&self) -> ToolRouter {
        let turn = self.live.context.turn();
        self.live.announce(&turn, &self.live.closing).await;
        self.live.planner.inspect(&self.live.step(&turn).0).await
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
        let (tool, input) = (tool.into(), input.to_owned());
        self.between_turns(cancel.child_token(), |thread, turn, cancel| async move {
            thread.announce(&turn, &cancel).await;
            let router = thread.plan(&thread.step(&turn).0, &cancel).await?;
            Ok(router.call(tool, &input, cancel).await?)
        })
        .await
    }

    /// Compacts the conversation now. `None` if there was nothing to compact, or the compactor declined.
    ///
    /// It waits for the running turn, so a tool must not await it on its own thread, and fails while a call is open.
    /// Observers hear of it as a turn of its own. Dropping the future cancels it, and leaves the history as it was.
    pub async fn compact(&self) -> Result<Option<Compacted>, TurnError> {
        self.between_turns(self.live.closing.child_token(), |thread, turn, cancel| async move {
            thread.report_warnings(&turn);
            // A new history would give them up.
            if thread.read(ThreadState::has_open_calls) {
                return Err(match thread.read(ThreadState::questions) {
                    none if none.is_empty() => {
                        CompactionError::other("its turn has calls left to run; go on first").into()
                    }
                    questions => TurnError::Waiting(questions),
                });
            }
            let result = compact(&thread, &turn, &cancel, CompactionReason::Requested, false).await;
            let synced = thread.ledger.write(Reach::Disk).await;
            result.and_then(|compacted| Ok(synced.map(|()| compacted)?))
        })
        .await
    }

    fn spawn_turn(&self, work: Work) -> Turn {
        let (thread, (feed, events)) = (&self.live, feed());
        let turn = {
            let mut session = lock(&thread.session);
            if session.open_turns == 0 {
                let named = |turn: &TurnStart| (turn.id.clone(), turn.input_id.clone());
                (session.early_input, session.newest_turn) =
                    thread.read(|state| (state.inbox().len(), state.turn().map(named)));
            }
            session.open_turns += 1;
            // Going on, or sending the same input again, means the newest turn, which may itself still be queued.
            let input_id = if let Work::Start(input) = &work { Some(input.id.clone()) } else { None };
            let is_meant = |(_, known): &(_, Option<String>)| {
                input_id.as_ref().is_none_or(|id| id.is_some() && id == known)
            };
            let (meant, listening) = (session.newest_turn.clone().filter(is_meant), feed.clone());
            let turn = thread
                .context
                .turn_with(meant.as_ref().map(|(id, _)| &**id), move |event| listening.send(event));
            if let Some(input_id) = input_id {
                session.newest_turn = Some((turn.id().to_owned(), input_id));
            }
            turn
        };
        // Polled once here, so that the turn takes its place in the queue before any task is spawned.
        let mut turn_lock =
            Box::pin(maybe_done(tokio::task::unconstrained(Arc::clone(&thread.turn_lock).lock_owned())));
        turn_lock.as_mut().now_or_never();
        let turn_lock = async move {
            turn_lock.as_mut().await;
            turn_lock.as_mut().take_output()
        };
        let (id, cancel) = (turn.id().to_owned(), thread.closing.child_token());
        let task = tokio::spawn(drive(Arc::clone(thread), turn, cancel.child_token(), feed, turn_lock, work));
        Turn { id, cancel, events, task, _thread: Arc::clone(&self.open) }
    }

    /// Does `work` under the turn lock. It is spawned, so that observers hear of its end even if the caller stops waiting.
    async fn between_turns<T: Send + 'static, Done: Future<Output = Result<T, TurnError>> + Send>(
        &self,
        cancel: CancellationToken,
        work: impl FnOnce(Arc<Live>, TurnContext, CancellationToken) -> Done + Send + 'static,
    ) -> Result<T, TurnError> {
        let (thread, _on_drop) = (Arc::clone(&self.live), cancel.clone().drop_guard());
        let task = async move {
            let turn = thread.context.turn();
            let turn_lock = cancel.run_until_cancelled(thread.turn_lock.lock()).await;
            let result = match turn_lock {
                Some(_) => work(Arc::clone(&thread), turn.clone(), cancel.clone()).await,
                None => Err(TurnError::Cancelled),
            };
            let outcome = if cancel.is_cancelled() { TurnOutcome::Cancelled } else { outcome_of(&result) };
            cancel.cancel();
            thread.planner.finish_turn(&turn, outcome).await;
            result
        };
        let task = tokio::spawn(tracing::Instrument::in_current_span(task));
        task.await.unwrap_or_else(|error| Err(TurnError::Internal(error.to_string())))
    }
}

impl fmt::Debug for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Thread").field("id", &self.id()).finish_non_exhaustive()
    }
}
