#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod catalog;
mod chat_requests;
mod chat_streams;
mod drafts;
mod errors;
mod fallback;
mod framing;
mod long_threads;
mod messages;
mod refusals;
mod requests;
mod response_limits;
mod server;
mod stops;
mod stored_items;
mod streams;
mod window;
mod wire;

use futures::StreamExt;
use serde_json::{Value, json};
use server::{Reply, Server};
use toolyard_extension_api::*;
use toolyard_providers::{Client, Provider};

fn client(provider: Provider) -> Client {
    provider.client(ModelInfo::new("model")).unwrap()
}

fn hello() -> Prompt {
    Prompt::new(History::from_iter([ResponseItem::user("Hello.")]), ToolList::default())
}

/// The events of a response after its origin, and the error that ended it or kept it from opening.
async fn ask(client: &Client, prompt: &Prompt) -> (Vec<ModelEvent>, Option<ModelError>) {
    let results = match client.stream(prompt).await {
        Ok(stream) => stream.skip(1).collect().await,
        Err(error) => vec![Err(error)],
    };
    (results.iter().flatten().cloned().collect(), results.into_iter().find_map(Result::err))
}

async fn error_of(provider: Provider) -> ModelError {
    ask(&client(provider), &hello()).await.1.unwrap()
}

fn completed() -> Value {
    json!({"type": "response.completed"})
}

fn finished() -> ModelEvent {
    ModelEvent::Completed(Completion::new(StopReason::Finished))
}

fn done(item: impl serde::Serialize) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}
