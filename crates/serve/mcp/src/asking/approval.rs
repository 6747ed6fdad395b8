//! An approval as a form: what would be done, and what counts as a yes.

use toolyard_extension_api::{ApprovalRequest, Decision, Json, ToolInvocation};
use toolyard_serve_threads::{Diffs, describe_approval};
use toolyard_text::revealed;

const ALWAYS: &str = "always";

/// The message and the schema. `None` if the action is of a kind that cannot be shown in full.
pub(super) fn form(
    call: &ToolInvocation,
    request: &ApprovalRequest<'_>,
    standing: Option<&str>,
) -> Option<(String, Json)> {
    let message = describe_approval(call, request, Diffs::Included)?;
    let always = standing.map(|words| {
        let description = format!("Also allow, for the rest of this session: {}", revealed(words));
        let field = [("type", "boolean"), ("title", "Do not ask again"), ("description", &description)];
        (ALWAYS, Json::object(field).with("default", false))
    });
    let schema = Json::object([("type", "object".into()), ("properties", Json::object(always))]);
    Some((message, schema))
}

/// Of a form that was accepted. A client that has added a switch of its own, and left it off, has not said yes.
pub(super) fn decision(content: &Json, offers_always: bool) -> Decision {
    if content.view().fields().any(|(name, value)| name != ALWAYS && value == false) {
        Decision::Deny("the answer was no clear yes".into())
    } else if offers_always && content.at(ALWAYS) == true {
        Decision::AllowForThread
    } else {
        Decision::Allow
    }
}
