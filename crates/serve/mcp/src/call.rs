//! Sends a client's call down the pipeline.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::ErrorData;
use toolyard_core::ToolCallRuntime;
use toolyard_extension_api::{
    CustomToolCall, FunctionCall, Json, PayloadKind, PlannedTool, ResponseItem, ToolSearchCall, preview,
};
use toolyard_lowering::FlatNames;
use tracing::Span;

use crate::lines::Receiver;
use crate::listing::{CALL_TOOL, Listing, output_schema};
use crate::results::{Answer, CallResult};
use crate::session::Session;

const ENDS_WITH_REQUEST: &str = "[The command is stopped now, since this client keeps no session between requests. Run it \
    again with a larger `yield_time_ms`, or have the client send a `Toolyard-Session` header.]";

/// A call that has its place in the queue. Dropping it cancels the call.
pub(crate) struct Call {
    pub(crate) result: BoxFuture<'static, CallResult>,
    pub(crate) line: Receiver,
}

pub(crate) enum Started {
    Running(Call),
    /// For a mistake that the client's model can mend.
    Refused(CallResult),
}

pub(crate) async fn start(
    session: &Session,
    name: &str,
    arguments: &Json,
    span: &Span,
) -> Result<Started, ErrorData> {
    let (router, listing) = session.plan().await?;
    let limit = session.service.setup.limits.max_open_calls;
    if session.lines.len() >= limit {
        return Err(ErrorData::internal_error(
            format!("the session is at its limit of {limit} open calls"),
            None,
        ));
    }
    // Unwrapped here, so that hooks, rules and traces meet the tool itself.
    let is_wrapped = name == CALL_TOOL && listing.has_call_tool();
    let target = match listing.tool(name) {
        _ if is_wrapped => unwrap(&listing, arguments),
        Some((tool, kind)) => Ok((tool, kind, arguments.clone())),
        None => return Err(ErrorData::invalid_params(format!("unknown tool: {}", preview(name)), None)),
    };
    let (tool, item) =
        match target.and_then(|(tool, kind, arguments)| Ok((tool, item(tool, kind, arguments)?))) {
            Ok(found) => found,
            Err(fault) => {
                return Ok(Started::Refused(CallResult::error(&format!("Tool call not run: {fault}."))));
            }
        };
    let has_schema = output_schema(tool).is_some();

    let mut runtime = ToolCallRuntime::new(router.clone(), session.closed.clone());
    let line = session.lines.open(runtime.prepare(item).item.call_id().unwrap_or_default());
    span.in_scope(|| {
        runtime.commit();
        runtime.stopped(toolyard_extension_api::StopReason::Finished);
    });
    let (answer, lasts) = (Arc::clone(&line.answer), session.lasts);
    let result = async move {
        let entries = runtime.drain().await.entries;
        let Some((entry, from_hooks)) = entries.split_first() else {
            return CallResult::error("The call has no output.");
        };
        let mut result = match &entry.item {
            ResponseItem::ToolSearchOutput(found) => CallResult::of_search(
                listing.hits(&router, &found.tools),
                entry.note.as_deref(),
                entry.failed,
            ),
            _ => CallResult::of_output(entry, answer.get(), has_schema),
        };
        if has_schema && !is_wrapped && matches!(answer.get(), Some(Answer::Own { .. })) {
            result.keep_promise();
        }
        let is_left_running =
            |value: &Json| value.at("session_id").as_u64().is_some() && !value.at("chunk_id").is_null();
        if !lasts && matches!(answer.get(), Some(Answer::Own { value, .. }) if is_left_running(value)) {
            result.add_text(ENDS_WITH_REQUEST);
        }
        for entry in from_hooks {
            if let ResponseItem::Message(message) = &entry.item {
                result.add_text(&message.text());
            }
        }
        result
    };
    Ok(Started::Running(Call { result: result.boxed(), line }))
}

fn unwrap<'a>(
    listing: &'a Listing,
    arguments: &Json,
) -> Result<(&'a PlannedTool, PayloadKind, Json), String> {
    if let Some((stray, _)) = arguments.view().fields().find(|(key, _)| key != "name" && key != "arguments") {
        return Err(format!(
            "`{CALL_TOOL}` takes no `{}`; the tool's own go inside `arguments`",
            preview(&stray)
        ));
    }
    let name = arguments.at("name").as_str().ok_or("`name` must be a string, as `tool_search` gave it")?;
    let unknown = || format!("there is no tool `{}`; find its exact name with `tool_search`", preview(&name));
    let (tool, kind) = listing.tool(&name).ok_or_else(unknown)?;
    let inner = match arguments.at("arguments") {
        none if none.is_null() => Json::empty_object(),
        // Models often send an object that has no schema as text.
        inner => inner.as_str().and_then(|text| Json::parse(&text).ok()).unwrap_or_else(|| inner.into()),
    };
    if !inner.view().is_object() {
        return Err("`arguments` must be an object".into());
    }
    Ok((tool, kind, inner))
}

/// The call as a model would make it. The runtime gives it an id.
fn item(tool: &PlannedTool, kind: PayloadKind, arguments: Json) -> Result<ResponseItem, String> {
    let name = tool.name();
    Ok(match kind {
        PayloadKind::ToolSearch => ResponseItem::ToolSearchCall(ToolSearchCall::new("", arguments)),
        PayloadKind::Custom => match arguments.at(FlatNames::INPUT).as_str() {
            Some(input) if arguments.view().fields().count() == 1 => {
                ResponseItem::CustomToolCall(CustomToolCall::new("", name.name(), input))
            }
            _ => return Err(format!("`{name}` takes one string, `{}`", FlatNames::INPUT)),
        },
        _ => {
            let mut call = FunctionCall::new("", name.name(), arguments.text());
            call.namespace = name.namespace().map(str::to_owned);
            ResponseItem::FunctionCall(call)
        }
    })
}
