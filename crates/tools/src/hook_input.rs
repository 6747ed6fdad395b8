use serde_json::{Value, json};
use toolyard_protocol::{Json, PayloadKind, ToolPayload};

use crate::{FunctionCallError, ToolInvocation};

/// A call as hooks see it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HookInput {
    /// The flat name that matchers test: `name` or `namespace__name`, unless the tool chooses another.
    pub name: String,
    /// Other names that match.
    pub aliases: Vec<String>,
    /// A function's arguments, `{"input": …}` for a freeform tool, or `{"query": …, "limit": …}` for a search.
    pub input: Json,
    /// What hooks see once the call has run, if that is not [`Self::input`].
    pub input_after: Option<Json>,
    /// Set by a tool that only continues a call which pre hooks have already seen.
    pub skip_pre_hooks: bool,
}

impl HookInput {
    /// A view under a name and with an input of the tool's choosing.
    pub fn new(name: impl Into<String>, input: impl Into<Json>) -> Self {
        let input = input.into();
        Self { name: name.into(), aliases: Vec::new(), input, input_after: None, skip_pre_hooks: false }
    }

    /// The default view of a call.
    pub fn of(call: &ToolInvocation) -> Self {
        let tool = call.tool();
        let name = match tool.namespace() {
            Some(namespace) => format!("{namespace}__{}", tool.name()),
            None => tool.name().to_owned(),
        };
        let input = match call.payload() {
            ToolPayload::Function { arguments, .. } => {
                Json::parse_within(arguments, usize::MAX).unwrap_or_default()
            }
            ToolPayload::ToolSearch { query, limit, .. } => json!({"query": query, "limit": limit}).into(),
            other => Json::object([("input", other.text())]),
        };
        Self::new(name, input)
    }

    /// The inverse of [`Self::of`].
    pub(crate) fn payload_from(kind: PayloadKind, input: Value) -> Result<ToolPayload, FunctionCallError> {
        let text = |key: &str| {
            let missing =
                format!("Tool call blocked: a hook rewrote its input to one without the string `{key}`.");
            input
                .get(key)
                .and_then(Value::as_str)
                .map(str::to_owned)
                .ok_or(FunctionCallError::respond(missing))
        };
        Ok(match kind {
            PayloadKind::Function => ToolPayload::function(input.to_string()),
            PayloadKind::ToolSearch => {
                let limit =
                    input.get("limit").and_then(Value::as_u64).and_then(|limit| limit.try_into().ok());
                ToolPayload::tool_search(text("query")?, limit)
            }
            _ => ToolPayload::custom(text("input")?),
        })
    }
}
