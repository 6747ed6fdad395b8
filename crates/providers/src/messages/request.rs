use bytes::Bytes;
use serde_json::{Value, json};
use toolyard_extension_api::{Carried, Json, Schema, ToolSpec};
use toolyard_lowering::Lowered;

use super::conversation::Conversation;
use super::tools;
use crate::api::Request;
use crate::body::{Body, Elements};
use crate::draft::{Choice, Draft, Format, Settings, Thinking, group};

/// The start of a conversation, as it goes out.
#[derive(Clone, Default)]
struct Written {
    system: Elements,
    messages: Elements,
    has_calls: bool,
}

/// What is kept from one request to the next, and the rest.
fn conversation(draft: &Draft, lowered: &Lowered<'_>) -> serde_json::Result<[Written; 2]> {
    let (settled, instructions) = (lowered.settled_input(), draft.instructions());
    draft.carry(settled, |written: &mut Carried<Written>| {
        let new = settled.shared_from(written.entries).map(|entry| &**entry);
        let new = Conversation::new(instructions, written.entries, new);
        if let Some((messages, entries)) = new.before_markers() {
            let mut longer = std::mem::take(written);
            longer.value.system.extend(&new.system)?;
            longer.value.messages.extend(messages)?;
            longer.value.has_calls |= new.has_calls;
            longer.entries += entries;
            *written = longer;
        }
        let open = Conversation::new(instructions, written.entries, lowered.input_from(written.entries));
        let (system, messages) = (Elements::of(open.system)?, Elements::of(open.messages)?);
        Ok([written.value.clone(), Written { system, messages, has_calls: open.has_calls }])
    })
}

pub(super) fn body(request: &Request<'_>) -> serde_json::Result<Vec<Bytes>> {
    let Request { model, draft, lowered } = request;
    let Draft { prompt, settings, .. } = draft;
    let [kept, open] = conversation(draft, lowered)?;

    let (tools, tool_choice) = if !lowered.tools().is_empty() {
        let tools = Elements::of_tools(lowered.tools(), "messages", tools::write)?;
        let parallel = prompt.parallel_tool_calls && model.supports_parallel_tool_calls;
        (Some(tools), Some(tool_choice(&draft.choice, parallel)))
    } else if kept.has_calls || open.has_calls {
        // Some servers refuse calls in the history of a request that declares no tool.
        let spec = ToolSpec::function("no_tools", "No tool can be called now.", Schema::no_parameters());
        (Some(tools::write(&[spec])?), Some(json!({"type": "none"})))
    } else {
        (None, None)
    };

    let format = match &draft.format {
        Some(Format::Schema(schema)) => {
            Some(Json::object([("schema", schema.json())]).with("type", "json_schema"))
        }
        _ => None,
    };
    let effort = settings.thinking.effort().filter(|_| settings.thinking != Thinking::Off);
    let output = [("effort", effort.map(Json::from)), ("format", format)];
    let output: Vec<_> = output.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let mut body = Body::default();
    body.field("model", &model.name)?;
    body.field("stream", &true)?;
    if let Some(tools) = tools {
        body.list("tools", [tools])?;
    }
    if !kept.system.is_empty() || !open.system.is_empty() {
        body.list("system", [kept.system, open.system])?;
    }
    body.list("messages", [kept.messages, open.messages])?;
    body.finish(&draft.fields(
        [
            ("max_tokens", settings.max_output_tokens.into()),
            ("tool_choice", tool_choice.into()),
            ("thinking", thinking(settings)),
        ],
        ("output_config", (!output.is_empty()).then(|| Json::object(output))),
    ))
}

fn tool_choice(choice: &Choice, parallel: bool) -> Value {
    let (kind, name) = match choice {
        Choice::None => return json!({"type": "none"}),
        Choice::Auto | Choice::Subset(_) => ("auto", None),
        Choice::Required => ("any", None),
        Choice::Tool(tool) => ("tool", Some(&*tool.name)),
    };
    group([("type", kind.into()), ("name", name.into()), ("disable_parallel_tool_use", (!parallel).into())])
}

fn thinking(settings: &Settings) -> Value {
    let (kind, budget) = match settings.thinking {
        Thinking::Unset if settings.summary.is_none() => return Value::Null,
        Thinking::Unset | Thinking::Level(_) => ("adaptive", None),
        Thinking::Off => ("disabled", None),
        Thinking::Budget(tokens) => ("enabled", Some(tokens)),
    };
    let display = settings.summary.map(|_| "summarized");
    group([("type", kind.into()), ("budget_tokens", budget.into()), ("display", display.into())])
}
