//! The moments at which a thread's hooks have their say, and what of that goes on record.

use std::collections::BTreeMap;
use std::convert::Infallible;

use serde::{Deserialize, Serialize};
use toolyard_base::lock;
use toolyard_extension_api::{
    CancellationToken, Diagnostic, Message, ResponseItem, StartCause, StopReason, TurnContext, json,
};
use toolyard_thread::{FinalAnswer, Record, ThreadState, digest};

use super::run::Run;
use crate::error::TurnError;
use crate::live::Live;
use crate::log::Reach;

const KEY: &str = "agent.start_context";
const VERSION: u32 = 1;
const SENT_BACK: &str =
    "A hook of the user's does not take that as the end of the turn. Go on, and deal with this:";

/// A digest of each hook's last message at a start, by the hook's place.
#[derive(Default, Serialize, Deserialize)]
struct LastSaid {
    version: u32,
    hooks: BTreeMap<String, String>,
}

impl Live {
    pub(crate) fn has_hooks(&self) -> bool {
        !self.planner.thread_hooks().is_empty()
    }

    /// Whether its input is a user's, and has hooks to pass.
    pub(crate) fn vets_input(&self) -> bool {
        self.has_hooks() && self.read(|state| state.lineage().is_none())
    }

    /// Has the hooks hear of a new context before its first request.
    pub(super) fn start_context(&self, cause: StartCause) {
        if self.has_hooks() {
            let due = &mut lock(&self.session).hooked.due;
            due.retain(|earlier| *earlier != cause);
            due.push(cause);
        }
    }

    /// Tells the hooks of the starts that are due. One that is cut short stays so.
    pub(super) async fn run_start_hooks(&self, turn: &TurnContext, cancel: &CancellationToken) {
        while self.has_hooks() && !cancel.is_cancelled() {
            let cause = {
                let hooked = &mut lock(&self.session).hooked;
                if !std::mem::replace(&mut hooked.has_started, true) {
                    let is_new = self.read(|state| state.summary("").turns == 0);
                    hooked.due.insert(0, if is_new { StartCause::New } else { StartCause::Resumed });
                }
                let Some(&cause) = hooked.due.first() else { return };
                cause
            };
            let step = self.step(turn).0;
            let context = cancel.run_until_cancelled(self.planner.thread_hooks().started(&step, cause)).await;
            if let Some(context) = context {
                let hooked = &mut lock(&self.session).hooked;
                hooked.due.retain(|due| *due != cause);
                hooked.context.extend(context);
            }
        }
    }

    /// Puts what hooks said at a start in the history, if it is news.
    pub(super) fn add_start_context(&self) {
        let context = std::mem::take(&mut lock(&self.session).hooked.context);
        for (place, text) in context {
            let Ok(()) = self.commit_if(|state| {
                let said = state.saved(KEY).and_then(|said| LastSaid::deserialize(said).ok());
                let mut said = said.filter(|said| said.version == VERSION).unwrap_or_default();
                let (now, item) = (digest([text.as_bytes()]), ResponseItem::developer(&text));
                let is_same = said.hooks.insert(place.to_string(), now.clone()) == Some(now);
                if is_same && state.history().items().any(|known| *known == item) {
                    return Ok::<_, Infallible>(Vec::new());
                }
                let value = json!(LastSaid { version: VERSION, ..said });
                Ok(vec![Record::Context { text }, Record::State { key: KEY.into(), value }])
            });
        }
    }

    /// The records that follow this input, if the hooks let it in.
    pub(super) async fn vet(
        &self,
        turn: &TurnContext,
        cancel: &CancellationToken,
        input: &Message,
    ) -> Result<Vec<Record>, TurnError> {
        if !self.vets_input() {
            return Ok(Vec::new());
        }
        let step = self.step(turn).0;
        // The hooks first, so that a cancel loses no input which they let in at once.
        let context = tokio::select! {
            biased;
            context = self.planner.thread_hooks().prompt(&step, input) => context,
            () = cancel.cancelled() => return Err(TurnError::Cancelled),
        };
        Ok(context.map_err(TurnError::Blocked)?.into_iter().map(|text| Record::Context { text }).collect())
    }

    /// Vets steered input as it comes, until there is none and `is_over` has fired. A cancel leaves it to the next turn.
    pub(super) async fn vet_steered(
        &self,
        turn: &TurnContext,
        cancel: &CancellationToken,
        is_over: &CancellationToken,
    ) {
        loop {
            let (id, message) = tokio::select! {
                biased;
                input = self.ledger.until(|| lock(&self.session).hooked.steered.first().cloned()) => input,
                () = is_over.cancelled() => return,
            };
            match self.vet(turn, cancel, &message).await {
                Ok(context) => self.commit_all([Record::Posted { message, id }].into_iter().chain(context)),
                Err(TurnError::Cancelled) => {
                    let held = "input that its hooks had yet to see is left for a later turn, if the thread stays open";
                    return turn.emit(Diagnostic::warning(held));
                }
                Err(blocked) => turn.emit(Diagnostic::warning(blocked.to_string())),
            }
            // Only now, so that the turn cannot end in between.
            lock(&self.session).hooked.steered.remove(0);
            self.ledger.wake();
            _ = self.ledger.write(Reach::Store).await;
        }
    }

    pub(crate) async fn run_end_hooks(&self) {
        let has_started = std::mem::take(&mut lock(&self.session).hooked.has_started);
        if has_started && self.read(|state| state.lineage().is_none()) {
            self.planner.thread_hooks().ended(&self.step(&self.context.turn()).0).await;
        }
    }
}

impl Run<'_> {
    /// Shows the hooks the answer. An objection is input like any other, so it obeys the limits and outlives a crash.
    pub(super) async fn run_stop_hooks(&mut self, answer: &FinalAnswer) -> Result<(), TurnError> {
        let thread = self.thread;
        let id = |count: u32| format!("stop_hook:{}:{count}", self.turn.id());
        let sent_back = thread
            .read(|state| (0..u32::MAX).find(|count| !state.has_input(&id(*count))))
            .unwrap_or(u32::MAX);
        let step = thread.step(self.turn).0;
        let hearing = thread.planner.thread_hooks().stopping(&step, &answer.text, sent_back);
        let objection = tokio::select! {
            biased;
            objection = hearing => objection,
            () = self.cancel.cancelled() => return Err(TurnError::Cancelled),
        };
        self.heard_at = Some(thread.read(ThreadState::steps));
        // What a provider's filter has stopped is not tried again.
        if let Some(reason) = objection.filter(|_| answer.stop != StopReason::ContentFilter) {
            let message = format!("<stop_hook>\n{SENT_BACK}\n{reason}\n</stop_hook>").into();
            thread.commit(Record::Posted { message, id: Some(id(sent_back)) });
        }
        Ok(())
    }
}
