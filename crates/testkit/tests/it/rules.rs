//! Each case spoils one field of a request that the server takes.

use serde_json::Value;
use toolyard_testkit::*;

use crate::server::Client;
use crate::strict::png;

/// A JSON pointer, the value to put there, and what the refusal must say.
type Case = (&'static str, Value, &'static str);

fn check(server: &ScriptedServer, path: &str, sound: &Value, cases: impl IntoIterator<Item = Case>) {
    server.extend([Reply::text("Hello")]);
    for (pointer, value, cause) in cases {
        let mut body = sound.clone();
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        match body.pointer_mut(parent).unwrap() {
            Value::Array(list) => list[key.parse::<usize>().unwrap()] = value,
            object => object[key] = value,
        }
        let mut client = Client::connect(server);
        let (head, error) = client.refusal(path, &body);
        assert!(head.starts_with("HTTP/1.1 400"), "{pointer}: {head}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{pointer}: {error}");
        assert_eq!(server.last_request().body(), &body);
    }
    assert!(Client::connect(server).post(path, sound).starts_with("HTTP/1.1 200"));
}

fn object() -> Value {
    json!({"type": "object", "properties": {"a": {"type": "string"}}})
}

/// Faults in the schema at `pointer` that both OpenAI APIs refuse.
fn schema_cases(pointer: &'static str) -> [Case; 4] {
    let holding = |inner: Value| json!({"type": "object", "properties": {"a": {"anyOf": [inner]}}});
    [
        (pointer, json!({"type": "string"}), "the root must have the type `object`"),
        (pointer, json!({"type": "object", "anyOf": [object()]}), "anyOf: a union is not allowed"),
        (pointer, holding(json!({"type": ["array", "null"]})), "a.anyOf[0]: an array needs `items`"),
        (pointer, holding(json!({"type": "object"})), "an object needs `properties`"),
    ]
}

#[test]
fn responses_refuses_what_its_rules_forbid() {
    let function = json!({"type": "function", "name": "f", "parameters": object()});
    let closed =
        json!({"type": "object", "properties": {"a": {}}, "required": ["a"], "additionalProperties": false});
    let user = json!(ResponseItem::user("Hi"));
    let sound = json!({"model": "m", "stream": true,
        "tools": [
            function,
            {"type": "namespace", "name": "n", "description": "N.", "tools": [function]},
            {"type": "custom", "name": "c", "format": {"type": "grammar", "syntax": "lark", "definition": "x"}},
            {"type": "function", "name": "s", "strict": true, "parameters": closed},
        ],
        "input": [
            user,
            {"type": "reasoning", "summary": []},
            ResponseItem::function_call("a", "n.f", "{}"),
            {"type": "function_call_output", "call_id": "a", "output": ""},
        ],
    });
    let cases = [
        ("/tools/0/name", json!("a.b"), "tools[0].name: `a.b` may have only"),
        ("/tools/0/name", json!("c"), "`c` is declared twice"),
        ("/tools/0/defer_loading", json!(true), "needs a `tool_search` tool"),
        ("/tools/0/strict", json!(true), "needs `additionalProperties: false`"),
        ("/tools/1/name", json!("n".repeat(65)), "over 64 characters"),
        ("/tools/1/tools", json!([]), "tools[1].tools: must not be empty"),
        ("/tools/1/tools/0/name", json!("f".repeat(129)), "over 128 characters"),
        ("/tools/2/format/syntax", json!("peg"), "`lark` or `regex`"),
        ("/tools/3/parameters/required", json!([]), "needs `a` in `required`"),
        ("/tools/3/parameters/not", json!({}), "not allowed in strict mode"),
        ("/input/1/summary", json!(null), "needs a `summary`"),
        (
            "/input/2",
            user.clone(),
            "input[1]: Item '' of type 'reasoning' was provided without its required following item",
        ),
        ("/input/2/call_id", json!(""), "call_id: must not be empty"),
        ("/input/2/name", json!("a b"), "may have only"),
        ("/input/2/namespace", json!("a b"), "may have only"),
        ("/input/2/arguments", json!({}), "arguments: expected a string"),
        ("/input/3", user, "has no output"),
        ("/input/3/call_id", json!("b"), "follows no call"),
        ("/input/3/call_id", json!("a".repeat(65)), "over 64 characters"),
        ("/input/3/output", json!({}), "expected a string or a list"),
    ];
    let server = ScriptedServer::responses([]).unwrap();
    check(&server, "/v1/responses", &sound, cases.into_iter().chain(schema_cases("/tools/0/parameters")));
}

