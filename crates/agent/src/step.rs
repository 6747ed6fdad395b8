//! One plan, and as many requests as it takes to get a whole response.

use toolyard_extension_api::{
    CancellationToken, Diagnostic, ModelError, ModelErrorKind, Retrying, Schema, TokenUsage, ToolChoice,
    TurnContext,
};

use crate::control::Control;
use crate::mend::mend;
use crate::response::{Exchange, Failure, Response};
use crate::retry::Retries;
use crate::thread::Shared;
use crate::{TurnError, lock};

pub(crate) struct Step<'a> {
    pub(crate) thread: &'a Shared,
    pub(crate) turn: &'a TurnContext,
    pub(crate) cancel: &'a CancellationToken,
    /// How many steps of the turn came before.
    pub(crate) number: u32,
    pub(crate) output_schema: Option<&'a Schema>,
    /// Whether only the answer is wanted, whatever the host would choose.
    pub(crate) answer_only: bool,
}

impl Step<'_> {
    /// Adds what its responses cost to `usage`.
    pub(crate) async fn run(&self, usage: &mut TokenUsage) -> Result<Response, TurnError> {
        let Self { thread, turn, cancel, .. } = *self;
        let (step, setup) = thread.step(turn);
        let router = thread.plan(&step, cancel).await?;
        let (tools, update) = thread.told.tools(step.history(), router.plan(), &*thread.state).await;
        update.into_iter().for_each(|note| thread.record(note));
        let mut control = Control::new(self.number);
        setup.controllers.iter().for_each(|controller| controller(router.step(), &mut control));
        if self.answer_only {
            control.tool_choice = ToolChoice::None;
        }

        let mut retries = Retries::new(&setup.settings.provider);
        let mut missed_schema = false;
        loop {
            let mut prompt = router.prompt(lock(&thread.history).clone());
            prompt.tools = tools.clone();
            prompt.instructions.clone_from(&setup.instructions);
            prompt.output_schema = self.output_schema.cloned();
            prompt.tool_choice = control.tool_choice.clone();
            prompt.extra_body = control.extra_body.clone();
            let exchange = Exchange::new(thread, &router, cancel, &control.tool_choice);
            let (error, opened) = match exchange.run(&*setup.model, prompt, usage).await {
                Ok(response) => return Ok(response),
                Err(Failure::Final(TurnError::Model(error))) => (error, false),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Broken(error)) => (error, true),
            };
            if self.mended(&error) {
                continue;
            }
            if error.kind() == ModelErrorKind::UnmetSchema && !std::mem::replace(&mut missed_schema, true) {
                turn.emit(Retrying::new(1_u32, 0_u64, error.to_string()));
                continue;
            }
            // A client has done its own retrying of a response that never opened.
            let Some((attempt, delay)) = opened.then(|| retries.after(&error)).flatten() else {
                return Err(error.into());
            };
            turn.emit(Retrying::new(attempt, delay.as_millis() as u64, error.to_string()));
            cancel.run_until_cancelled(tokio::time::sleep(delay)).await.ok_or(TurnError::Cancelled)?;
        }
    }

    /// The new history is recorded, so a resumed thread does not meet the same refusal.
    fn mended(&self, error: &ModelError) -> bool {
        let history = lock(&self.thread.history).clone();
        let Some((history, what)) = mend(&history, error) else { return false };
        self.thread.replace_history(history);
        self.turn.emit(Diagnostic::warning(format!("{what}, and the request is sent again: {error}")));
        true
    }
}
