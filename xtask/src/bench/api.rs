//! How each model API spells a response, and where a request has the calls' outputs.

use std::fmt;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Responses,
    Chat,
    Messages,
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) namespace: Option<String>,
    pub(super) name: String,
    pub(super) arguments: String,
    /// Only the output of a success has this.
    pub(super) success: &'static str,
}

impl Api {
    pub(super) const ALL: [Self; 3] = [Self::Responses, Self::Chat, Self::Messages];

    pub(super) fn wire_api(self) -> &'static str {
        match self {
            Self::Responses => "responses",
            Self::Chat => "chat",
            Self::Messages => "messages",
        }
    }

    /// A whole response, to go out in one write. A program that starts calls early thus gains nothing here.
    /// One with no call is the answer.
    pub(super) fn response(self, number: usize, calls: &[Call]) -> Vec<u8> {
        let calls = Vec::from_iter((0..).zip(calls).map(|(n, call)| (n, format!("call_{number}_{n}"), call)));
        let events = match self {
            Self::Responses => responses_events(&format!("resp_{number}"), &calls),
            Self::Chat => chat_events(&calls),
            Self::Messages => messages_events(&calls),
        };
        let framed = events.iter().map(|event| match event["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        let body: String = framed.chain((self == Self::Chat).then(|| "data: [DONE]\n\n".into())).collect();
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked";
        format!("{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len()).into_bytes()
    }

    pub(super) fn outputs(self, request: &Value) -> Vec<&Value> {
        fn list(value: &Value) -> impl Iterator<Item = &Value> {
            value.as_array().into_iter().flatten()
        }
        let messages = list(&request["messages"]);
        match self {
            Self::Responses => {
                list(&request["input"]).filter(|it| it["type"] == "function_call_output").collect()
            }
            Self::Chat => messages.filter(|message| message["role"] == "tool").collect(),
            Self::Messages => messages
                .flat_map(|it| list(&it["content"]))
                .filter(|it| it["type"] == "tool_result")
                .collect(),
        }
    }
}

/// A call with its place in the response and its id.
type Placed<'a> = (usize, String, &'a Call);

fn responses_events(id: &str, calls: &[Placed<'_>]) -> Vec<Value> {
    let mut items = Vec::from_iter(calls.iter().map(|(_, id, call)| {
        let mut item =
            json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": call.arguments});
        call.namespace.iter().for_each(|namespace| item["namespace"] = json!(namespace));
        item
    }));
    if items.is_empty() {
        let content = json!([{"type": "output_text", "text": "Done."}]);
        items.push(json!({"type": "message", "role": "assistant", "content": content}));
    }
    let usage = json!({"input_tokens": 0, "output_tokens": 0, "total_tokens": 0});
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    let done =
        |(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    events.extend(items.into_iter().enumerate().map(done));
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    events
}

fn chat_events(calls: &[Placed<'_>]) -> Vec<Value> {
    let calls = Vec::from_iter(calls.iter().map(|(index, id, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        json!({"index": index, "id": id, "type": "function", "function": function})
    }));
    let (delta, reason) = match calls.is_empty() {
        true => (json!({"content": "Done."}), "stop"),
        false => (json!({"tool_calls": calls}), "tool_calls"),
    };
    vec![
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}),
    ]
}

fn messages_events(calls: &[Placed<'_>]) -> Vec<Value> {
    let mut blocks = Vec::from_iter(calls.iter().map(|(_, id, call)| {
        let start = json!({"type": "tool_use", "id": id, "name": call.name, "input": {}});
        (start, json!({"type": "input_json_delta", "partial_json": call.arguments}))
    }));
    if calls.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "Done."})));
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
    for (index, (start, delta)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

impl fmt::Display for Api {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Responses => "Responses",
            Self::Chat => "Chat Completions",
            Self::Messages => "Messages",
        })
    }
}