#[test]
fn responses_refuses_a_call_that_comes_back_without_its_reasoning() {
    let server =
        ScriptedServer::responses([Reply::reasoning("Hm.").and(Reply::call("f", json!({})))]).unwrap();
    let mut body = json!({"model": "m", "stream": true, "input": "Hi"});
    let mut items = Client::connect(&server).events(&body).pop().unwrap()["response"]["output"].take();
    items.as_array_mut().unwrap().push(json!(ResponseItem::output(PayloadKind::Function, "call_1", "ok")));
    body["input"] = items;
    check(
        &server,
        "/v1/responses",
        &body,
        [("/input/0", json!(ResponseItem::user("Hi")), "without its reasoning")],
    );
}

#[test]
fn chat_refuses_what_its_rules_forbid() {
    let tool =
        |n: usize| json!({"type": "function", "function": {"name": format!("f{n}"), "parameters": object()}});
    let call =
        |id: &str| json!({"id": id, "type": "function", "function": {"name": "f0", "arguments": "{}"}});
    let image =
        json!([{"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", png(1, 1))}}]);
    let user = json!({"role": "user", "content": image});
    let sound = json!({"model": "m", "stream": true, "tools": Vec::from_iter((0..128).map(tool)), "tool_choice": "auto",
        "messages": [
            {"role": "system", "content": "Be brief."},
            user,
            {"role": "assistant", "tool_calls": [call("a")]},
            {"role": "tool", "tool_call_id": "a", "content": "ok"},
            user,
        ],
    });
    let twice =
        json!([sound["messages"][2], sound["messages"][3], sound["messages"][2], sound["messages"][3]]);
    let cases = [
        ("/tools", (0..129).map(tool).collect(), "129 is over 128 tools"),
        ("/tools", json!([]), "tools: must not be empty"),
        ("/tools", json!(null), "tool_choice: is allowed only with `tools`"),
        ("/tools/0/type", json!("namespace"), "expected the type `function`"),
        ("/tools/0/function/name", json!("a.b"), "may have only"),
        ("/tools/0/function/name", json!("f".repeat(65)), "over 64 characters"),
        ("/tools/0/function/name", json!("f1"), "declared twice"),
        ("/tools/0/function/defer_loading", json!(true), "unknown field"),
        ("/messages", json!([]), "messages: must not be empty"),
        ("/messages", twice, "is used again"),
        ("/messages/1/content/0/image_url/detail", json!("original"), "`auto`, `low` or `high`"),
        ("/messages/2/tool_calls", json!(null), "needs `content` or `tool_calls`"),
        ("/messages/2/tool_calls", json!([]), "must not be empty"),
        ("/messages/2/tool_calls/0/id", json!("a".repeat(41)), "over 40 characters"),
        ("/messages/2/tool_calls/0/id", json!(""), "must not be empty"),
        ("/messages/2/tool_calls/0/namespace", json!("n"), "unknown field"),
        ("/messages/2/tool_calls/0/function/arguments", json!({}), "expected a string"),
        ("/messages/3", user, "messages[3]: a tool message for `a` must directly follow"),
        ("/messages/3/tool_call_id", json!("b"), "answers no call"),
        ("/messages/3/content", image, "only a user message may hold an image"),
        ("/messages/4", json!({"role": "assistant", "tool_calls": [call("b")]}), "a tool message for `b`"),
    ];
    let server = ScriptedServer::chat([]).unwrap();
    let cases = cases.into_iter().chain(schema_cases("/tools/0/function/parameters"));
    check(&server, "/v1/chat/completions", &sound, cases);
    assert_eq!(server.last_request().outline(), ["user: ", "call a f0", "output a", "user: "]);
    assert_eq!(server.last_request().prompt().instructions.as_deref(), Some("Be brief."));
}

