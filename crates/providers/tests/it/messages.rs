mod requests;
mod streams;

use toolyard_providers::WireApi;

use crate::wire::items;
use crate::*;

fn provider(server: &Server) -> Provider {
    server.provider().wire_api(WireApi::Messages).request_max_retries(0)
}

fn start(index: u64, block: Value) -> Value {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn start_call(index: u64, id: &str) -> Value {
    start(index, json!({"type": "tool_use", "id": id, "name": "look", "input": {}}))
}

fn delta(index: u64, kind: &str, field: &str, piece: &str) -> Value {
    json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}})
}

fn input(index: u64, json: &str) -> Value {
    delta(index, "input_json_delta", "partial_json", json)
}

fn stop(index: u64) -> Value {
    json!({"type": "content_block_stop", "index": index})
}

fn reason(reason: &str) -> Value {
    json!({"type": "message_delta", "delta": {"stop_reason": reason}})
}

fn end() -> Value {
    json!({"type": "message_stop"})
}

fn call(id: &str, arguments: &str) -> ResponseItem {
    ResponseItem::function_call(id, "look", arguments)
}

async fn play(events: impl IntoIterator<Item = Value>) -> (Vec<ModelEvent>, Option<ModelError>) {
    let server = Server::start([Reply::events(events)]).await;
    ask(&client(provider(&server)), &hello()).await
}
