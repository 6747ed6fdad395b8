//! Turns a thread's updates into notifications.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_agent::ThreadSummary;
use toolyard_extension_api::{Event, EventKind, Json, PlanStepStatus, TokenUsage, TurnFinished, TurnOutcome};
use toolyard_serve_threads::{At, Item, Screen, Stream, ThreadHost, Update};

use crate::items::{self, in_turn, now_ms};
use crate::server::Client;

/// Reports the turns of a thread, and of its children.
pub(crate) struct Reporter {
    client: Client,
    host: Arc<dyn ThreadHost>,
    folder: PathBuf,
    /// What each thread has cost since it was opened.
    totals: HashMap<String, TokenUsage>,
    /// By turn, the latest diff that the client had no room for. Each one replaces the one before.
    diffs: HashMap<String, String>,
}

impl Screen for Reporter {
    fn show(&mut self, at: At<'_>, update: Update<'_>) {
        let is_behind = self.client.peer.is_behind();
        match update {
            Update::Child => self.announce(at),
            Update::Started(item) | Update::Revealed(item) => {
                self.item(at, "item/started", "startedAtMs", item)
            }
            Update::Completed(item) => self.item(at, "item/completed", "completedAtMs", item),
            Update::Delta { id, stream: Stream::Message, text } => {
                self.send(at, "item/agentMessage/delta", json!({"itemId": id, "delta": text}));
            }
            Update::Delta { id, stream: Stream::Thought, text } => {
                let params = json!({"itemId": id, "delta": text, "summaryIndex": 0});
                self.send(at, "item/reasoning/summaryTextDelta", params);
            }
            Update::Event(event) => self.event(at, event, is_behind),
        }
        if !is_behind {
            self.send_diff(at);
        }
    }
}

impl Reporter {
    pub(crate) fn new(client: Client, host: Arc<dyn ThreadHost>, folder: PathBuf) -> Self {
        Self { client, host, folder, totals: HashMap::new(), diffs: HashMap::new() }
    }

    fn announce(&self, at: At<'_>) {
        let mut child = ThreadSummary::default();
        (child.id, child.parent) = (at.thread.to_owned(), Some(at.root.to_owned()));
        (child.created_at, child.updated_at) = (now_ms() / 1000, now_ms() / 1000);
        let (provider, status) =
            (&self.host.agent().settings().provider, json!({"type": "active", "activeFlags": []}));
        // Its events do not say which descendant has started it.
        let thread = items::thread(&child, &self.folder, &provider.id, status).without("parentThreadId");
        let thread = thread.with("sessionId", at.root).with("rootThreadId", at.root);
        self.client.notify("thread/started", Json::object([("thread", thread)]));
    }

    fn event(&mut self, at: At<'_>, event: &Event, is_behind: bool) {
        match &event.kind {
            EventKind::TurnStarted(_) => {
                self.send(at, "turn/started", json!({"turn": items::turn(at.turn, "inProgress", None)}));
            }
            EventKind::TokenCount(count) => {
                let total = self.totals.entry(at.thread.to_owned()).or_default();
                *total += count.usage;
                let usage = json!({"last": tokens(count.usage), "total": tokens(*total), "tokensLeft": count.tokens_left});
                self.send(at, "thread/tokenUsage/updated", json!({"tokenUsage": usage}));
            }
            EventKind::Retrying(retry) => {
                self.send(at, "error", json!({"error": {"message": retry.reason}, "willRetry": true}));
            }
            EventKind::PlanUpdated(update) => {
                let steps = update.plan.iter().map(|step| match step.status {
                    PlanStepStatus::InProgress => json!({"step": step.step, "status": "inProgress"}),
                    _ => json!(step),
                });
                let params = json!({"explanation": update.explanation, "plan": steps.collect::<Value>()});
                self.send(at, "turn/plan/updated", params);
            }
            EventKind::TurnDiff(diff) => _ = self.diffs.insert(at.turn.to_owned(), diff.diff.clone()),
            EventKind::Diagnostic(problem) => self.send(at, "warning", json!({"message": problem.message})),
            EventKind::TurnFinished(finished) => self.finish(at, finished),
            // Nothing holds back the sources of these, and none is the only word on an outcome.
            EventKind::Progress(_) | EventKind::PatchPreview(_) | EventKind::Notification(_) if is_behind => {
            }
            _ => self.send(
                at,
                "toolyard/event",
                Json::object([("event", Json::of(event).unwrap_or_default())]),
            ),
        }
    }

    fn finish(&mut self, at: At<'_>, finished: &TurnFinished) {
        self.send_diff(at);
        let error = finished.error.as_deref().map(|error| self.host.explain(error));
        if let Some(message) = &error {
            self.send(at, "error", json!({"error": {"message": message}, "willRetry": false}));
        }
        let status = match finished.outcome {
            TurnOutcome::Completed => "completed",
            TurnOutcome::Cancelled | TurnOutcome::Waiting => "interrupted",
            _ => "failed",
        };
        self.send(at, "turn/completed", json!({"turn": items::turn(at.turn, status, error.as_deref())}));
    }

    /// `time` names the member that says when.
    fn item(&self, at: At<'_>, method: &str, time: &str, item: &Item) {
        if let Some(item) = items::item(item) {
            let params = in_turn(at.thread, at.turn, json!({time: now_ms()}));
            self.client.notify(method, params.with("item", item));
        }
    }

    fn send_diff(&mut self, at: At<'_>) {
        if let Some(diff) = self.diffs.remove(at.turn) {
            self.send(at, "turn/diff/updated", json!({"diff": diff}));
        }
    }

    fn send(&self, at: At<'_>, method: &str, params: impl Into<Json>) {
        self.client.notify(method, in_turn(at.thread, at.turn, params));
    }
}

fn tokens(usage: TokenUsage) -> Value {
    json!({
        "totalTokens": usage.input_tokens.saturating_add(usage.output_tokens),
        "inputTokens": usage.input_tokens,
        "cachedInputTokens": usage.cached_input_tokens,
        "cacheWriteInputTokens": usage.cache_write_input_tokens,
        "outputTokens": usage.output_tokens,
        "reasoningOutputTokens": usage.reasoning_output_tokens,
        "costUsd": usage.cost,
    })
}
