//! The settings that each Claude model refuses, and the forms of `tool_choice`.

use crate::server::api::Incoming;
use crate::server::field::Checked;

const MIN_THINKING_BUDGET: u64 = 1024;
const FIRST_VERSION_WITHOUT_TEMPERATURE: &str = "2026-10-21";

pub(super) fn check(request: &Incoming<'_>) -> Checked {
    let Incoming { body, model, .. } = request;
    let temperature = body.get("temperature");
    let removed = request.http.header("anthropic-version") >= Some(FIRST_VERSION_WITHOUT_TEMPERATURE);
    temperature.require(!(removed && temperature.is_set()), "Extra inputs are not permitted")?;
    tool_choice(request)?;
    if !model.is_claude() {
        return Ok(());
    }
    thinking(request)?;
    if temperature.value.as_f64().is_some_and(|value| value != 1.0) {
        refuse_if(model.claude_in((4, 7)..), "`temperature` is deprecated for this model.")?;
        let thinks = matches!(body.get("thinking").kind(), "enabled" | "adaptive");
        refuse_if(thinks, "`temperature` may only be set to 1 when thinking is enabled.")?;
    }
    let prefilled = body.get("messages").list()?.last().is_some_and(|last| last.value["role"] == "assistant");
    let fault = "This model does not support assistant message prefill. The conversation must end with a user message.";
    refuse_if(prefilled && model.claude_in((4, 6)..), fault)
}

fn refuse_if(broken: bool, fault: impl Into<String>) -> Checked {
    if broken { Err(fault.into()) } else { Ok(()) }
}

fn thinking(Incoming { body, model, http, .. }: &Incoming<'_>) -> Checked {
    let thinking = body.get("thinking");
    let always_thinks =
        model.has("fable") || model.has("mythos") || (model.claude_in((5, 5)..) && !model.has("haiku"));
    let unsupported = match thinking.kind() {
        "enabled" => model.claude_in((4, 7)..),
        "disabled" => always_thinks,
        "between_tools" => !(model.has("sonnet") && model.claude_in((5, 5)..=(5, 5))),
        "adaptive" => {
            refuse_if(model.claude_in(..=(4, 5)), "adaptive thinking is not supported on this model")?;
            false
        }
        _ => {
            return thinking
                .require(!thinking.is_set(), "expected the type `adaptive`, `enabled` or `disabled`");
        }
    };
    let fault = format!(
        "\"thinking.type.{}\" is not supported for this model. \
         Use \"thinking.type.adaptive\" and \"output_config.effort\" to control thinking behavior.",
        thinking.kind()
    );
    refuse_if(unsupported, fault)?;
    if thinking.kind() == "enabled" {
        let budget = thinking.get("budget_tokens");
        let fault = format_args!("Input should be greater than or equal to {MIN_THINKING_BUDGET}");
        budget.require(budget.value.as_u64() >= Some(MIN_THINKING_BUDGET), fault)?;
        let no_room = body.value["max_tokens"].as_u64() <= budget.value.as_u64();
        refuse_if(no_room, "`max_tokens` must be greater than `thinking.budget_tokens`.")?;
    }
    let mut betas = http.headers().filter(|(name, _)| *name == "anthropic-beta");
    let (binding, in_beta) =
        (thinking.get("block_binding"), betas.any(|(_, list)| list.contains("thinking-binding-controls")));
    binding.require(in_beta || !binding.is_set(), "Extra inputs are not permitted")
}

fn tool_choice(Incoming { body, model, .. }: &Incoming<'_>) -> Checked {
    let (choice, tools) = (body.get("tool_choice"), body.get("tools").list()?);
    if !choice.is_set() {
        return Ok(());
    }
    choice.require(!tools.is_empty(), "is allowed only with `tools`")?;
    match choice.kind() {
        "none" => return choice.only(&["type"]),
        "auto" => return choice.only(&["type", "disable_parallel_tool_use"]),
        "any" => choice.only(&["type", "disable_parallel_tool_use"])?,
        "tool" => {
            choice.only(&["type", "name", "disable_parallel_tool_use"])?;
            let name = choice.get("name").text()?;
            let declared = tools.iter().any(|tool| tool.value["name"] == name);
            choice.require(declared, format_args!("Tool '{name}' not found in provided tools"))?;
        }
        _ => return choice.refuse("expected the type `auto`, `any`, `tool` or `none`"),
    }
    let never_forced = model.claude_in((5, 1)..) && !model.has("haiku");
    choice.require(!never_forced, "type \"tool\" and \"any\" are not supported for this model.")?;
    let has_budget = model.is_claude() && body.get("thinking").kind() == "enabled";
    refuse_if(has_budget, "Thinking may not be enabled when tool_choice forces tool use.")
}
