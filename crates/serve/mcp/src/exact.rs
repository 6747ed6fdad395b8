//! Gets JSON past rmcp as text. Its `Value`s would sort keys, round numbers, and take a hundred times the memory.
//!
//! Both transports pass each message through here. A call's input travels beside its request, and all else that must
//! stay exact as one string inside its message.

use rmcp::model::{ClientJsonRpcMessage, ClientResult, ErrorCode, MetaObject};
use serde::Deserialize;
use toolyard_extension_api::{Json, JsonError, JsonKind, JsonRef, off_worker_if, preview};

const KEY: &str = "toolyard/exact";
/// What is left for rmcp to read is a few fields, whatever the message.
const MAX_ENVELOPE_VALUES: usize = 10_000;
/// Work on more text than this would keep other tasks waiting.
pub(crate) const LONG_TEXT: usize = 64 * 1024;

/// A message that rmcp may have.
pub(crate) struct Admitted {
    pub(crate) text: Json,
    pub(crate) message: ClientJsonRpcMessage,
    /// For the request's extensions.
    pub(crate) input: CallInput,
}

/// A call's `arguments` and `inputResponses`, as the client wrote them.
#[derive(Clone, Default)]
pub(crate) struct CallInput {
    pub(crate) arguments: Option<Json>,
    pub(crate) responses: Json,
}

/// An error response, for a message that does not reach rmcp.
pub(crate) fn refusal(id: JsonRef<'_>, code: ErrorCode, message: &str) -> Json {
    let error = Json::object([("code", Json::from(i64::from(code.0))), ("message", message.into())]);
    Json::object([("jsonrpc", "2.0".into()), ("id", id.into()), ("error", error)])
}

fn is_id(id: JsonRef<'_>) -> bool {
    id.kind() == JsonKind::String || id.as_i64().is_some()
}

/// A response's id is one of ours, and an error under it would answer some other request.
fn request_id<'a>(id: JsonRef<'a>, has_method: bool) -> JsonRef<'a> {
    if has_method && is_id(id) { id } else { JsonRef::NULL }
}

/// The refusal of a message of which only both ends were kept. Clients put the id first or last.
pub(crate) fn oversized(head: &[u8], tail: &[u8], limit: usize) -> Json {
    let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
    let before = head
        .split_once("\"params\"")
        .and_then(|(before, _)| Json::parse(&format!("{before}\"params\":0}}")).ok());
    let before = before.unwrap_or_default();
    let after = tail
        .rfind("\"id\"")
        .and_then(|at| Json::parse(&format!("{{{}", &tail[at..])).ok())
        .unwrap_or_default();
    let id =
        request_id(before.view().get("id").unwrap_or(after.at("id")), before.view().get("method").is_some());
    refusal(id, ErrorCode::INVALID_REQUEST, &format!("the message is over the limit of {limit} bytes"))
}

pub(crate) async fn admit(
    bytes: impl AsRef<[u8]> + Send + 'static,
    max_values: usize,
) -> Result<Admitted, Json> {
    off_worker_if(bytes.as_ref().len() > LONG_TEXT, move || read(bytes, max_values)).await
}

fn read(bytes: impl AsRef<[u8]>, max_values: usize) -> Result<Admitted, Json> {
    let unparsed =
        |why: &str| refusal(JsonRef::NULL, ErrorCode::PARSE_ERROR, &format!("the message is no JSON: {why}"));
    let text = str::from_utf8(bytes.as_ref())
        .map_err(|error| unparsed(&error.to_string()))?
        .trim_start_matches('\u{feff}');
    let message = Json::parse_within(text, max_values).map_err(|error| match error {
        JsonError::TooDeep | JsonError::TooManyValues(_) => over_limit(text, &error),
        _ => unparsed(&error.to_string()),
    })?;
    drop(bytes);
    let (id, method) = (message.view().get("id"), message.view().get("method"));
    let invalid = |why: &str| {
        let is_request =
            method.is_some() || !["result", "error"].iter().any(|part| message.view().get(part).is_some());
        refusal(request_id(id.unwrap_or(JsonRef::NULL), is_request), ErrorCode::INVALID_REQUEST, why)
    };
    if !message.view().is_object() {
        return Err(invalid("a message must be one object; batches are not taken"));
    } else if message.at("jsonrpc") != "2.0" {
        return Err(invalid("`jsonrpc` must be \"2.0\""));
    } else if method.is_some_and(|method| method.kind() != JsonKind::String) {
        return Err(invalid("`method` must be a string"));
    } else if method.is_some() && id.is_some_and(|id| !is_id(id)) {
        return Err(invalid("`id` must be a string or an integer"));
    }
    let mut input = CallInput::default();
    let text = match (method, message.view().get("result")) {
        (Some(method), _) if method == "tools/call" && message.at("params").is_object() => {
            let params;
            (params, input) = split_call(message.at("params"));
            message.with("params", params)
        }
        (None, Some(result)) => message.with("result", Json::object([(KEY, result.text())])),
        _ => message.clone(),
    };
    if text.view().values() > MAX_ENVELOPE_VALUES {
        return Err(invalid(&format!(
            "outside a tool's input, a message may have {MAX_ENVELOPE_VALUES} values"
        )));
    }
    match text.view().read() {
        // rmcp takes a request that it cannot read for a notification, which would get no answer.
        Ok(ClientJsonRpcMessage::Notification(_)) if id.is_some() => {
            Err(invalid("the request cannot be read"))
        }
        Ok(message) => Ok(Admitted { text, message, input }),
        Err(error) => Err(invalid(&format!("this is no message of MCP: {}", preview(&error.to_string())))),
    }
}

