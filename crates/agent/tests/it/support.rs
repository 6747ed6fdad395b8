use std::time::Duration;

use serde_json::Value;
use toolyard_testkit::*;

/// An agent with `ping`; `hang`, which never ends; `broken`, which is fatal; and `left` and `reset` for the context.
pub(crate) fn agent(model: &(impl ModelClient + Clone)) -> AgentBuilder {
    let budget = |call: &ToolInvocation| call.capability::<dyn ContextBudget>().unwrap();
    Agent::builder(model.clone())
        .tool(tool_fn("ping", "Answer.", |_: NoArguments, _| async { Ok("pong") }))
        .tool(Barrier::new(usize::MAX).tool("hang"))
        .tool(tool_fn("broken", "Break.", |_: NoArguments, _| async {
            Err::<u8, _>(ToolError::fatal("corrupt"))
        }))
        .tool(tool_fn("left", "Count.", move |_: NoArguments, call| async move {
            Ok(budget(&call).tokens_left().await)
        }))
        .tool(tool_fn("reset", "Reset.", move |_: NoArguments, call| async move {
            budget(&call).request_new_window();
            Ok("asked")
        }))
}

/// A thread of that agent, and its model.
pub(crate) fn scripted(replies: impl IntoIterator<Item = Reply>) -> (Thread, ScriptedModel) {
    let model = ScriptedModel::new(replies);
    (agent(&model).build().unwrap().thread(), model)
}

pub(crate) fn call(tool: &str) -> Reply {
    Reply::call(tool, json!({}))
}

pub(crate) fn done() -> Reply {
    Reply::text("Done.")
}

/// Under paused time, lets everything run that can.
pub(crate) async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

/// Under paused time, a deadlock fails the test at once.
pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(3600), work).await.unwrap()
}

/// The turn's remaining events, as JSON.
pub(crate) async fn events(turn: &mut Turn) -> Vec<Value> {
    let mut events = Vec::new();
    while let Some(event) = soon(turn.next_event()).await {
        events.push(json!(event));
    }
    events
}

/// The first line of each item of the last request.
pub(crate) fn outline(model: &ScriptedModel) -> Vec<String> {
    model.last_request().outline().iter().map(|item| item.lines().next().unwrap().to_owned()).collect()
}
