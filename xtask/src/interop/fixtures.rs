//! The tools that the conformance suite expects of a server, written as any author would write them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;
use toolyard_core::Planner;
use toolyard_extension_api::{
    ContentItem, Contribution, EventKind, Form, FormReply, FunctionCallError, Json, NoArguments, StepContext,
    Text, ToolContributor, ToolError, ToolExecutor, ToolInvocation, ToolOutput, ToolSpec, TypedTool,
    UserInput, async_trait, json, tool_fn,
};
use toolyard_serve_mcp::Client;

const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const WAV: &str = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==";

type Outcome = Result<ToolOutput, ToolError>;

pub(super) fn planner() -> Planner {
    let resource = json!({"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."}});
    let image = json!({"type": "image", "data": PNG, "mimeType": "image/png"});
    let blocks = |blocks: Value| ToolOutput::text("Some blocks.").with_mcp_result(json!({"content": blocks}));
    let fixed = [
        ("test_simple_text", ToolOutput::text("Some text.")),
        ("test_reconnection", ToolOutput::text("Done.")),
        (
            "test_image_content",
            ToolOutput::content(vec![ContentItem::image(format!("data:image/png;base64,{PNG}"))]),
        ),
        ("test_audio_content", blocks(json!([{"type": "audio", "data": WAV, "mimeType": "audio/wav"}]))),
        ("test_embedded_resource", blocks(json!([resource]))),
        ("test_multiple_content_types", blocks(json!([{"type": "text", "text": "All:"}, image, resource]))),
    ];
    let name = || fields(json!({"name": {"type": "string"}}));
    let ok = || fields(json!({"ok": {"type": "boolean"}}));
    let forms = [
        ("test_elicitation_sep1034_defaults", vec![("defaults", defaults())]),
        ("test_elicitation_sep1330_enums", vec![("choices", choices())]),
        ("test_streaming_elicitation", vec![("confirm", ok())]),
        ("test_input_required_result_elicitation", vec![("user_name", name())]),
        ("test_input_required_result_request_state", vec![("confirm", ok())]),
        ("test_input_required_result_tampered_state", vec![("confirm", ok())]),
        (
            "test_input_required_result_multi_round",
            vec![("step1", name()), ("step2", fields(json!({"color": {"type": "string"}})))],
        ),
    ];
    let mut tools: Vec<_> = fixed
        .into_iter()
        .map(|(name, output)| plain(name, move |_| std::future::ready(Ok(output.clone()))))
        .collect();
    tools.extend(forms.into_iter().map(|(name, forms)| plain(name, move |call| fill(call, forms.clone()))));
    tools.extend(["test_tool_with_logging", "test_logging_tool"].map(|name| plain(name, log)));
    tools.extend(
        [
            "test_missing_capability",
            "test_input_required_result_sampling",
            "test_input_required_result_capabilities",
        ]
        .map(|name| {
            plain(
                name,
                |call| async move { sample(&call, "capital_question", "The capital of France?").await },
            )
        }),
    );
    let has_extra = Arc::new(AtomicBool::new(false));
    let switch = Arc::clone(&has_extra);
    tools.extend([
        plain("test_error_handling", |_| async { Err(ToolError::respond("This tool always fails.")) }),
        plain("test_tool_with_progress", |call| async move {
            [0.0, 50.0, 100.0].into_iter().for_each(|done| call.progress(done, 100.0, ""));
            Ok(ToolOutput::text("Done."))
        }),
        plain("test_input_required_result_list_roots", |call| async move { roots(&call).await }),
        plain("test_input_required_result_multiple_inputs", move |call| async move {
            let form = fill(call.clone(), vec![("user_name", name())]);
            futures::future::try_join3(form, sample(&call, "greeting", "Greet me."), roots(&call))
                .await
                .map(|all| all.0)
        }),
        plain("test_trigger_tool_change", move |_| {
            switch.fetch_xor(true, Relaxed);
            async { Ok(ToolOutput::text("Changed.")) }
        }),
        tool_fn("test_sampling", "Samples.", |args: Prompt, call| async move {
            sample(&call, "sample", &args.prompt).await
        }),
        tool_fn("test_elicitation", "Asks.", |args: Message, call| async move {
            let schema = fields(json!({"username": {"type": "string"}, "email": {"type": "string"}}));
            Ok(ToolOutput::text(ask(&call, Form::new("fixture", args.message, schema)).await?))
        }),
    ]);
    let header = json!({"region": {"type": "string", "x-mcp-header": "Region"}});
    let planner = Planner::builder()
        .extension(Extra(has_extra))
        .tool(Declared("json_schema_2020_12_tool", rich_schema()))
        .tool(Declared("test_custom_headers", fields(header)));
    tools.into_iter().fold(planner, |planner, tool| planner.tool(tool.parallel())).build()
}

