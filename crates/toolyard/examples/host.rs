//! A host that takes the whole loop: it adds tools, starts a turn and shows its events.
//!
//! `cargo run --example host` needs no key, because its model is scripted. The tools are real.

use std::error::Error;

use serde::Deserialize;
use toolyard::builtins::{Builtins, CURRENT_TIME_REMINDER};
use toolyard::{Agent, EventKind, JsonSchema, ModelClient, json, schemars, tool_fn};
use toolyard_testkit::{Reply, ScriptedModel};

#[derive(Deserialize, JsonSchema)]
struct FindOrder {
    /// The order number.
    id: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    // A real provider goes here:
    // let model = toolyard::providers::Provider::openai().client(toolyard::ModelInfo::new("MODEL"))?;
    let model = ScriptedModel::new([
        Reply::call("find_order", json!({"id": 42})).and(Reply::call("clock.curr_time", json!({}))),
        Reply::from_fn(|request| Reply::text(request.outputs().join(" "))),
    ]);
    ask(model, "Where is order 42, and what time is it?").await
}

async fn ask(model: impl ModelClient, question: &str) -> Result<(), Box<dyn Error>> {
    let find = tool_fn("find_order", "Look up an order.", |args: FindOrder, _call| async move {
        Ok(format!("Order {} has shipped.", args.id))
    });
    let agent = Agent::builder(model)
        .instructions("You help the customers of a small shop.")
        .extension(Builtins::new())
        .feature(CURRENT_TIME_REMINDER, true)
        .tool(find.parallel())
        .build()?;

    // For the answer alone: `agent.thread().run(question).await?`.
    let mut turn = agent.thread().start(question);
    while let Some(event) = turn.next_event().await {
        match event.kind {
            EventKind::CallStarted(call) => println!("> {} {}", call.tool, call.input),
            EventKind::CallFinished(call) => println!("< {} {}: {}", call.tool, call.outcome, call.output),
            EventKind::Diagnostic(problem) => eprintln!("warning: {problem}"),
            _ => {}
        }
    }
    println!("{}", turn.finish().await?);
    Ok(())
}
