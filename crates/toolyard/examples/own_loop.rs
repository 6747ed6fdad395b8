//! A host that keeps its own loop and its own client, and takes only the planner and the call runtime.
//!
//! Run it with `cargo run --example own_loop`. It uses nothing of `toolyard-agent`.

use std::error::Error;

use serde::Deserialize;
use toolyard_core::{Planner, ToolCallRuntime};
use toolyard_extension_api::serde_json::{self, Value, json};
use toolyard_extension_api::{
    CancellationToken, History, JsonSchema, ModelInfo, ProviderInfo, ResponseItem, StepSettings, StopReason,
    ToolShapes, TurnOutcome, schemars, tool_fn,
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
    // Cancelling this token, from a Ctrl-C handler say, aborts the calls. Each still gets its output.
    let cancel = CancellationToken::new();

    let result: Result<(), Box<dyn Error>> = async {
        loop {
            let router = planner.plan(&turn.step(settings.clone(), history.clone())).await;
            if let Some(problem) = router.error() {
                return Err(problem.to_string().into());
            }
            let input: Vec<_> = history.items().collect();
            let request = json!({"model": "my-model", "input": input, "tools": router.model_visible_specs()});
            let items: Vec<ResponseItem> = serde_json::from_value(post(&request).into())?;
            let has_calls = items.iter().any(|item| item.call_kind().is_some());

            let mut calls = ToolCallRuntime::new(router, cancel.clone());
            // A call starts when it is submitted, so a streaming client submits each item as it arrives.
            history.extend(items.into_iter().map(|item| calls.submit(item)));
            // Pass on the response's real reason: a call that the token limit cut off is then not run.
            calls.stopped(StopReason::Finished);
            let drained = calls.drain().await;
            history.extend(drained.entries);
            match drained.fatal {
                Some(fatal) => return Err(fatal.into()),
                None if has_calls => {}
                None => return Ok(()),
            }
        }
    }
    .await;
    // Ends whatever tools have left running, and then tells the observers.
    cancel.cancel();
    planner
        .finish_turn(&turn, if result.is_ok() { TurnOutcome::Completed } else { TurnOutcome::Failed })
        .await;

    for item in history.items() {
        println!("{}", json!(item));
    }
    result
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
