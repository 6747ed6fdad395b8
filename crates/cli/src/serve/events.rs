//! Turns the library's events into notifications.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use toolyard::{Event, EventKind, Json, PlanStepStatus, TokenUsage, TurnOutcome};

use super::Peer;

/// Reports the turns of a thread, and of its children.
pub(super) struct Reporter {
    /// The thread that the client opened.
    pub(super) root: Arc<str>,
    peer: Peer,
    turns: HashMap<Arc<str>, Report>,
    /// What each thread that the client has heard of has cost since it was opened.
    totals: HashMap<Arc<str>, TokenUsage>,
}

impl Reporter {
    pub(super) fn new(peer: Peer) -> Self {
        Self { root: Arc::default(), peer, turns: HashMap::new(), totals: HashMap::new() }
    }

    /// Whether a turn has started and not finished.
    pub(super) fn is_busy(&self) -> bool {
        !self.turns.is_empty()
    }

    pub(super) fn report(&mut self, event: &Event) {
        // A child's first event precedes its first request, so the client is never asked about a stranger.
        if event.thread_id != self.root && !self.totals.contains_key(&event.thread_id) {
            self.totals.insert(Arc::clone(&event.thread_id), TokenUsage::default());
            let thread = json!({"id": *event.thread_id, "rootThreadId": *self.root});
            self.peer.send("thread/started", json!({"thread": thread}));
        }
        // A process or a script may speak after its turn, which must leave nothing behind here.
        let mut report = self.turns.remove(&event.turn_id).unwrap_or_else(|| Report::new(&self.peer, event));
        match &event.kind {
            EventKind::TokenCount(count) => {
                let total = self.totals.entry(Arc::clone(&event.thread_id)).or_default();
                *total += count.usage;
                let usage = json!({"last": tokens(count.usage), "total": tokens(*total), "tokensLeft": count.tokens_left});
                report.send("thread/tokenUsage/updated", json!({"tokenUsage": usage}));
            }
            _ => report.add(event),
        }
        if report.running {
            self.turns.insert(Arc::clone(&event.turn_id), report);
        }
    }
}

/// One turn.
struct Report {
    peer: Peer,
    thread_id: Arc<str>,
    turn_id: Arc<str>,
    running: bool,
    items: u64,
    message: Option<Item>,
    reasoning: Option<Item>,
    /// The latest diff, if the client had no room for it. Each one replaces the one before.
    diff: Option<String>,
}

struct Item {
    id: String,
    text: String,
}

#[derive(Clone, Copy)]
enum Stream {
    Message,
    Reasoning,
}

impl Report {
    fn new(peer: &Peer, event: &Event) -> Self {
        let (peer, thread_id, turn_id) = (peer.clone(), event.thread_id.clone(), event.turn_id.clone());
        Self {
            peer,
            thread_id,
            turn_id,
            running: false,
            items: 0,
            message: None,
            reasoning: None,
            diff: None,
        }
    }

