//! Takes a patch from its text to the files, and reports the result.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::time::Instant;
use toolyard_extension_api::{
    Environment, EnvironmentError, Environments, FunctionCallError, PatchEngine, ToolInvocation, ToolOutput,
    TurnDiff, async_trait, json, preview,
};

use crate::diff::Ledger;
use crate::parser::parse_pieces;
use crate::staging::{Outcome, Staging, resolve};
use crate::syntax::Document;

/// Locked for the whole of a patch, so that those from parallel shell calls see each other's results.
#[derive(Default)]
struct TurnPatches(Arc<Mutex<Ledger>>);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Engine {
    pub(crate) max_file_bytes: u64,
}

#[async_trait]
impl PatchEngine for Engine {
    async fn apply(
        &self,
        call: &ToolInvocation,
        environment: Arc<dyn Environment>,
        cwd: &Path,
        patch: &str,
    ) -> Result<ToolOutput, FunctionCallError> {
        let document = parse(patch)?;
        let id = environment.info().id;
        if let Some(named) = document.environment.as_ref().filter(|named| **named != id) {
            return Err(rejected(&format!(
                "it names the environment `{}`, but was sent to `{id}`. Name the same one in both places.",
                preview(named)
            )));
        }
        self.run(call, &*environment, cwd, document, patch.len()).await
    }
}

impl Engine {
    /// Applies a patch in the environment that it names, or else in the default one.
    pub(crate) async fn route(
        self,
        call: &ToolInvocation,
        patch: &str,
    ) -> Result<ToolOutput, FunctionCallError> {
        let document = parse(patch)?;
        let environment = Environments::for_call(call, document.environment.as_deref())?;
        self.run(call, &*environment, environment.cwd(), document, patch.len()).await
    }

    async fn run(
        self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        cwd: &Path,
        Document { operations, .. }: Document,
        patch_bytes: usize,
    ) -> Result<ToolOutput, FunctionCallError> {
        let started = Instant::now();
        let verify = async {
            let ledger = Arc::clone(&call.turn().data().get_or_default::<TurnPatches>().0);
            // The holder may be waiting for a person.
            let ledger = call.untimed(ledger.lock_owned()).await;
            let staging = Staging::load(environment, cwd, &operations, self.max_file_bytes).await;
            let staging = staging.map_err(unverified)?;
            let secrets = call.thread().secrets();
            let outcome =
                tokio::task::spawn_blocking(move || staging.play(operations, patch_bytes, &secrets)).await;
            Ok((ledger, outcome.map_err(FunctionCallError::failed)?.map_err(unverified)?))
        };
        let verified = call.cancellation().run_until_cancelled(verify).await;
        let (mut ledger, Outcome { changes, summary, transitions }) =
            verified.unwrap_or_else(|| Err(rejected("the call was cancelled before any write")))?;

        match environment.commit(call, changes).await {
            Ok(()) => {}
            Err(EnvironmentError::Refused(reason)) => return Err(rejected(&reason)),
            Err(error) => return Err(FunctionCallError::respond(format!("{}{error}", header(1, started)))),
        }
        let text = format!("Success. Updated the following files:\n{summary}");
        let output = ToolOutput::text(&text).with_hook_view(text.into()).with_header(header(0, started));

        let id = environment.info().id;
        let is_default = call.step().settings().environments.first().is_none_or(|first| first.id == id);
        let prefix = if is_default { String::new() } else { format!("{id}/") };
        ledger.record(prefix, resolve(environment.cwd(), ""), transitions);
        // The lock comes back, so that diffs are sent in the order of their patches.
        if let Ok((diff, _ledger)) = tokio::task::spawn_blocking(move || (ledger.render(), ledger)).await {
            call.emit(TurnDiff::new(diff));
        }
        Ok(output.with_value(json!({})))
    }
}

fn parse(patch: &str) -> Result<Document, FunctionCallError> {
    let document = parse_pieces([patch]).map_err(|error| unverified(error.to_string()))?;
    if document.operations.is_empty() { Err(rejected("empty patch")) } else { Ok(document) }
}

fn header(exit_code: u8, started: Instant) -> String {
    let seconds = (started.elapsed().as_secs_f64() * 10.0).round() / 10.0;
    format!("Exit code: {exit_code}\nWall time: {seconds} seconds\nOutput:\n")
}

fn unverified(reason: String) -> FunctionCallError {
    FunctionCallError::respond(format!("apply_patch verification failed: {reason}"))
}

fn rejected(reason: &str) -> FunctionCallError {
    FunctionCallError::respond(format!("patch rejected: {}", reason.trim_start_matches("write rejected: ")))
}