#[test]
fn messages_refuses_what_its_rules_forbid() {
    let server = ScriptedServer::messages([Reply::reasoning("Hm.")]).unwrap();
    let mut client = Client::connect(&server);
    let mut sound = json!({"model": "m", "stream": true, "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]});
    client.post("/v1/messages", &sound);
    let mut events = std::iter::from_fn(|| client.event().unwrap());
    let signature = events.find_map(|event| event["delta"].get("signature").cloned()).unwrap();

    let marker = json!({"type": "ephemeral"});
    let text = json!({"type": "text", "text": "Go.", "cache_control": marker});
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": png(1, 1)}});
    let result = json!({"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": [image]});
    sound["system"] = json!([text]);
    sound["tools"] = json!([{"name": "f", "input_schema": object(), "cache_control": marker}]);
    sound["messages"] = json!([
        {"role": "user", "content": [text]},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": signature},
            {"type": "tool_use", "id": "a", "name": "f", "input": {}},
        ]},
        {"role": "user", "content": [result, text]},
    ]);
    let strict = |n: usize| json!({"name": format!("f{n}"), "strict": true, "input_schema": {"type": "object", "additionalProperties": false}});
    let cases = [
        ("/max_tokens", json!(null), "max_tokens: expected a positive integer"),
        ("/tools", (0..21).map(strict).collect(), "over 20 strict tools"),
        ("/tools", json!([strict(1), strict(1)]), "declared twice"),
        ("/tools/0/name", json!("a.b"), "may have only"),
        ("/tools/0/name", json!("f".repeat(129)), "over 128 characters"),
        ("/tools/0/defer_loading", json!(true), "cannot have both defer_loading=true and cache_control"),
        ("/tools/0/strict", json!(true), "needs `additionalProperties: false`"),
        ("/tools/0/input_schema/oneOf", json!([object()]), "a union is not allowed"),
        ("/tools/0/input_schema/type", json!(null), "the root must have the type `object`"),
        ("/system", json!(""), "system: text content blocks must be non-empty"),
        ("/messages/0/role", json!("system"), "unknown role"),
        ("/messages/0/role", json!("assistant"), "the first message must be the user's"),
        ("/messages/0/content", json!([]), "must not be empty"),
        ("/messages/0/content/0/text", json!(" \n"), "must contain non-whitespace text"),
        ("/messages/1/content/0/thinking", json!("Hm!"), "The block was changed"),
        ("/messages/1/content/0/signature", json!("sealed:Hm."), "The block was changed"),
        ("/messages/1/content/0/cache_control", marker.clone(), "unknown field"),
        ("/messages/1/content/0", json!({"type": "redacted_thinking", "data": "x"}), "another provider"),
        ("/messages/1/content/0", image, "only a user message may hold an image"),
        ("/messages/1/content/1/id", json!("functions.f:0"), "may have only"),
        ("/messages/1/content/1/input", json!("{}"), "input: expected an object"),
        (
            "/messages/1/content/1/cache_control",
            marker,
            "4 blocks with cache_control may be provided. Found 5",
        ),
        ("/messages/2/content", json!([text, result]), "content.0: the `tool_result` for `a` must open"),
        ("/messages/2/role", json!("assistant"), "the `tool_result` for `a` must open"),
        ("/messages/2/content/1", result, "answers no call"),
        ("/messages/2/content/0/content/0/source/media_type", json!("image/bmp"), "JPEG, PNG, GIF or WebP"),
    ];
    check(&server, "/v1/messages", &sound, cases);
    assert_eq!(
        server.last_request().outline(),
        ["user: Go.", "reasoning", "call a f", "output a", "user: Go."]
    );
    assert!(server.last_request().failed("a"));
}
