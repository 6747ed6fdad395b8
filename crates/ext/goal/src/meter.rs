//! Charges each step, its calls included, to the goal that was open when the step began.
//!
//! A response's calls start before its usage is known. The bill is therefore written between steps, so that what a
//! goal tool reports never depends on which of the two came first.

use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use toolyard_extension_api::{
    Clock, Diagnostic, Observer, StepContext, ThreadContext, TokenUsage, ToolError, TurnContext, TurnOutcome,
    async_trait,
};

use crate::database::Outlasts;
use crate::extension::why_unavailable;
use crate::goal::GoalId;
use crate::store::{self, Charge};
use crate::{Goal, GoalError, Goals};

#[derive(Clone)]
pub(crate) struct Meter(pub(crate) Goals);

/// A turn's own copy of what the meter needs, so that a step without a goal costs no query.
#[derive(Default)]
struct Account {
    open_goal: Option<GoalId>,
    bill: Option<Bill>,
    /// The goal and tokens of bills whose write has failed or was cancelled.
    unwritten: Option<(GoalId, u64)>,
}

struct Bill {
    goal: GoalId,
    since: SystemTime,
    tokens: u64,
}

impl Meter {
    /// Writes the bill of the step that has ended, and opens one for the next.
    pub(crate) async fn settle(&self, turn: &TurnContext) -> Result<(), GoalError> {
        let now = now(turn.thread());
        let unwritten = with_account(turn, |account| {
            let next = account.open_goal.map(|goal| Bill { goal, since: now, tokens: 0 });
            if let Some(Bill { goal, since, tokens }) = std::mem::replace(&mut account.bill, next) {
                let time = now.duration_since(since).unwrap_or_default();
                self.0.database.owe(goal, Charge { tokens, time, at: now });
                let earlier = account.unwritten.filter(|(id, _)| *id == goal).map_or(0, |(_, tokens)| tokens);
                account.unwritten = Some((goal, earlier.saturating_add(tokens)));
            }
            account.unwritten
        });
        let Some((goal, tokens)) = unwritten else { return Ok(()) };
        let charged = self.0.database.write(Outlasts::Process, move |db| store::by_id(db, goal)).await?;
        with_account(turn, |account| account.unwritten = None);
        if let Some(goal) = charged
            && let Some(budget) = goal.token_budget
            && (goal.tokens_used.saturating_sub(tokens) + 1..=goal.tokens_used).contains(&budget)
        {
            let used = goal.tokens_used;
            turn.emit(Diagnostic::warning(format!(
                "the goal has spent its budget: {used} of {budget} tokens"
            )));
        }
        Ok(())
    }
}

#[async_trait]
impl Observer for Meter {
    async fn turn_started(&self, step: &StepContext) -> Result<(), ToolError> {
        if why_unavailable(step).is_none() {
            follow(step.turn(), self.0.get(step.thread().id()).await?.as_ref());
        }
        Ok(())
    }

    async fn tokens_used(&self, step: &StepContext, usage: TokenUsage) -> Result<(), ToolError> {
        // Cached input is free, or every step would pay for the whole conversation again.
        let tokens =
            usage.input_tokens.saturating_sub(usage.cached_input_tokens).saturating_add(usage.output_tokens);
        with_account(step.turn(), |account| {
            if let Some(bill) = &mut account.bill {
                bill.tokens = bill.tokens.saturating_add(tokens);
            }
        });
        Ok(())
    }

    async fn turn_finished(&self, turn: &TurnContext, _: TurnOutcome) -> Result<(), ToolError> {
        Ok(self.settle(turn).await?)
    }

    fn name(&self) -> &str {
        "Goals"
    }
}

/// Takes note of the thread's goal, for the steps after this one.
pub(crate) fn follow(turn: &TurnContext, goal: Option<&Goal>) {
    with_account(turn, |account| account.open_goal = goal.filter(|goal| goal.is_open()).map(|goal| goal.id));
}

pub(crate) fn now(thread: &ThreadContext) -> SystemTime {
    thread.capabilities().get::<dyn Clock>().map_or_else(SystemTime::now, |clock| clock.now())
}

fn with_account<T>(turn: &TurnContext, work: impl FnOnce(&mut Account) -> T) -> T {
    let account = turn.data().get_or_default::<Mutex<Account>>();
    work(&mut account.lock().unwrap_or_else(PoisonError::into_inner))
}
