//! The protocol, apart from its transport. Each request is answered on a thread of its own.

use std::collections::HashMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{io, thread};

use serde_json::{Map, Value, json};
use toolyard_base::lock;
use toolyard_extension_api::Json;

use super::folder::{Folder, POLL};

pub(super) const STATELESS: &str = "2026-07-28";

/// Where the messages about one request go.
pub(super) trait Sink: Send + Sync {
    fn send_text(&self, message: &str) -> io::Result<()>;
    fn is_closed(&self) -> bool;
    fn die(&self);

    fn send(&self, message: &Value) -> io::Result<()> {
        self.send_text(&message.to_string())
    }
}

pub(super) struct Engine {
    pub(super) folder: Folder,
    /// Who hears of list changes, with the `_meta` that each expects.
    listeners: Mutex<Vec<(Arc<dyn Sink>, Value)>>,
    /// Who waits for the client's reply to each question.
    questions: Mutex<HashMap<String, Sender<Value>>>,
}

type Answer = Result<Value, Value>;

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The script of the tool that `request` calls.
pub(super) fn script(description: &Value, request: &Value) -> Option<Value> {
    let name = request["params"].get("name")?;
    let tool = items(&description["tools"]).iter().find(|tool| *tool == name || tool["name"] == *name)?;
    Some(tool["does"].clone())
}

/// The exact messages that answer `request`, if it has such a script.
pub(super) fn raw_answer(description: &Value, request: &Value) -> Option<Vec<String>> {
    let (method, id) = (request["method"].as_str()?, request.get("id")?.to_string());
    let does = script(description, request).unwrap_or_default();
    let messages = does.get("raw").or(description["raw"].get(method))?;
    Some(items(messages).iter().filter_map(Value::as_str).map(|text| text.replace("$ID", &id)).collect())
}

/// A message that the client sent. It may hold numbers that `serde_json` refuses.
pub(super) fn parse(text: &str) -> io::Result<Value> {
    Json::parse_within(text, usize::MAX).map(|message| message.to_value()).map_err(io::Error::other)
}

fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

fn error(code: i32, message: &str) -> Answer {
    Err(json!({"code": code, "message": message}))
}

impl Engine {
    pub(super) fn new(folder: Folder) -> Self {
        Self { folder, listeners: Mutex::default(), questions: Mutex::default() }
    }

    pub(super) fn listen(&self, sink: Arc<dyn Sink>, meta: Value) {
        lock(&self.listeners).push((sink, meta));
    }

    /// Waits for a release. It is an error if the client or the test has gone first.
    pub(super) fn hold(&self, name: &str, sink: &dyn Sink) -> io::Result<()> {
        let start = Instant::now();
        while !self.folder.gate(name).exists() {
            if sink.is_closed() || !self.folder.0.exists() {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            // Ever more seldom, or hundreds of open streams would take all of the processor.
            thread::sleep((start.elapsed() / 4).clamp(POLL, 100 * POLL));
        }
        Ok(())
    }

    /// Takes a message that may be the reply to a question.
    pub(super) fn hear(&self, message: &Value) {
        let mut questions = lock(&self.questions);
        if let Some(waiting) = message["id"].as_str().and_then(|id| questions.remove(id)) {
            _ = waiting.send(message.get("result").unwrap_or(&message["error"]).clone());
        }
    }

    fn elicit(&self, asked: &Value, params: &Value, sink: &dyn Sink) -> io::Result<Value> {
        let reply = if self.folder.description()["protocol"] != STATELESS {
            let (id, (waiting, reply)) = (format!("q{}", params["_meta"]["progressToken"]), channel());
            lock(&self.questions).insert(id.clone(), waiting);
            sink.send(&json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": asked}))?;
            reply.recv().map_err(io::Error::other)?
        } else if params["requestState"] == "asked" {
            params["inputResponses"]["q"].clone()
        } else {
            let requests = json!({"q": {"method": "elicitation/create", "params": asked}});
            return Ok(
                json!({"resultType": "input_required", "inputRequests": requests, "requestState": "asked"}),
            );
        };
        Ok(json!({"content": [{"type": "text", "text": reply.to_string()}]}))
    }

    pub(super) fn answer(&self, request: &Value, sink: &Arc<dyn Sink>) -> io::Result<()> {
        self.hear(request);
        let (Some(method), Some(id)) = (request["method"].as_str(), request.get("id")) else { return Ok(()) };
        let mut description = self.folder.description();
        if items(&description["hold"]).contains(&method.into()) {
            self.hold(method, &**sink)?;
            description = self.folder.description();
        }
        if let Some(messages) = raw_answer(&description, request) {
            return messages.iter().try_for_each(|message| sink.send_text(message));
        }
        let params = &request["params"];
        let stateless = description["protocol"] == STATELESS;
        let answer = match method {
            "initialize" if !stateless => Ok(greeting(&description)),
            "server/discover" if stateless => Ok(greeting(&description)),
            "ping" if !stateless => Ok(json!({})),
            _ if stateless && params["_meta"]["io.modelcontextprotocol/protocolVersion"] != STATELESS => {
                error(-32602, "the request's _meta lacks the protocol version")
            }
            "subscriptions/listen" if stateless => {
                let meta = json!({"io.modelcontextprotocol/subscriptionId": id});
                let accepted = json!({"_meta": meta, "notifications": params["notifications"]});
                sink.send(&notification("notifications/subscriptions/acknowledged", accepted))?;
                if params["notifications"]["toolsListChanged"] == true {
                    self.listen(Arc::clone(sink), meta);
                }
                return self.hold(method, &**sink);
            }
            "tools/list" => Ok(page(&description, "tools", "tools", params)),
            "resources/list" => Ok(page(&description, "resources", "resources", params)),
            "resources/templates/list" => Ok(page(&description, "templates", "resourceTemplates", params)),
            "resources/read" => items(&description["resources"])
                .iter()
                .find(|resource| resource["uri"] == params["uri"])
                .map_or(error(-32002, "Resource not found"), |resource| Ok(json!({"contents": [resource]}))),
            "prompts/list" => Ok(page(&description, "prompts", "prompts", params)),
            "prompts/get" if items(&description["prompts"]).iter().any(|it| it["name"] == params["name"]) => {
                let text = format!("{} {}", params["name"].as_str().unwrap_or_default(), params["arguments"]);
                Ok(json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}))
            }
            "prompts/get" => error(-32602, "Unknown prompt"),
            "tools/call" => match script(&description, request) {
                Some(does) => self.call(&does, params, &**sink)?,
                None => error(-32602, "Unknown tool"),
            },
            _ => error(-32601, "Method not found"),
        };
        sink.send(&match answer {
            Ok(mut result) => {
                if stateless && let Some(fields) = result.as_object_mut() {
                    fields.entry("resultType").or_insert("complete".into());
                    if method != "tools/call" {
                        fields.extend([
                            ("ttlMs".into(), 3_600_000.into()),
                            ("cacheScope".into(), "private".into()),
                        ]);
                    }
                }
                json!({"jsonrpc": "2.0", "id": id, "result": result})
            }
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        })
    }

