//! The bytes sent to the model for one task, direct and scripted. `--nocapture` shows the figures.
//!
//! The task is to add up the value of a shop's unpaid orders. The model is scripted, but works its answer out from
//! what it was sent.

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard::code_mode::CodeMode;
use toolyard::providers::Provider;
use toolyard::{Agent, AgentBuilder, Feature, JsonSchema, ModelInfo, schemars, tool_fn};
use toolyard_testkit::{Reply, Request};

use crate::support::serve;

const SCRIPT: &str = "const ids = await tools.list_orders({});
const orders = await Promise.all(ids.map(id => tools.get_order({id})));
const lines = orders.filter(order => !order.paid).flatMap(order => order.lines);
text(lines.reduce((sum, line) => sum + line.count * line.unit_cents, 0));";

#[derive(Deserialize, JsonSchema)]
struct ListOrders {}

#[derive(Deserialize, JsonSchema)]
struct GetOrder {
    /// The order number.
    id: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Order {
    id: u64,
    customer: String,
    address: String,
    paid: bool,
    lines: Vec<Line>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Line {
    sku: String,
    title: String,
    count: u64,
    unit_cents: u64,
}

fn order(id: u64) -> Order {
    let line = |n: u64| Line {
        sku: format!("TP-{:05}", id * 31 + n),
        title: format!("Stoneware teapot, {} ml", 400 + 100 * n),
        count: 1 + (id + n) % 4,
        unit_cents: 1_250 + 35 * id + 200 * n,
    };
    Order {
        id,
        customer: format!("customer{id}@example.com"),
        address: format!("{id} Mill Lane, Leeds"),
        paid: id % 3 != 1,
        lines: (0..8).map(line).collect(),
    }
}

fn unpaid_cents(orders: impl Iterator<Item = Order>) -> u64 {
    let lines = orders.filter(|order| !order.paid).flat_map(|order| order.lines);
    lines.map(|line| line.count * line.unit_cents).sum()
}

fn with_shop(agent: AgentBuilder, orders: u64) -> AgentBuilder {
    let list = move |_: ListOrders, _call| async move { Ok((1..=orders).collect::<Vec<_>>()) };
    let get = |args: GetOrder, _call| async move { Ok(order(args.id)) };
    agent
        .tool(tool_fn("list_orders", "List the numbers of all orders.", list))
        .tool(tool_fn("get_order", "Look up an order by its number.", get).parallel())
}

/// The best that direct calls can do: every order is fetched in the same step.
fn direct() -> Vec<Reply> {
    let ids = |request: &Request| serde_json::from_str::<Vec<u64>>(&request.output("list")).unwrap();
    let get = |id: u64| Reply::call("get_order", json!({"id": id})).id(format!("get_{id}"));
    vec![
        Reply::call("list_orders", json!({})).id("list"),
        Reply::from_fn(move |request| ids(request).into_iter().map(get).collect()),
        Reply::from_fn(move |request| {
            let read = |id| serde_json::from_str(&request.output(&format!("get_{id}"))).unwrap();
            Reply::text(unpaid_cents(ids(request).into_iter().map(read)).to_string())
        }),
    ]
}

fn scripted() -> Vec<Reply> {
    vec![
        Reply::custom_call("exec", SCRIPT),
        Reply::from_fn(|request| Reply::text(request.output("call_1").lines().last().unwrap())),
    ]
}

/// Checks the answer, and adds up the bodies of all requests.
async fn bytes_sent(orders: u64, mode: Option<Feature>) -> usize {
    let replies = if mode.is_some() { scripted() } else { direct() };
    let requests = replies.len();
    let server = serve(replies);
    // With no known window, nothing is compacted.
    let provider = Provider::new("loopback", server.base_url()).native_tools(true);
    let model = provider.client(ModelInfo::new("some-model")).unwrap();
    let mut agent = with_shop(Agent::builder(model), orders).extension(CodeMode::new());
    if let Some(mode) = mode {
        agent = agent.feature(mode, true);
    }
    let thread = agent.build().unwrap().thread();
    let answer = thread.run("How many cents are the unpaid orders worth?").await.unwrap();
    assert_eq!(answer.text, unpaid_cents((1..=orders).map(order)).to_string());
    let length = |index| server.request(index).header("content-length").unwrap().parse::<usize>().unwrap();
    (0..requests).map(length).sum()
}

#[tokio::test]
async fn a_script_keeps_the_orders_out_of_the_requests() {
    let mut rows = Vec::new();
    for orders in [1, 20, 200] {
        let direct = bytes_sent(orders, None).await;
        let both = bytes_sent(orders, Some(Feature::CODE_MODE)).await;
        let only = bytes_sent(orders, Some(Feature::CODE_MODE_ONLY)).await;
        println!("{orders} orders: direct {direct} bytes, code mode {both}, code mode only {only}");
        rows.push((direct, both.max(only)));
    }
    assert!(rows[1].1 < rows[1].0, "{rows:?}");
    // Only the digits of the answer grow.
    assert!(rows[2].1 < rows[0].1 + 20, "{rows:?}");
}