fn over_limit(text: &str, error: &JsonError) -> Json {
    /// The rest is skipped, at any depth and in no memory.
    #[derive(Default, Deserialize)]
    struct Head {
        #[serde(default)]
        id: Json,
        method: Option<String>,
    }
    let head: Head = serde_json::from_str(text).unwrap_or_default();
    refusal(request_id(head.id.view(), head.method.is_some()), ErrorCode::INVALID_REQUEST, &error.to_string())
}

/// The parameters without the input. What is no object stays, for rmcp to refuse.
fn split_call(params: JsonRef<'_>) -> (Json, CallInput) {
    let (mut kept, mut input) = (Vec::new(), CallInput::default());
    for (name, value) in params.fields() {
        match &*name {
            "arguments" if value.is_null() => {}
            "arguments" if value.is_object() => {
                input.arguments = Some(value.into());
                kept.push((name, for_headers(value, &mut 1000)));
            }
            "inputResponses" if value.is_object() => input.responses = value.into(),
            _ => kept.push((name, value.into())),
        }
    }
    (Json::object(kept), input)
}

/// The arguments that a header could repeat, which rmcp compares with the headers.
fn for_headers(arguments: JsonRef<'_>, room: &mut usize) -> Json {
    let mut kept = Vec::new();
    for (name, value) in arguments.fields().filter(|(name, _)| !name.starts_with("$serde_json")) {
        let Some(left) = room.checked_sub(1) else { break };
        *room = left;
        kept.extend(match value.kind() {
            JsonKind::Object => Some((name, for_headers(value, room))),
            JsonKind::Number if value.text().len() > 20 || value.text().contains(['e', 'E']) => None,
            JsonKind::Array => None,
            _ => (value.text().len() <= LONG_TEXT).then(|| (name, value.into())),
        });
    }
    Json::object(kept)
}

/// The result of a request of ours, as the client wrote it.
pub(crate) fn answer(result: &ClientResult) -> Json {
    let carrier = Json::of(result).unwrap_or_default();
    carrier.at(KEY).as_str().and_then(|text| Json::parse_within(&text, usize::MAX).ok()).unwrap_or_default()
}

/// A `_meta` whose `fields` will join the object that holds it, in place of any of the same name.
pub(crate) fn carrying(fields: &Json) -> MetaObject {
    MetaObject([(KEY.to_owned(), fields.text().into())].into_iter().collect())
}

/// One of our messages as the client is to get it. `None` if it carries nothing.
pub(crate) fn unpack(message: &str) -> Option<Json> {
    let message = Json::parse_within(message.contains(KEY).then_some(message)?, usize::MAX).ok()?;
    let (place, holder) = message.view().fields().find(|(name, _)| name == "result" || name == "params")?;
    let carried = Json::parse_within(&holder.at("_meta").at(KEY).as_str()?, usize::MAX).ok()?;
    let meta = Json::object(holder.at("_meta").fields().filter(|(name, _)| name != KEY));
    let own = holder.fields().filter(|(name, _)| name != "_meta" && carried.view().get(name).is_none());
    let meta = (meta.text() != "{}").then(|| ("_meta".into(), meta.view()));
    Some(message.with(&place, Json::object(own.chain(carried.view().fields()).chain(meta))))
}
