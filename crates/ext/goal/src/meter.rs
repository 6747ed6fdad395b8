//! Charges each step, its calls included, to the goal that was open when the step began.

use std::sync::Arc;

use toolyard_extension_api::{
    Diagnostic, Feature, Observer, StepContext, TokenUsage, ToolError, TurnContext, TurnOutcome, async_trait,
};

use crate::Goal;
use crate::account::{Account, Write};
use crate::accounts::Accounts;

/// Offers the goal tools. On by default. Turn it off for a thread that should have no goals.
pub const GOALS: Feature = Feature::on("goals");

pub(crate) struct Meter(pub(crate) Arc<Accounts>);

/// Marks a turn that has started. Any other is only a look at the plan, maybe while a step runs.
struct Metered;

#[async_trait]
impl Observer for Meter {
    async fn turn_started(&self, step: &StepContext) -> Result<(), ToolError> {
        step.turn().data().insert(Metered);
        if why_unavailable(step).is_none() {
            self.0.of(step.thread()).await?;
        }
        Ok(())
    }

    async fn tokens_used(&self, step: &StepContext, usage: TokenUsage) -> Result<(), ToolError> {
        let Some(account) = account_of(step.turn()) else { return Ok(()) };
        // Cached input is free, or every step would pay for the whole conversation again.
        let uncached = usage.input_tokens.saturating_sub(usage.cached_input_tokens);
        account.add_tokens(uncached.saturating_add(usage.output_tokens));
        account.save(Write::WithTheNext).await
    }

    /// The turn's last write is over. It has usually taken all that is worth saving.
    async fn turn_finished(&self, turn: &TurnContext, _: TurnOutcome) -> Result<(), ToolError> {
        let Some(account) = account_of(turn) else { return Ok(()) };
        warn_if_spent(turn, account.settle(false));
        account.save(Write::Now).await
    }

    fn name(&self) -> &str {
        "Goals"
    }
}

/// Settles the last step's bill, and opens this one's.
pub(crate) async fn begin_step(step: &StepContext) {
    let Some(account) = account_of(step.turn()) else { return };
    warn_if_spent(step.turn(), account.settle(why_unavailable(step).is_none()));
    save_or_warn(step.turn(), &account, Write::WithTheNext).await;
}

/// The goal holds all the same, and the next save tries again.
pub(crate) async fn save_or_warn(turn: &TurnContext, account: &Account, write: Write) {
    if let Err(error) = account.save(write).await {
        turn.emit(Diagnostic::warning(format!("the goal is not saved yet: {error}")));
    }
}

fn account_of(turn: &TurnContext) -> Option<Arc<Account>> {
    turn.data().get::<Metered>().and_then(|_| turn.thread().data().get())
}

fn warn_if_spent(turn: &TurnContext, spent: Option<Goal>) {
    if let Some(Goal { tokens_used, token_budget: Some(budget), .. }) = spent {
        turn.emit(Diagnostic::warning(format!(
            "the goal has spent its budget: {tokens_used} of {budget} tokens"
        )));
    }
}

pub(crate) fn why_unavailable(step: &StepContext) -> Option<&'static str> {
    if !step.enabled(GOALS) {
        Some("the feature `goals` is off")
    } else if step.settings().role.depth() > 0 {
        Some("a sub-agent works on its parent's task, and has no goal of its own")
    } else {
        None
    }
}
