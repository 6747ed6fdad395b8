use serde::Serialize;
use serde_json::{Value, json};
use toolyard_extension_api::{ResponseItem, ToolList, strict_mode_fault};

use crate::api::Request;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Input<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a ToolList>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'static str>,
    parallel_tool_calls: bool,
    store: bool,
    stream: bool,
    include: [&'static str; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    AdditionalTools {
        role: &'static str,
        tools: &'a ToolList,
    },
    #[serde(untagged)]
    Item(&'a ResponseItem),
}

pub(super) fn body(request: &Request<'_>, lite: bool) -> serde_json::Result<Vec<u8>> {
    let Request { model, sampling, prompt, lowered } = request;
    let tools = lowered.tools();
    let instructions = prompt.instructions.as_deref().filter(|text| !text.is_empty());
    let lite_instructions = instructions.filter(|_| lite).map(ResponseItem::developer);
    let items = lite_instructions.iter().chain(lowered.input().map(|entry| &entry.item)).map(Input::Item);
    let lite_tools = lite.then_some(Input::AdditionalTools { role: "developer", tools });
    let text = prompt.output_schema.as_ref().map(|schema| {
        let strict = strict_mode_fault(schema).is_none();
        json!({"format": {"type": "json_schema", "name": "answer", "strict": strict, "schema": schema}})
    });
    serde_json::to_vec(&Body {
        model: &model.name,
        instructions: instructions.filter(|_| !lite),
        input: lite_tools.into_iter().chain(items).collect(),
        tools: (!lite).then_some(tools),
        tool_choice: (!tools.is_empty()).then_some("auto"),
        parallel_tool_calls: prompt.parallel_tool_calls && model.supports_parallel_tool_calls && !lite,
        // The server keeps nothing, so reasoning must come back in a form that can be sent again.
        store: false,
        stream: true,
        include: ["reasoning.encrypted_content"],
        prompt_cache_key: prompt.cache_key.as_deref(),
        reasoning: sampling.reasoning_effort.as_ref().map(|effort| json!({"effort": effort})),
        text,
        temperature: sampling.temperature,
        max_output_tokens: sampling.max_output_tokens,
    })
}