    fn add(&mut self, event: &Event) {
        let full = self.peer.outbox.is_full();
        match &event.kind {
            EventKind::TurnStarted(_) => {
                self.running = true;
                self.send("turn/started", json!({"turn": turn(&self.turn_id, "inProgress", None)}));
            }
            EventKind::ReasoningDelta(delta) => {
                let id = self.append(Stream::Reasoning, &delta.text);
                let params = json!({"itemId": id, "delta": delta.text, "summaryIndex": 0});
                self.send("item/reasoning/summaryTextDelta", params);
            }
            EventKind::TextDelta(delta) => self.say(&delta.text),
            EventKind::Message(message) => {
                match &mut self.message {
                    Some(item) => item.text.clone_from(&message.text),
                    // So that a client which only joins deltas misses nothing.
                    None => self.say(&message.text),
                }
                self.complete(Stream::Reasoning);
                self.complete(Stream::Message);
            }
            EventKind::Retrying(retry) => {
                self.message.iter_mut().for_each(|void| void.text.clear());
                self.complete(Stream::Reasoning);
                self.complete(Stream::Message);
                self.send("error", json!({"error": {"message": retry.reason}, "willRetry": true}));
            }
            EventKind::PlanUpdated(update) => {
                let steps = update.plan.iter().map(|step| match step.status {
                    PlanStepStatus::InProgress => json!({"step": step.step, "status": "inProgress"}),
                    _ => json!(step),
                });
                let params = json!({"explanation": update.explanation, "plan": steps.collect::<Value>()});
                self.send("turn/plan/updated", params);
            }
            EventKind::TurnDiff(diff) => self.diff = Some(diff.diff.clone()),
            EventKind::Diagnostic(problem) => self.send("warning", json!({"message": problem.message})),
            EventKind::TurnFinished(finished) => {
                let limit = finished.error.as_deref().and_then(crate::config::budget::explain);
                let limit = limit.map(|limit| format!("{limit}, or go on in a new turn"));
                self.finish(finished.outcome, limit.as_deref().or(finished.error.as_deref()));
            }
            // Nothing holds back the sources of these, and none is the only word on an outcome.
            EventKind::Progress(_) | EventKind::PatchPreview(_) | EventKind::Notification(_) if full => {}
            kind => {
                if matches!(kind, EventKind::CallStarted(_)) {
                    self.complete(Stream::Reasoning);
                }
                self.send("toolyard/event", Json::object([("event", Json::of(event).unwrap_or_default())]));
            }
        }
        if !full || !self.running {
            self.send_diff();
        }
    }

    fn say(&mut self, text: &str) {
        self.complete(Stream::Reasoning);
        let id = self.append(Stream::Message, text);
        self.send("item/agentMessage/delta", json!({"itemId": id, "delta": text}));
    }

    fn finish(&mut self, outcome: TurnOutcome, error: Option<&str>) {
        self.running = false;
        self.complete(Stream::Reasoning);
        self.complete(Stream::Message);
        self.send_diff();
        if let Some(message) = error {
            self.send("error", json!({"error": {"message": message}, "willRetry": false}));
        }
        let status = match outcome {
            TurnOutcome::Completed => "completed",
            TurnOutcome::Cancelled => "interrupted",
            _ => "failed",
        };
        self.send("turn/completed", json!({"turn": turn(&self.turn_id, status, error)}));
    }

    fn send_diff(&mut self) {
        if let Some(diff) = self.diff.take() {
            self.send("turn/diff/updated", json!({"diff": diff}));
        }
    }

    fn open(&mut self, stream: Stream) -> &mut Option<Item> {
        match stream {
            Stream::Message => &mut self.message,
            Stream::Reasoning => &mut self.reasoning,
        }
    }

    /// Adds to the open item, which it starts if there is none, and gives its id.
    fn append(&mut self, stream: Stream, text: &str) -> String {
        let mut item = self.open(stream).take().unwrap_or_else(|| {
            self.items += 1;
            let item = Item { id: format!("{}-{}", self.turn_id, self.items), text: String::new() };
            self.send("item/started", json!({"item": item.json(stream), "startedAtMs": now_ms()}));
            item
        });
        item.text.push_str(text);
        self.open(stream).insert(item).id.clone()
    }

    fn complete(&mut self, stream: Stream) {
        if let Some(item) = self.open(stream).take() {
            self.send("item/completed", json!({"item": item.json(stream), "completedAtMs": now_ms()}));
        }
    }

    fn send(&self, method: &str, params: impl Into<Json>) {
        self.peer.send(method, in_turn(&self.thread_id, &self.turn_id, params));
    }
}

impl Item {
    fn json(&self, stream: Stream) -> Value {
        match stream {
            Stream::Message => json!({"type": "agentMessage", "id": self.id, "text": self.text}),
            Stream::Reasoning => {
                json!({"type": "reasoning", "id": self.id, "summary": [self.text], "content": []})
            }
        }
    }
}

/// The parameters, with the ids of the turn that they belong to.
pub(super) fn in_turn(thread_id: &str, turn_id: &str, params: impl Into<Json>) -> Json {
    params.into().with("threadId", thread_id).with("turnId", turn_id)
}

pub(super) fn turn(id: &str, status: &str, error: Option<&str>) -> Value {
    json!({"id": id, "status": status, "items": [], "error": error.map(|message| json!({"message": message}))})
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

pub(super) fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}