#[derive(serde::Deserialize, toolyard_extension_api::JsonSchema)]
#[schemars(crate = "toolyard_extension_api::schemars")]
struct Prompt {
    prompt: String,
}

#[derive(serde::Deserialize, toolyard_extension_api::JsonSchema)]
#[schemars(crate = "toolyard_extension_api::schemars")]
struct Message {
    message: String,
}

fn plain<Done: Future<Output = Outcome> + Send + 'static>(
    name: &str,
    handler: impl Fn(ToolInvocation) -> Done + Send + Sync + 'static,
) -> TypedTool<ToolOutput> {
    tool_fn(name, "A fixture.", move |_: NoArguments, call| handler(call))
}

fn fields(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

async fn log(call: ToolInvocation) -> Outcome {
    ["Started", "Working", "Done"]
        .into_iter()
        .for_each(|text| call.emit(EventKind::Notification(Text::new(text))));
    Ok(ToolOutput::text("Logged."))
}

async fn ask(call: &ToolInvocation, form: Form) -> Result<String, ToolError> {
    let user = call.capability::<dyn UserInput>().ok_or("nobody can be asked")?;
    Ok(match user.fill(call, &form).await? {
        Some(FormReply::Filled(content)) => format!("action=accept, content={content}"),
        other => format!("action={other:?}"),
    })
}

async fn fill(call: ToolInvocation, forms: Vec<(&'static str, Value)>) -> Outcome {
    let mut replies = Vec::new();
    for (source, schema) in forms {
        replies.push(ask(&call, Form::new(source, "Please fill this in.", schema)).await?);
    }
    Ok(ToolOutput::text(format!("state-ok: {}", replies.join("; "))))
}

async fn request(call: &ToolInvocation, key: &str, method: &str, params: Value) -> Outcome {
    let client = call.capability::<Client>().ok_or("this is no MCP client")?;
    let result: Json = client.request(call, key, method, params).await?;
    Ok(ToolOutput::text(result.text()))
}

async fn sample(call: &ToolInvocation, key: &str, prompt: &str) -> Outcome {
    let params = json!({"messages": [{"role": "user", "content": {"type": "text", "text": prompt}}], "maxTokens": 100});
    request(call, key, "sampling/createMessage", params).await
}

async fn roots(call: &ToolInvocation) -> Outcome {
    request(call, "client_roots", "roots/list", json!({})).await
}

fn defaults() -> Value {
    fields(json!({
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": true},
    }))
}

fn choices() -> Value {
    let (bare, titled) = (
        ["option1", "option2", "option3"],
        [1, 2, 3].map(|n| json!({"const": format!("value{n}"), "title": n.to_string()})),
    );
    fields(json!({
        "untitledSingle": {"type": "string", "enum": bare},
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": bare}},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    }))
}

fn rich_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"street": text, "city": text}}},
        "properties": {"name": text, "address": {"$ref": "#/$defs/address"}, "contactMethod": text, "phone": text, "email": text},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    })
}

/// A tool whose schema matters, and which gives its input back.
struct Declared(&'static str, Value);

#[async_trait]
impl ToolExecutor for Declared {
    fn spec(&self) -> ToolSpec {
        ToolSpec::function(self.0, "A fixture.", self.1.clone())
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::text(call.payload().text()))
    }
}

/// A tool that comes and goes.
struct Extra(Arc<AtomicBool>);

impl ToolContributor for Extra {
    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        tools.add_if(self.0.load(Relaxed), Declared("extra", fields(json!({}))), "it is switched off");
    }
}
