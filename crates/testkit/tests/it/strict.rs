//! The rules that depend on a model's name or a server's options. Each is shown a body that breaks it and one that
//! does not.

mod cache;
mod claude;
mod images;
mod openai;
mod thinking;
mod window;

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use toolyard_testkit::*;

use crate::server::Client;

const OPUS: &str = "claude-opus-5-5";

/// As base64.
pub(crate) fn png(width: u32, height: u32) -> String {
    let mut bytes = Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    BASE64_STANDARD.encode(bytes.into_inner())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Api {
    Responses,
    Chat,
    Messages,
}

const APIS: [Api; 3] = [Api::Responses, Api::Chat, Api::Messages];

struct Peer {
    api: Api,
    server: ScriptedServer,
    headers: &'static str,
}

impl Api {
    fn playing(self, replies: impl IntoIterator<Item = Reply>) -> Peer {
        let server = match self {
            Self::Responses => ScriptedServer::responses(replies),
            Self::Chat => ScriptedServer::chat(replies),
            Self::Messages => ScriptedServer::messages(replies),
        };
        Peer { api: self, server: server.unwrap(), headers: "anthropic-version: 2023-06-01" }
    }

    fn peer(self) -> Peer {
        self.playing([Reply::text("Hello.").repeated()])
    }

    fn tool(self, name: &str, schema: Value) -> Value {
        match self {
            Self::Responses => json!({"type": "function", "name": name, "parameters": schema}),
            Self::Chat => json!({"type": "function", "function": {"name": name, "parameters": schema}}),
            Self::Messages => json!({"name": name, "input_schema": schema}),
        }
    }

    fn plain_tool(self, name: &str) -> Value {
        self.tool(name, json!({"type": "object", "properties": {}}))
    }
}

impl Peer {
    fn with(self, change: impl FnOnce(ScriptedServer) -> ScriptedServer) -> Self {
        Self { server: change(self.server), ..self }
    }

    /// The events of the response, or the message of a 400. `fields` go over a greeting, with `messages` on any API.
    fn ask(&self, model: &str, fields: &Value) -> Result<Vec<Value>, String> {
        let mut body = json!({"model": model, "stream": true, "messages": [user("Hi")]});
        let path = match self.api {
            Api::Responses => "responses",
            Api::Chat => "chat/completions",
            Api::Messages => {
                body["max_tokens"] = 4096.into();
                "messages"
            }
        };
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        if self.api == Api::Responses {
            body["input"] = body.as_object_mut().unwrap().remove("messages").unwrap();
        }
        let mut client = Client::connect(&self.server);
        let head = client.send(&format!("POST /v1/{path} HTTP/1.1\r\n{}", self.headers), &body.to_string());
        if head.starts_with("HTTP/1.1 200") {
            return Ok(std::iter::from_fn(|| client.event().unwrap()).collect());
        }
        assert!(head.starts_with("HTTP/1.1 400"), "{head}");
        Err(client.json(&head)["error"]["message"].as_str().unwrap().to_owned())
    }

    #[track_caller]
    fn takes(&self, model: &str, fields: &Value) -> Vec<Value> {
        let answer = self.ask(model, fields);
        assert_eq!(answer.as_ref().err(), None, "{:?}, {model}", self.api);
        answer.unwrap()
    }

    #[track_caller]
    fn refuses(&self, model: &str, fields: &Value, cause: &str) {
        let message = self.ask(model, fields).err();
        assert!(
            message.as_ref().is_some_and(|it| it.contains(cause)),
            "{:?}, {model}: {message:?}",
            self.api
        );
        assert_eq!(self.server.refusals().last(), message.as_ref());
    }

    /// That `fields` are refused for the first models, and taken for the others.
    #[track_caller]
    fn divides(&self, fields: Value, cause: &str, refusing: &[&str], taking: &[&str]) {
        for model in refusing {
            self.refuses(model, &fields, cause);
        }
        for model in taking {
            self.takes(model, &fields);
        }
    }

    fn get(&self, path: &str) -> Option<Value> {
        let mut client = Client::connect(&self.server);
        let head = client.send(&format!("GET {path} HTTP/1.1"), "");
        head.starts_with("HTTP/1.1 200").then(|| client.json(&head))
    }
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

/// A copy with `value` at a JSON pointer.
fn changed(body: &Value, pointer: &str, value: Value) -> Value {
    let (mut body, (parent, key)) = (body.clone(), pointer.rsplit_once('/').unwrap());
    match body.pointer_mut(parent).unwrap() {
        Value::Array(list) => list[key.parse::<usize>().unwrap()] = value,
        object => object[key] = value,
    }
    body
}

fn push(body: &mut Value, list: &str, value: Value) {
    body[list].as_array_mut().unwrap().push(value);
}

fn deferred(name: &str) -> Value {
    changed(&Api::Messages.plain_tool(name), "/defer_loading", json!(true))
}

fn reference(name: &str) -> Value {
    json!({"type": "tool_reference", "tool_name": name})
}

fn result(id: &str, content: Value) -> Value {
    user(json!([{"type": "tool_result", "tool_use_id": id, "content": content}]))
}

#[test]
fn a_refusal_is_listed_and_uses_up_no_reply() {
    let peer = Api::Messages.playing([Reply::status(400, "scripted"), Reply::text("Hello.")]);
    peer.refuses(OPUS, &json!({"temperature": 0.5}), "temperature");
    assert_eq!(peer.server.request(0).outline(), ["user: Hi"]);
    assert_eq!(peer.ask(OPUS, &json!({})), Err("scripted".into()));
    peer.takes(OPUS, &json!({}));
    peer.refuses(OPUS, &json!({}), "the script ended");
    assert_eq!(peer.server.refusals().len(), 2);
}

#[test]
fn a_reply_ends_with_the_apis_own_word() {
    let places = ["/response/incomplete_details/reason", "/choices/0/finish_reason", "/delta/stop_reason"];
    for (api, place) in APIS.into_iter().zip(places) {
        let events = api.playing([Reply::call("f", json!({})).raw_stop("odd")]).takes("m", &json!({}));
        let reasons = events.iter().filter_map(|event| event.pointer(place)?.as_str());
        assert_eq!(Vec::from_iter(reasons), ["odd"]);
    }
}
