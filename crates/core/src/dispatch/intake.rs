//! Reads what a model or a tool sent into a payload, or into the reason why it cannot run.

use toolyard_extension_api::{
    Json, JsonError, PayloadKind, PlannedTool, ResponseItem, SchemaCheck, SchemaError, ToolChoice, ToolName,
    ToolPayload, off_worker_if, preview,
};
use toolyard_thread::CUT_OFF;

use super::names::{is_lowered, spell, unflatten, unsupported};
use crate::limits::Limits;
use crate::router::ToolRouter;

const UNPARSED: &str = "failed to parse function arguments";
/// `serde_json` reads an object that starts with such a key as the JSON in its string, which no hook or check has seen.
const RESERVED: &str = "\"$serde_json::private::";
/// Text up to this size is read in about a millisecond.
const MAX_INLINE_BYTES: usize = 64 * 1024;

/// Runs `work` on a call's input. If that or its schema is long, it runs off the async workers.
pub(super) async fn reading<T: Send + 'static>(
    planned: Option<&PlannedTool>,
    input_bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let schema_bytes = planned.and_then(PlannedTool::argument_check).map_or(0, SchemaCheck::cost_in_bytes);
    off_worker_if(input_bytes.max(schema_bytes) > MAX_INLINE_BYTES, work).await
}

/// A call that is ready for the queue.
pub(super) struct Request {
    pub(super) tool: ToolName,
    pub(super) payload: ToolPayload,
    /// What the model reads in place of a result.
    pub(super) refusal: Option<String>,
    /// Whether a response that stops here may have cut the input off.
    pub(super) doubtful: bool,
}

impl Request {
    /// `None` if the item is no local call. Input that an API would refuse to take back is replaced in `item`.
    pub(super) fn of_item(router: &ToolRouter, item: &mut ResponseItem) -> Option<Self> {
        unflatten(router, item);
        let (kind, tool, cut_off) = (item.call_kind()?, item.tool_name()?, item.is_incomplete());
        let input = item.call_input()?.into_owned();
        let (mut request, replayable) = Self::read(router, tool, kind, input);
        if cut_off {
            request.cut_off();
        }
        if cut_off || !replayable {
            match item {
                // An object that came wrapped in a string, or with raw control characters, does run, and the history should say with what.
                ResponseItem::FunctionCall(call) if request.refusal.is_none() => {
                    call.arguments = request.payload.text().into();
                }
                ResponseItem::FunctionCall(call) => call.arguments = "{}".into(),
                ResponseItem::CustomToolCall(call) => call.input.clear(),
                ResponseItem::ToolSearchCall(call) => call.arguments = no_arguments(),
                _ => {}
            }
        }
        Some(request)
    }

    /// A call by a host, with the text that a model would send.
    pub(super) fn of_text(router: &ToolRouter, tool: ToolName, input: &str) -> Self {
        let kind = advertised_kind(router, &tool);
        Self::of_kind(router, tool, kind, input.to_owned())
    }

    /// A call that is on record.
    pub(super) fn of_kind(router: &ToolRouter, tool: ToolName, kind: PayloadKind, input: String) -> Self {
        Self::read(router, tool, kind, input).0
    }

    /// A call by a running tool.
    pub(super) fn nested(router: &ToolRouter, tool: ToolName, input: Json) -> Self {
        let kind = advertised_kind(router, &tool);
        let (input, misfit) = match input.view().as_str() {
            Some(text) if kind == PayloadKind::Custom => (text.into_owned(), false),
            _ => (input.to_string(), kind == PayloadKind::Custom),
        };
        let mut request = Self::read(router, tool, kind, input).0;
        let tool = &request.tool;
        if router.plan().get(tool).is_some_and(|planned| !planned.exposure().is_nestable()) {
            request.refusal =
                Some(format!("unsupported call: {tool} cannot be called from a script or another tool"));
        } else if misfit {
            request.refusal = Some(format!("`{tool}` takes a string"));
        }
        request
    }

