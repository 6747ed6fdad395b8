//! One suite for every API, through the real clients. The servers refuse whatever breaks their API's rules.

mod arguments;
mod calls;
mod faults;
mod history;
mod slips;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard::providers::{Client, Provider, WireApi};
use toolyard::tools::TypedTool;
use toolyard::{Agent, AgentBuilder, Defaults, JsonSchema, ModelInfo, schemars, tool_fn};
use toolyard_testkit::{Reply, ScriptedServer};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Api {
    Responses,
    LoweredResponses,
    Chat,
    Messages,
}

const APIS: [Api; 4] = [Api::Responses, Api::LoweredResponses, Api::Chat, Api::Messages];

impl Api {
    fn serve(self, replies: impl IntoIterator<Item = Reply>) -> ScriptedServer {
        match self {
            Self::Responses | Self::LoweredResponses => ScriptedServer::responses(replies).unwrap(),
            Self::Chat => ScriptedServer::chat(replies).unwrap(),
            Self::Messages => ScriptedServer::messages(replies).unwrap(),
        }
    }

    /// Each server is a provider of its own.
    fn provider(self, server: &ScriptedServer) -> Provider {
        let provider = Provider::new(server.base_url(), server.base_url());
        match self {
            Self::Responses => provider.native_tools(true),
            Self::LoweredResponses => provider.native_tools(false),
            Self::Chat => provider.wire_api(WireApi::Chat),
            Self::Messages => provider.wire_api(WireApi::Messages),
        }
    }

    fn client(self, server: &ScriptedServer) -> Client {
        self.provider(server).client(ModelInfo::new("some-model")).unwrap()
    }

    fn agent(self, server: &ScriptedServer) -> AgentBuilder {
        Agent::builder(self.client(server)).extension(Defaults::new()).instructions("Be brief.")
    }
}

/// Makes each case a module with a test for every API.
macro_rules! on_every_api {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            $crate::apis::on_every_api!(
                @$case: responses Responses, lowered_responses LoweredResponses, chat Chat, messages Messages
            );
        }
    )*};
    (@$case:ident: $($test:ident $api:ident),*) => {$(
        #[tokio::test]
        async fn $test() {
            let case = super::$case($crate::apis::Api::$api);
            tokio::time::timeout(std::time::Duration::from_secs(60), case).await.expect("the case hangs");
        }
    )*};
}
use on_every_api;

#[derive(serde::Deserialize, JsonSchema)]
struct Payment {
    to: String,
}

/// Whom its tools have paid, in order.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<Vec<String>>>);

impl Ledger {
    fn tool(&self, name: &str) -> TypedTool<String> {
        let ledger = self.clone();
        tool_fn(name, "Pay a bill.", move |payment: Payment, _| {
            let receipt = format!("paid {}", payment.to);
            ledger.0.lock().unwrap().push(payment.to);
            async { Ok(receipt) }
        })
    }

    fn paid(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

fn pay(to: &str) -> Reply {
    Reply::call("pay", json!({"to": to}))
}

fn done() -> Reply {
    Reply::text("All done.")
}

/// The arguments of every function call in a request.
fn arguments(request: &toolyard_testkit::Request) -> Vec<Value> {
    let calls = request.items().into_iter().filter_map(|item| match item {
        toolyard::ResponseItem::FunctionCall(call) => Some(serde_json::from_str(&call.arguments).unwrap()),
        _ => None,
    });
    calls.collect()
}
