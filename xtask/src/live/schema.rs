//! In one turn with an output schema, a tool is called and the answer holds its result.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;
use toolyard::ToolExposure;

use super::conversation::{CELSIUS, Conversation, QUESTION, WEATHER};
use super::target::Target;
use super::verdict::FellShort;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reading {
    celsius: f64,
}

pub(super) async fn check(target: &Target<'_>) -> Result<String> {
    let schema = json!({
        "type": "object",
        "properties": {"celsius": {"type": "integer"}},
        "required": ["celsius"],
        "additionalProperties": false,
    });
    println!("schema: {schema}");
    let conversation = Conversation::new(target, ToolExposure::Direct)?;
    let exchange = conversation.ask(QUESTION, Some(schema.into())).await?;
    let first = &exchange.prompts[0];
    ensure!(conversation.offered(first, WEATHER), "`{WEATHER}` was not offered");
    if !exchange.called(WEATHER) {
        ensure!(
            first.output_schema.is_none(),
            "no tool was called, and the schema was sent as the format beside the tools, which many servers take to \
             forbid calls"
        );
        Err(FellShort(format!("it made no successful call of `{WEATHER}`")))?;
    }
    let Reading { celsius } = serde_json::from_str(&exchange.answer)
        .context("the turn completed with an answer that does not fit the schema")?;
    ensure!(
        celsius == f64::from(CELSIUS),
        FellShort(format!("its answer fits the schema, and says {celsius} where the tool said {CELSIUS}"))
    );
    Ok(format!("the model called `{WEATHER}`, and its answer fits the schema and has the result, {CELSIUS}"))
}