    /// Refuses a call that the host ruled out for this step. Not every server holds its model to the choice.
    pub(super) fn hold_to(&mut self, router: &ToolRouter, choice: &ToolChoice) {
        if choice.allows(&self.tool) {
            return;
        }
        let allowed = match choice {
            ToolChoice::Tool(tool) => std::slice::from_ref(tool),
            ToolChoice::Only(tools) => tools,
            _ => &[],
        };
        let allowed: Vec<_> = allowed.iter().map(|tool| spell(router, tool)).collect();
        self.doubtful = false;
        self.refusal = Some(if allowed.is_empty() {
            "Tool call not run: no tool can be called in this step. Answer in words.".to_owned()
        } else {
            format!("Tool call not run: in this step you can call only {}.", allowed.join(", "))
        });
    }

    fn cut_off(&mut self) {
        self.refusal = Some(CUT_OFF.into());
        self.doubtful = false;
    }

    /// Also says whether the input can be sent back as it came.
    fn read(router: &ToolRouter, tool: ToolName, kind: PayloadKind, input: String) -> (Self, bool) {
        let planned = router.registry().get(&tool).map(|registered| registered.planned);
        let misdirected = match planned {
            None => Some(unsupported(router, &tool, kind)),
            Some(planned) => wrong_form(router, planned, kind),
        };
        let limits = &router.installed().limits;
        let limit = limits.max_argument_bytes;
        let mut reading = if input.len() > limit {
            Reading::too_long(kind, input.len(), limit)
        } else {
            Reading::of(planned, kind, input, limits)
        };
        reading.refusal = misdirected.or(reading.refusal);
        (
            Self { tool, payload: reading.payload, refusal: reading.refusal, doubtful: reading.doubtful },
            reading.replayable,
        )
    }
}

struct Reading {
    payload: ToolPayload,
    refusal: Option<String>,
    doubtful: bool,
    replayable: bool,
}

impl Reading {
    fn accepted(payload: ToolPayload) -> Self {
        Self { payload, refusal: None, doubtful: false, replayable: true }
    }

    fn refused(kind: PayloadKind, text: String, refusal: String) -> Self {
        let payload = match kind {
            PayloadKind::Custom => ToolPayload::custom(text),
            PayloadKind::ToolSearch => ToolPayload::tool_search(text, None),
            _ => ToolPayload::function(text),
        };
        Self { refusal: Some(refusal), ..Self::accepted(payload) }
    }

    fn too_long(kind: PayloadKind, size: usize, limit: usize) -> Self {
        let refusal = format!(
            "Tool call not run: its input has {size} bytes, over the limit of {limit}. Send less in one call."
        );
        Self { replayable: false, ..Self::refused(kind, String::new(), refusal) }
    }

    fn unread(kind: PayloadKind, input: String, error: &JsonError) -> Self {
        let advice = match error {
            JsonError::TooDeep => "Nest less",
            JsonError::TooManyValues(_) => "Send less in one call",
            _ => "Send one complete JSON object",
        };
        let refused = Self::refused(kind, input, format!("{UNPARSED}: {error}. {advice}."));
        Self { doubtful: matches!(error, JsonError::CutOff(_)), replayable: false, ..refused }
    }

