//! Reads a server's messages within the limits, and takes each where it belongs.

use std::sync::Arc;

use serde_json::json;
use toolyard_extension_api::{FormReply, Json, JsonError, JsonRef};

use super::error::SessionError;
use super::inbox::Inbox;
use super::listeners::Progress;
use super::outgoing::Outgoing;
use super::outline::{Concerns, Outline, is_id, own_id};
use super::prune::prune;
use super::questions::{ELICIT, INVALID_PARAMS};
use crate::elicitation;
use crate::json::{LONG_TEXT, off_worker, pick};

const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;

/// Takes a message or a batch. Skips junk, but fails the call that an unreadable reply belongs to.
///
/// `stream` is the request in whose HTTP response it came.
pub(super) async fn deliver(bytes: Vec<u8>, inbox: &Arc<Inbox>, stream: Option<i64>) {
    let turn = if bytes.len() > LONG_TEXT { Some(inbox.turn_to_read().await) } else { None };
    let inbox = Arc::clone(inbox);
    off_worker(bytes.len(), move || {
        read(bytes, &inbox, stream);
        drop(turn);
    })
    .await;
    // A server that floods us must not starve other tasks.
    tokio::task::consume_budget().await;
}

/// Tells those whom a message concerns what is wrong with it. False if it concerns nobody.
pub(super) fn refuse(concerned: Vec<Concerns>, fault: &str, inbox: &Inbox) -> bool {
    let any = !concerned.is_empty();
    for concerns in concerned {
        match concerns {
            Concerns::Reply(id) => inbox.fail(id, SessionError::Unreadable(fault.into())),
            Concerns::Request(id) => inbox
                .replies
                .offer(Outgoing::reply(id, Err((INVALID_REQUEST, format!("the request {fault}"))))),
        }
    }
    any
}

fn read(bytes: Vec<u8>, inbox: &Inbox, stream: Option<i64>) {
    if bytes.trim_ascii().is_empty() {
        return;
    }
    let parsed = parse(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'), inbox);
    drop(bytes);
    match parsed {
        Some(batch) if batch.view().is_array() => {
            batch.view().items().for_each(|one| route(one, inbox, stream))
        }
        Some(message) => route(message.view(), inbox, stream),
        None => {}
    }
}

/// `None` if it was refused.
fn parse(text: &str, inbox: &Inbox) -> Option<Json> {
    let max_values = inbox.limits.message_values;
    let mut error = match Json::parse_within(text, max_values) {
        Ok(message) => return Some(message),
        Err(error) => error,
    };
    let concerned = Outline::of(text.as_bytes()).finish();
    if let (JsonError::TooDeep, [Concerns::Reply(id)]) = (&error, concerned.as_slice())
        && inbox.waits_for_listing(*id)
    {
        error = match Json::parse_within(&prune(text), max_values) {
            Ok(message) => return Some(message),
            Err(error) => error,
        };
    }
    let fault = match &error {
        JsonError::TooManyValues(limit) => {
            format!(
                "has more JSON values than the limit of {limit} (max_message_values); ask for less at a time"
            )
        }
        JsonError::TooDeep => format!("is nested too deep: {error}"),
        _ => format!("is not valid JSON: {error}"),
    };
    if !refuse(concerned, &fault, inbox) {
        // Outside the call's span, which holds no content unless the host asks for it.
        tracing::info!(parent: None, text = inbox.quote(text), "skipped output of an MCP server that {fault}");
    }
    None
}

fn route(message: JsonRef<'_>, inbox: &Inbox, stream: Option<i64>) {
    inbox.heard();
    let [method, id, params, result, error] = pick(message, ["method", "id", "params", "result", "error"]);
    match (method.as_str().as_deref(), own_id(id)) {
        (Some("notifications/progress"), _) => progress(params, inbox),
        (Some("notifications/tools/list_changed"), _) => (inbox.on_tools_changed)(),
        (Some("notifications/subscriptions/acknowledged"), _) => drop(inbox.subscribed.send_replace(true)),
        (Some("notifications/cancelled"), _) if *inbox.subscribed.borrow() => {
            if let Some(id) = own_id(params.at("requestId")) {
                inbox.fail(id, SessionError::Lost("the server cancelled the request".into()));
            }
        }
        (Some("notifications/cancelled"), _) => inbox.withdraw(params.at("requestId")),
        (Some(ELICIT), _) if is_id(id) && message.text().len() > elicitation::MAX_BYTES => {
            inbox.replies.offer(Outgoing::reply(id.into(), Err((INVALID_PARAMS, elicitation::too_large()))));
        }
        (Some(ELICIT), _) if is_id(id) && inbox.hand_over(id, params, stream) => {}
        (Some(method), _) if is_id(id) => {
            inbox.replies.offer(Outgoing::reply(id.into(), answer(method, inbox)))
        }
        (None, Some(id)) if !error.is_null() => inbox.refuse(id, error),
        (None, Some(id)) if !result.is_null() || message.get("result").or(message.get("error")).is_some() => {
            inbox.answer(id, Ok(result.into()))
        }
        _ => {
            tracing::debug!(parent: None, text = inbox.quote(message.text()), "skipped an MCP server's message")
        }
    }
}

/// What a request of the server's gets.
fn answer(method: &str, inbox: &Inbox) -> Result<Json, (i64, String)> {
    match method {
        "ping" => Ok(json!({}).into()),
        "roots/list" => Ok(inbox.project.roots(None)),
        ELICIT => Ok(elicitation::result(FormReply::Declined)),
        _ => Err((METHOD_NOT_FOUND, "Method not found".into())),
    }
}

/// Runs as the notice is read, so progress stays in order and ahead of the result.
fn progress(params: JsonRef<'_>, inbox: &Inbox) {
    let [token, progress, total, message] = pick(params, ["progressToken", "progress", "total", "message"]);
    if let (Some(listener), Some(progress)) =
        (own_id(token).and_then(|id| inbox.listener(id)), progress.as_f64())
    {
        listener(Progress { progress, total: total.as_f64(), message: message.as_str().map(Into::into) });
    }
}
