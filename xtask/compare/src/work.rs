//! The work that both libraries are given, and what must come of it.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard::{JsonSchema, schemars};

pub const QUESTION: &str = "Where are my orders?";
pub const ANSWER: &str = "Shipped.";
pub const DESCRIPTION: &str = "Look up an order in one of the shop's warehouses, and say where it is.";

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// The order number.
    id: usize,
    /// How long the look-up takes, in milliseconds.
    millis: u64,
}

/// The handler of every tool.
pub async fn handle(Arguments { id, millis }: Arguments) -> String {
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
    output(id)
}

pub fn output(id: usize) -> String {
    format!("Order {id} has shipped.")
}

pub fn arguments(id: usize, millis: u64) -> Value {
    json!({"id": id, "millis": millis})
}

pub fn tool_name(index: usize) -> String {
    format!("find_order_{index}")
}

/// A turn of two requests: the first is answered with `calls` calls, and the second with text.
#[derive(Clone, Copy)]
pub struct Shape {
    pub tools: usize,
    pub calls: usize,
}

impl Shape {
    /// The id, tool and arguments of each call. They go round the tools.
    pub fn calls(self) -> impl Iterator<Item = (String, String, Value)> {
        (0..self.calls).map(move |id| (format!("call_{id}"), tool_name(id % self.tools), arguments(id, 0)))
    }

    /// Checks the second request of a turn, so that no row times a failure.
    pub fn check(self, offered: usize, outputs: &[String]) -> Result<()> {
        ensure!(offered == self.tools, "the model was offered {offered} tools of {}", self.tools);
        let expected: Vec<_> = (0..self.calls).map(output).collect();
        ensure!(outputs == expected, "the model received {outputs:?}, and not {expected:?}");
        Ok(())
    }
}

pub fn check_answer(text: &str) -> Result<()> {
    ensure!(text == ANSWER, "the turn's answer is {text:?}, and not {ANSWER:?}");
    Ok(())
}
