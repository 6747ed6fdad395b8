//! The tools as Claude Code's hooks expect them.

use toolyard_extension_api::serde_json::{self, Map, Value};
use toolyard_extension_api::{FunctionCallError, HookInput, ToolInvocation, ToolPayload};

use crate::target::Target;

/// A call's arguments with an absolute `path`, and without nulls.
pub(crate) fn arguments(call: &ToolInvocation) -> Map<String, Value> {
    let mut fields: Map<_, _> = serde_json::from_str(call.payload().text()).unwrap_or_default();
    fields.retain(|_, value| !value.is_null());
    if let Ok(target) = Target::of(call) {
        fields.insert("path".into(), target.path.to_string_lossy().into());
    }
    fields
}

/// What has the name `to` already gives way, so that a model cannot show hooks one value and use another.
pub(crate) fn rename(fields: &mut Map<String, Value>, from: &str, to: &str) {
    fields.remove(to);
    if let Some(value) = fields.remove(from) {
        fields.insert(to.into(), value);
    }
}

pub(crate) fn view(name: &str, aliases: &[&str], fields: Map<String, Value>) -> HookInput {
    let mut view = HookInput::new(name, Value::Object(fields));
    view.aliases = aliases.iter().map(|alias| (*alias).to_owned()).collect();
    view
}

/// The payload for a hook's rewrite, once `restore` has given the fields their own names.
pub(crate) fn payload(
    input: Value,
    restore: impl FnOnce(&mut Map<String, Value>),
) -> Result<ToolPayload, FunctionCallError> {
    let Value::Object(mut fields) = input else {
        return Err(FunctionCallError::respond(
            "Tool call blocked: a hook rewrote its input to one that is no object.",
        ));
    };
    restore(&mut fields);
    Ok(ToolPayload::function(Value::Object(fields).to_string()))
}