    fn call(&self, does: &Value, params: &Value, sink: &dyn Sink) -> io::Result<Answer> {
        if let Some(token) = params["_meta"].get("progressToken") {
            for mut progress in items(&does["progress"]).iter().cloned() {
                if let Some(Value::String(name)) = progress.as_object_mut().and_then(|it| it.remove("hold")) {
                    self.hold(&name, sink)?;
                }
                progress["progressToken"] = token.clone();
                sink.send(&notification("notifications/progress", progress))?;
            }
        }
        if let Some(name) = does["hold"].as_str() {
            self.hold(name, sink)?;
        }
        if let Some(asked) = does.get("elicit") {
            return self.elicit(asked, params, sink).map(Ok);
        }
        if does["die"] == true {
            sink.die();
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        if let Some(tool) = does.get("add") {
            let mut description = self.folder.description();
            description["tools"] = items(&description["tools"]).iter().chain([tool]).cloned().collect();
            self.folder.describe(&description)?;
            lock(&self.listeners).retain(|(listener, meta)| {
                listener
                    .send(&notification("notifications/tools/list_changed", json!({"_meta": meta})))
                    .is_ok()
            });
        }
        if let Some(answer) = does.get("error").cloned().map(Err).or(does.get("result").cloned().map(Ok)) {
            return Ok(answer);
        }
        let text = if let Some(text) = does["text"].as_str() {
            text.to_owned()
        } else if let (Some(text), Some(count)) = (does["repeat"][0].as_str(), does["repeat"][1].as_u64()) {
            text.repeat(count as usize)
        } else if let Some(names) = does["env"].as_array() {
            let values = names
                .iter()
                .filter_map(Value::as_str)
                .map(|name| (name.into(), std::env::var(name).ok().into()));
            Value::from(values.collect::<Map<_, _>>()).to_string()
        } else {
            format!("{} {}", params["name"].as_str().unwrap_or_default(), params["arguments"])
        };
        Ok(Ok(json!({"content": [{"type": "text", "text": text}]})))
    }
}

fn greeting(description: &Value) -> Value {
    let info = json!({"name": "scripted", "version": "1"});
    let mut greeting = match description["protocol"].as_str().unwrap_or("2025-11-25") {
        STATELESS => {
            json!({"supportedVersions": [STATELESS], "_meta": {"io.modelcontextprotocol/serverInfo": info}})
        }
        version => json!({"protocolVersion": version, "serverInfo": info}),
    };
    greeting["capabilities"] = json!({"tools": {"listChanged": true}});
    if description.get("resources").or(description.get("templates")).is_some() {
        greeting["capabilities"]["resources"] = json!({});
    }
    if description.get("prompts").is_some() {
        greeting["capabilities"]["prompts"] = json!({});
    }
    if let Some(instructions) = description.get("instructions") {
        greeting["instructions"] = instructions.clone();
    }
    greeting
}

fn page(description: &Value, field: &str, key: &str, params: &Value) -> Value {
    let all = items(&description[field]);
    let size = description["page_size"].as_u64().map_or(all.len(), |size| size as usize);
    let start = match params["cursor"].as_str() {
        Some("") => size,
        cursor => cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(0),
    };
    let listed = all.iter().skip(start).take(size).map(|item| {
        let mut item = item.as_str().map_or_else(|| item.clone(), |name| super::tool(name, Value::Null));
        if let Some(fields) = item.as_object_mut() {
            fields.retain(|name, _| !matches!(name.as_str(), "does" | "text" | "blob"));
        }
        item
    });
    let mut page = json!({key: listed.collect::<Value>()});
    if description["repeat_cursor"] == true {
        page["nextCursor"] = "again".into();
    } else if start + size < all.len() {
        let empty = start == 0 && description["empty_cursor"] == true;
        page["nextCursor"] = if empty { String::new() } else { (start + size).to_string() }.into();
    }
    page
}

/// A read-only tool that takes any object, and whose calls follow `does`.
pub fn tool(name: &str, does: Value) -> Value {
    json!({
        "name": name,
        "description": format!("The {name} tool."),
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true},
        "does": does,
    })
}