    fn of(planned: Option<&PlannedTool>, kind: PayloadKind, input: String, limits: &Limits) -> Self {
        let (blank, max_values) = (input.trim().is_empty(), limits.max_argument_values);
        if kind == PayloadKind::Custom {
            return Self { doubtful: blank, ..Self::accepted(ToolPayload::custom(input)) };
        }
        let strict = if blank { Ok(Json::default()) } else { Json::parse_within(&input, max_values) };
        let is_json = strict.is_ok();
        let sent = match strict.or_else(|_| Json::parse_written(&input, max_values)) {
            Ok(sent) => sent,
            Err(error) => return Self::unread(kind, input, &error),
        };
        let replayable = is_json && sent.view().is_object();
        let sent = if sent.view().is_null() { no_arguments() } else { sent };
        let check = planned.and_then(PlannedTool::argument_check);
        let arguments = match check.and_then(|check| check.normalize(&sent)) {
            Some(mended) if mended.text().len() > limits.max_argument_bytes => {
                return Self::too_long(kind, mended.text().len(), limits.max_argument_bytes);
            }
            Some(mended) if mended.view().values() > max_values => {
                return Self::unread(kind, input, &JsonError::TooManyValues(max_values));
            }
            mended => mended.unwrap_or(sent),
        };
        let reading = if !arguments.view().is_object() {
            let refusal = format!("{UNPARSED}: expected a JSON object, and got {}", preview(&input));
            Self::refused(kind, input, refusal)
        } else if kind == PayloadKind::ToolSearch {
            // Checked here, because the payload has no place for a field that should be refused.
            match (check.map(|check| check.validate(&arguments)), arguments.at("query").as_str()) {
                (Some(Err(SchemaError::Mismatch(fault))), _) => {
                    Self::refused(kind, input, format!("{UNPARSED}: {fault}"))
                }
                (_, None) => Self::refused(kind, input, format!("{UNPARSED}: `query` must be a string")),
                (_, Some(query)) => {
                    let limit = arguments.at("limit").as_f64().map(|limit| limit as usize);
                    Self::accepted(ToolPayload::tool_search(query, limit))
                }
            }
        } else {
            Self::accepted(ToolPayload::function(arguments.text()))
        };
        Self { doubtful: blank, replayable, ..reading }
    }
}

fn no_arguments() -> Json {
    Json::empty_object()
}

/// The one check of a function's arguments, made after hooks have had their say. `Ok` may hold a warning.
pub(super) fn check_arguments(
    planned: &PlannedTool,
    payload: &ToolPayload,
) -> Result<Option<String>, String> {
    let (ToolPayload::Function { arguments, .. }, Some(check)) = (payload, planned.argument_check()) else {
        return Ok(None);
    };
    let arguments =
        Json::parse_within(arguments, usize::MAX).map_err(|error| format!("{UNPARSED}: {error}"))?;
    let mut pairs = arguments.view().tokens().zip(arguments.view().tokens().skip(1));
    if arguments.text().contains(RESERVED)
        && pairs.any(|(key, next)| key.starts_with(RESERVED) && next == ":")
    {
        return Err(format!("{UNPARSED}: a key that starts with `$serde_json::private::` is reserved"));
    }
    match check.validate(&arguments) {
        Ok(()) => Ok(None),
        Err(SchemaError::Mismatch(fault)) => Err(format!("{UNPARSED}: {fault}")),
        Err(unusable) => {
            Ok(Some(format!("the arguments of `{}` pass unchecked: {unusable}", planned.name())))
        }
    }
}

fn advertised_kind(router: &ToolRouter, tool: &ToolName) -> PayloadKind {
    router.plan().get(tool).and_then(|planned| planned.spec().payload_kind()).unwrap_or(PayloadKind::Function)
}

fn wrong_form(router: &ToolRouter, planned: &PlannedTool, sent: PayloadKind) -> Option<String> {
    let lowered = is_lowered(router);
    let expected = match planned.spec().payload_kind().filter(|kind| *kind != sent)? {
        PayloadKind::Custom if lowered => r#"as a function with one string: {"input": "…"}"#,
        PayloadKind::Custom => "as a freeform tool, with raw text and no JSON around it",
        PayloadKind::ToolSearch if lowered => r#"as a function: {"query": "…"}"#,
        PayloadKind::ToolSearch => "as a tool search",
        _ => "as a function, with a JSON object of arguments",
    };
    Some(format!("Tool call not run: call `{}` {expected}.", planned.name()))
}
