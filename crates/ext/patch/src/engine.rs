//! Takes a patch from its text to the files, and reports the result.

use std::path::Path;
use std::sync::Arc;

use tokio::time::Instant;
use toolyard_extension_api::{
    Assessment, Effect, Environment, EnvironmentError, Environments, FunctionCallError, PatchEngine,
    PatchWatcher, ToolInvocation, ToolOutput, async_trait, json, preview,
};

use crate::parser::{self, Padded};
use crate::staging::{Content, Outcome, Staging};
use crate::syntax::Document;
use crate::turn::TurnPatches;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Engine {
    pub(crate) max_file_bytes: u64,
}

#[async_trait]
impl PatchEngine for Engine {
    async fn assess(
        &self,
        call: &ToolInvocation,
        environment: Arc<dyn Environment>,
        cwd: &Path,
        patch: &str,
    ) -> Result<Assessment, FunctionCallError> {
        self.dry_run(call, &*environment, cwd, parse_for(&*environment, patch)?, patch).await
    }

    async fn apply(
        &self,
        call: &ToolInvocation,
        environment: Arc<dyn Environment>,
        cwd: &Path,
        patch: &str,
    ) -> Result<ToolOutput, FunctionCallError> {
        self.run(call, &*environment, cwd, parse_for(&*environment, patch)?, patch).await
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
        let environment = Environments::reach(call, document.environment.as_deref()).await?;
        self.run(call, &*environment, environment.cwd(), document, patch).await
    }

    /// What [`Self::route`] would change.
    pub(crate) async fn assess_route(
        self,
        call: &ToolInvocation,
        patch: &str,
    ) -> Result<Assessment, FunctionCallError> {
        let document = parse(patch)?;
        let environment = Environments::reach(call, document.environment.as_deref()).await?;
        self.dry_run(call, &*environment, environment.cwd(), document, patch).await
    }

    async fn dry_run(
        self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        cwd: &Path,
        document: Document,
        patch: &str,
    ) -> Result<Assessment, FunctionCallError> {
        let changes = self.work_out(call, environment, cwd, document, patch).await?.changes;
        let assessment = Assessment::new().does(Effect::FileChanges(changes), environment.info().id);
        Ok(assessment.with_rewording(|_, reason| rejected(reason).to_string()))
    }

    async fn work_out(
        self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        cwd: &Path,
        Document { mut operations, .. }: Document,
        patch: &str,
    ) -> Result<Outcome, FunctionCallError> {
        let mut staging = Staging::load(environment, cwd, &operations, self.max_file_bytes).await;
        if operations.iter().any(|operation| operation.in_doubt)
            && !staging.as_ref().is_ok_and(|staging| staging.settles_doubts(&operations))
        {
            operations = parse_as(patch, Padded::Context)?.operations;
            staging = Staging::load(environment, cwd, &operations, self.max_file_bytes).await;
        }
        let (staging, patch_bytes) = (staging.map_err(unverified)?, patch.len());
        let secrets = call.thread().secrets();
        let outcome =
            tokio::task::spawn_blocking(move || staging.play(operations, patch_bytes, &secrets)).await;
        outcome.map_err(FunctionCallError::failed)?.map_err(unverified)
    }

    async fn run(
        self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        cwd: &Path,
        document: Document,
        patch: &str,
    ) -> Result<ToolOutput, FunctionCallError> {
        let started = Instant::now();
        let verify = async {
            // The holder may be waiting for a person.
            let patches = call.untimed(TurnPatches::lock(call.turn())).await;
            Ok((patches, self.work_out(call, environment, cwd, document, patch).await?))
        };
        let verified = call.cancellation().run_until_cancelled(verify).await;
        let (patches, Outcome { changes, summary, transitions }) =
            verified.unwrap_or_else(|| Err(rejected("the call was cancelled before any write")))?;
        let written = transitions.iter().filter_map(|(path, file)| match &file.after {
            Content::Bytes(content) => {
                let old = match (&file.origin, &file.before) {
                    (None, _) => None,
                    (Some(origin), Content::Bytes(old)) if origin == path => Some(Arc::clone(old)),
                    _ => Some(Arc::default()),
                };
                Some((path.clone(), old, Arc::clone(content)))
            }
            _ => None,
        });
        let written: Vec<_> = written.collect();

        match patches.commit(call, environment, changes, transitions, patch.len()).await {
            Ok(()) => {}
            Err(EnvironmentError::Refused(reason)) => return Err(rejected(&reason)),
            Err(error) => return Err(FunctionCallError::respond(format!("{}{error}", header(1, started)))),
        }
        if let Some(watcher) = call.capability::<dyn PatchWatcher>() {
            for (path, old, content) in written {
                watcher.patched(call, environment, &path, old.as_deref().map(Vec::as_slice), &content).await;
            }
        }
        let text = format!("Success. Updated the following files:\n{summary}");
        let output = ToolOutput::text(&text).with_hook_view(text).with_header(header(0, started));
        Ok(output.with_value(json!({})))
    }
}

fn parse(patch: &str) -> Result<Document, FunctionCallError> {
    parse_as(patch, Padded::Marker).or_else(|_| parse_as(patch, Padded::Context))
}

fn parse_as(patch: &str, padded: Padded) -> Result<Document, FunctionCallError> {
    let document = parser::parse(patch, padded).map_err(|error| unverified(error.to_string()))?;
    if document.operations.is_empty() { Err(rejected("empty patch")) } else { Ok(document) }
}

/// A patch that was sent to `environment`, and so may name no other.
fn parse_for(environment: &dyn Environment, patch: &str) -> Result<Document, FunctionCallError> {
    let (document, id) = (parse(patch)?, environment.info().id);
    match document.environment.as_ref().filter(|named| **named != id) {
        Some(named) => Err(rejected(&format!(
            "it names the environment `{}`, but was sent to `{id}`. Name the same one in both places.",
            preview(named)
        ))),
        None => Ok(document),
    }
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
