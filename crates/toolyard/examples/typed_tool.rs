//! A typed tool and its tests.
//!
//! `cargo run --example typed_tool` prints what a model is told; `cargo test --example typed_tool` runs the tests.

use serde::{Deserialize, Serialize};
use toolyard::{JsonSchema, ToolError, ToolExecutor, schemars, serde_json, tool_fn};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FindOrder {
    /// The order number.
    id: u64,
}

#[derive(Serialize, JsonSchema)]
struct Order {
    item: &'static str,
    shipped: bool,
}

fn find_order() -> impl ToolExecutor {
    tool_fn("find_order", "Look up an order by its number.", |args: FindOrder, _call| async move {
        match args.id {
            42 => Ok(Order { item: "teapot", shipped: true }),
            id => {
                Err(ToolError::respond(format!("There is no order {id}. Ask the user to check the number.")))
            }
        }
    })
    .parallel()
}

fn main() -> Result<(), serde_json::Error> {
    println!("{}", serde_json::to_string_pretty(&find_order().spec())?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use toolyard_testkit::{Agent, CallOutcome, Probe, Reply, ScriptedModel, check_contract, json};

    use super::find_order;

    #[tokio::test]
    async fn it_keeps_the_tool_contract() {
        check_contract(find_order(), [json!({"id": 42})]).await.unwrap();
    }

    #[tokio::test]
    async fn an_unknown_order_is_a_failure_that_says_what_to_do() {
        let report = Probe::of_tool(find_order()).call("find_order", json!({"id": 7})).await;

        assert_eq!(report.outcome, CallOutcome::Failed);
        assert_eq!(report.text(), "There is no order 7. Ask the user to check the number.");
    }

    #[tokio::test]
    async fn the_model_receives_the_order() {
        let model = ScriptedModel::new([
            Reply::call("find_order", json!({"id": 42})),
            Reply::text("It has shipped."),
        ]);
        let agent = Agent::builder(model.clone()).tool(find_order()).build().unwrap();

        agent.thread().run("Where is order 42?").await.unwrap();

        assert_eq!(model.request(0).tool_names(), ["find_order"]);
        assert_eq!(model.request(1).output_json("call_1"), json!({"item": "teapot", "shipped": true}));
    }
}
