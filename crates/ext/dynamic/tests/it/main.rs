//! Dynamic tools, tested by what the model and the client receive.
#![allow(clippy::unwrap_used)]

mod calls;
mod planning;
mod resume;
mod rules;

use std::sync::{Arc, Mutex};

use toolyard_dynamic::{Declarations, DynamicAnswer, DynamicClient, DynamicTools};
use toolyard_testkit::serde_json::Value;
use toolyard_testkit::*;

/// Gives one answer to every call, and records the calls.
struct Client {
    answer: Result<Value, &'static str>,
    calls: Mutex<Vec<String>>,
}

impl Client {
    fn new(answer: Result<Value, &'static str>) -> Arc<Self> {
        Arc::new(Self { answer, calls: Mutex::default() })
    }

    fn saying(text: &str) -> Arc<Self> {
        Self::new(Ok(json!({"contentItems": [{"type": "inputText", "text": text}], "success": true})))
    }

    fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }
}

#[async_trait]
impl DynamicClient for Client {
    async fn call(&self, call: &ToolInvocation, arguments: Value) -> Result<DynamicAnswer, ToolError> {
        self.calls.lock().unwrap().push(format!("{} {arguments}", call.tool()));
        DynamicAnswer::from_json(&self.answer.clone()?)
    }
}

fn function(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    json!({"type": "function", "name": name, "description": "Look up a customer.", "inputSchema": schema})
}

fn deferred(name: &str) -> Value {
    with(function(name), "deferLoading", json!(true))
}

fn namespace(name: &str, tools: &[Value]) -> Value {
    json!({"type": "namespace", "name": name, "description": "Sales records.", "tools": tools})
}

fn with(mut entry: Value, field: &str, value: Value) -> Value {
    entry[field] = value;
    entry
}

fn declare(tools: &[Value]) -> Declarations {
    Declarations::from_json(&json!(tools)).unwrap()
}

/// `lookup`, and the deferred `crm.invoices`.
fn declarations() -> Declarations {
    declare(&[function("lookup"), namespace("crm", &[deferred("invoices")])])
}

fn agent(model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone()).extension(DynamicTools::new())
}

fn options(agent: AgentBuilder, client: Arc<dyn DynamicClient>) -> toolyard_agent::ThreadOptions {
    agent.build().unwrap().thread_options().data(declarations()).capability::<dyn DynamicClient>(client)
}
