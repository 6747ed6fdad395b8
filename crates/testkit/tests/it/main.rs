//! The test kit, through its public API alone.

#![cfg(test)]

mod contract;
mod fixtures;
mod loopback;
mod model;
mod probe;
mod rules;
mod script;
mod server;
mod store;
mod strict;

use futures::StreamExt;
use toolyard_testkit::*;

fn ping() -> TypedTool<&'static str> {
    tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") })
}

fn prompt(items: impl IntoIterator<Item = ResponseItem>) -> Prompt {
    Prompt::new(History::from_iter(items), ToolList::default())
}

/// The model's next response to an empty conversation.
async fn events(model: &ScriptedModel) -> Vec<Result<ModelEvent, ModelError>> {
    model.stream(&prompt([])).await.unwrap().collect().await
}

async fn items(model: &ScriptedModel) -> Vec<serde_json::Value> {
    let items = events(model).await.into_iter().filter_map(|event| match event {
        Ok(ModelEvent::Item(item)) => Some(json!(item)),
        _ => None,
    });
    items.collect()
}
