//! A host that keeps its own loop and its own client, and takes only the planner and the call runtime.
//!
//! Run it with `cargo run --example own_loop`. It uses nothing of `toolyard-agent`.

use std::error::Error;

use serde::Deserialize;
use toolyard_core::{Planner, ToolCallRuntime};
use toolyard_extension_api::serde_json::{self, Value, json};
use toolyard_extension_api::{
    CancellationToken, History, JsonSchema, ModelInfo, ProviderInfo, ResponseItem, StepSettings, ToolShapes,
    TurnOutcome, schemars, tool_fn,
};

#[derive(Deserialize, JsonSchema)]
struct FindOrder {
    /// The order number.
    id: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let find = tool_fn("find_order", "Look up an order.", |args: FindOrder, _call| async move {
        Ok(format!("Order {} has shipped.", args.id))
    });
    let planner = Planner::builder().tool(find).build();
    let settings =
        StepSettings::new(ModelInfo::new("my-model"), ProviderInfo::new("mine", ToolShapes::Native));
    let turn = planner.thread().build().turn();
    let mut history = History::from_iter([ResponseItem::user("Where is order 42?")]);

    loop {
        let router = planner.plan(&turn.step(settings.clone(), history.clone())).await;
        if let Some(problem) = router.error() {
            return Err(problem.to_string().into());
        }
        let input: Vec<_> = history.items().collect();
        let response =
            post(&json!({"model": "my-model", "input": input, "tools": router.model_visible_specs()}));

        // Cancelling this token, from a Ctrl-C handler say, aborts the calls. Each still gets its output.
        let mut calls = ToolCallRuntime::new(router, CancellationToken::new());
        for item in response {
            // A call starts here, so a streaming client submits each item as it arrives.
            history.push(calls.submit(serde_json::from_value(item)?));
        }
        let drained = calls.drain().await;
        let answered = drained.entries.is_empty();
        history.extend(drained.entries);
        if let Some(fatal) = drained.fatal {
            planner.finish_turn(&turn, TurnOutcome::Failed).await;
            return Err(fatal.into());
        }
        if answered {
            break;
        }
    }
    planner.finish_turn(&turn, TurnOutcome::Completed).await;

    for item in history.items() {
        println!("{}", json!(item));
    }
    Ok(())
}

/// Stands in for your client of the Responses API: it asks for the order, then repeats what the tool said.
fn post(request: &Value) -> Vec<Value> {
    let last = request["input"].as_array().and_then(|input| input.last());
    vec![match last.and_then(|item| item.get("output")) {
        None => {
            json!({"type": "function_call", "call_id": "c1", "name": "find_order", "arguments": r#"{"id":42}"#})
        }
        Some(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    }]
}
