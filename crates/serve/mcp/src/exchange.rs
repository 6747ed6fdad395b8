//! One request for a call: passes on its progress and its questions, until it ends or needs another round.
#![expect(deprecated, reason = "clients still have logging, sampling and roots")]

use std::sync::atomic::Ordering;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rmcp::model::{
    ClientCapabilities, CustomNotification, CustomRequest, LoggingLevel, ProgressNotificationParam,
    ProtocolVersion, ServerNotification, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer, ServiceError};
use toolyard_extension_api::{EventKind, Json, json, preview};
use tracing::Span;

use crate::asking::ELICIT;
use crate::call::{self, Started};
use crate::exact;
use crate::lines::Ask;
use crate::results::CallResult;
use crate::rounds::Round;
use crate::session::Session;

pub(crate) type Context = RequestContext<RoleServer>;

pub(crate) enum Ending {
    Done(CallResult),
    /// The round's `open` has what to ask.
    NeedsInput(Box<Round>),
}

pub(crate) fn is_sessionless(context: &Context) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

/// `responses` has the client's answers to what the round has open.
pub(crate) async fn run(
    context: &Context,
    mut round: Round,
    responses: &Json,
    span: &Span,
) -> Result<Ending, ErrorData> {
    for (key, ask) in std::mem::take(&mut round.open) {
        match responses.view().get(&key) {
            Some(answer) => {
                round.answered.extend(ask.is_before_start.then(|| (ask.params, answer.into())));
                _ = ask.reply.send(Ok(answer.into()));
            }
            None if !ask.reply.is_closed() => round.open.push((key, ask)),
            None => {}
        }
    }
    let mut call = match round.call.take() {
        Some(call) => call,
        None => {
            round.open.clear();
            match call::start(&round.session, &round.subject.name, &round.subject.arguments, span).await? {
                Started::Running(call) => call,
                Started::Refused(result) => return Ok(Ending::Done(result)),
            }
        }
    };
    let (mut reported, mut asked) = (f64::NEG_INFINITY, FuturesUnordered::new());
    loop {
        tokio::select! {
            biased;
            Some(news) = call.line.news.recv() => tell(context, (&round.session, &round.subject.name), news, &mut reported).await,
            Some(ask) = call.line.asks.recv() => {
                let earlier = round.answered.iter().find(|(params, _)| ask.is_before_start && *params == ask.params);
                if let Some((_, answer)) = earlier {
                    _ = ask.reply.send(Ok(answer.clone()));
                } else if let Some(why) = inability(context, &ask.method)? {
                    _ = ask.reply.send(Err(why));
                } else if is_sessionless(context) {
                    let is_taken = |key: &String| round.open.iter().any(|(other, _)| other == key);
                    let mut keys = [ask.key.clone()].into_iter().chain((2_u64..).map(|n| format!("{}-{n}", ask.key)));
                    let key = keys.find(|key| !is_taken(key)).unwrap_or_default();
                    round.open.push((key, ask));
                } else {
                    asked.push(put(context, ask));
                }
            }
            Some(()) = asked.next() => {}
            () = async {}, if !round.open.is_empty() => {
                round.call = Some(call);
                return Ok(Ending::NeedsInput(round.into()));
            }
            // A script may yield while its question is open, and over HTTP that travels with this request.
            result = &mut call.result, if asked.is_empty() => {
                while let Ok(news) = call.line.news.try_recv() {
                    tell(context, (&round.session, &round.subject.name), news, &mut reported).await;
                }
                return Ok(Ending::Done(result));
            }
        }
    }
}

/// Why the client cannot be sent this request.
fn inability(context: &Context, method: &str) -> Result<Option<String>, ErrorData> {
    let declared = context.client_capabilities().unwrap_or_default();
    let (name, missing) = match method {
        ELICIT => {
            let shows_forms =
                declared.elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
            let why =
                "this MCP client cannot ask its user, since it does not declare the `elicitation` capability";
            return Ok((!shows_forms).then(|| why.into()));
        }
        "sampling/createMessage" => (
            "sampling",
            declared.sampling.is_none().then(|| ClientCapabilities::builder().enable_sampling().build()),
        ),
        "roots/list" => {
            ("roots", declared.roots.is_none().then(|| ClientCapabilities::builder().enable_roots().build()))
        }
        _ => return Ok(Some(format!("`{method}` is no request that a client takes"))),
    };
    match missing {
        Some(needed) if is_sessionless(context) => Err(ErrorData::missing_required_client_capability(needed)),
        missing => Ok(missing.map(|_| format!("this MCP client does not declare the `{name}` capability"))),
    }
}

/// Asks with a request of our own, and takes that back if the answer is no longer wanted.
async fn put(context: &Context, mut ask: Ask) {
    let params = json!({"_meta": exact::carrying(&ask.params)});
    let request = ServerRequest::CustomRequest(CustomRequest::new(ask.method, Some(params)));
    let answer = match context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
    {
        Ok(handle) => {
            let mut open = OpenRequest(Some(handle));
            let Some(handle) = &mut open.0 else { return };
            let answer = tokio::select! {
                answer = &mut handle.rx => answer.unwrap_or(Err(ServiceError::TransportClosed)),
                () = ask.reply.closed() => return,
            };
            open.0 = None;
            answer
        }
        Err(error) => Err(error),
    };
    _ = ask.reply.send(match answer {
        Ok(result) => Ok(exact::answer(&result)),
        Err(ServiceError::McpError(error)) => {
            Err(format!("the client could not ask: {}", preview(&error.message)))
        }
        Err(_) => Err("the client left before it answered".into()),
    });
}

struct OpenRequest(Option<rmcp::service::RequestHandle<RoleServer>>);

impl Drop for OpenRequest {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(request.cancel(None));
        }
    }
}

pub(crate) fn takes_info(level: LoggingLevel) -> bool {
    matches!(level, LoggingLevel::Debug | LoggingLevel::Info)
}

/// `reported` is the last progress, which must rise.
async fn tell(context: &Context, (session, tool): (&Session, &str), news: EventKind, reported: &mut f64) {
    match (news, context.meta.get_progress_token()) {
        (EventKind::Progress(news), Some(token))
            if news.progress.is_finite() && news.progress > *reported =>
        {
            *reported = news.progress;
            let mut progress = ProgressNotificationParam::new(token, news.progress);
            (progress.total, progress.message) = (news.total.filter(|total| total.is_finite()), news.message);
            _ = context.peer.notify_progress(progress).await;
        }
        (EventKind::Notification(news), _) => {
            let is_wanted = match is_sessionless(context) {
                true => context.meta.log_level().is_some_and(takes_info),
                false => session.wants_logs.load(Ordering::Relaxed),
            };
            if is_wanted {
                let params = json!({"level": "info", "logger": tool, "data": news.text});
                let log = CustomNotification::new("notifications/message", Some(params));
                _ = context.peer.send_notification(ServerNotification::CustomNotification(log)).await;
            }
        }
        _ => {}
    }
}
