use toolyard_extension_api::{
    FunctionCallError, Handler, ToolInvocation, ToolLayer, ToolOutput, async_trait,
};
use toolyard_retry::Retries;

/// Runs a failed call again, if its tool is safe to repeat. The waits count towards the call's time-out.
///
/// By default it repeats the errors that a handler passes on with `?`. What a tool says in its own words, such as that
/// an argument is wrong, would only be said again.
///
/// A failure that speaks of an approval or a blocked call is not repeated by default. A fatal error, a panic, a
/// cancel, a time-out and a refusal before the handler never are, and a refused question is not put again. An MCP
/// tool is not safe to repeat, whatever its server's hints say.
///
/// The waits start at 0.2 s and double up to 8 s, each lengthened at random by up to as much again.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Retry {
    retries: u32,
    test: Option<fn(&str) -> bool>,
}

impl Retry {
    /// Allows so many retries after the first try. The waits start near 0.2 s and double.
    pub fn new(retries: u32) -> Self {
        Self { retries, test: None }
    }

    /// Chooses the failures to repeat by their text, among all errors and unsuccessful outputs but the fatal ones.
    pub fn when(self, test: fn(&str) -> bool) -> Self {
        Self { test: Some(test), ..self }
    }

    fn may_pass(&self, result: &Result<ToolOutput, FunctionCallError>) -> bool {
        match (result, self.test) {
            (Err(FunctionCallError::RespondToModel(text)), Some(test)) => test(text),
            (Err(FunctionCallError::RespondToModel(text)), None) => is_passed_on(text) && !is_refusal(text),
            (Ok(output), Some(test)) => !output.is_success() && test(&output.model_text()),
            _ => false,
        }
    }
}

fn is_passed_on(text: &str) -> bool {
    text.starts_with(&FunctionCallError::failed("").to_string())
}

/// A refusal inside a handler is only text. One that this misses is refused again, with no second question.
fn is_refusal(text: &str) -> bool {
    ["Tool call not run", "Tool call blocked", "approval", "not approved"]
        .iter()
        .any(|sign| text.contains(sign))
}

#[async_trait]
impl ToolLayer for Retry {
    async fn call(&self, call: ToolInvocation, inner: Handler<'_>) -> Result<ToolOutput, FunctionCallError> {
        let mut retries =
            Retries::new(if inner.tool().is_safe_to_repeat() { self.retries } else { 0 }).jitter();
        loop {
            let result = inner.run(call.clone()).await;
            let Some((_, wait)) = retries.next(None).filter(|_| self.may_pass(&result)) else {
                return result;
            };
            call.cancellation().run_until_cancelled(tokio::time::sleep(wait)).await;
            if call.cancellation().is_cancelled() {
                return result;
            }
        }
    }
}
