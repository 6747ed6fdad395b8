//! A server's questions, on every wire.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolyard_mcp::{Mcp, McpServer};
use toolyard_testkit::mcp::tool;
use toolyard_testkit::{
    Answers, Form, FormReply, Probe, Question, ToolError, ToolInvocation, UserInput, async_trait,
};

use crate::support::*;

on_every_wire!(
    fields_are_asked_checked_and_given_their_defaults,
    a_host_that_shows_forms_has_its_replies_checked,
    a_refusal_a_skip_and_an_absent_person_each_have_their_action,
    a_page_is_shown_whole_and_only_if_it_is_one,
    the_clocks_stand_while_a_person_thinks,
);

struct Person {
    answers: Mutex<VecDeque<Vec<(&'static str, &'static str)>>>,
    forms: Mutex<VecDeque<Value>>,
    seen: Mutex<Vec<String>>,
    turns: Semaphore,
}

impl Person {
    fn new<const N: usize>(answers: [&[(&'static str, &'static str)]; N]) -> Arc<Self> {
        let answers = Mutex::new(answers.map(<[_]>::to_vec).into());
        Arc::new(Self { answers, forms: Mutex::default(), seen: Mutex::default(), turns: Semaphore::new(1) })
    }

    fn at(self: &Arc<Self>, mcp: Mcp) -> Probe {
        Probe::new(Probe::agent().extension(mcp).capability::<dyn UserInput>(self.clone()))
    }

    fn with(self: &Arc<Self>, server: McpServer) -> Probe {
        self.at(builder([server]).build().unwrap())
    }

    fn seen(&self) -> String {
        self.seen.lock().unwrap().join("\n")
    }
}

#[async_trait]
impl UserInput for Person {
    async fn ask(&self, _: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        for question in questions {
            let labels: Vec<_> = question.options.iter().map(|option| &option.label).collect();
            self.seen
                .lock()
                .unwrap()
                .push(format!("{} | {} | {labels:?}", question.header, question.question));
        }
        drop(self.turns.acquire().await);
        Ok(self.answers.lock().unwrap().pop_front().unwrap().into_iter().collect())
    }

    async fn fill(&self, _: &ToolInvocation, form: &Form) -> Result<Option<FormReply>, ToolError> {
        let Some(filled) = self.forms.lock().unwrap().pop_front() else { return Ok(None) };
        self.seen.lock().unwrap().push(format!("{} | {}", form.source, form.message));
        Ok(Some(FormReply::Filled(filled.into())))
    }
}

const YES: &[(&str, &str)] = &[("consent", "yes")];

fn asking(wire: Wire, params: Value) -> (toolyard_testkit::mcp::ScriptedMcp, McpServer) {
    wire.serve(
        "shop",
        json!({"tools": [tool("t", json!({"elicit": params})), tool("held", json!({"hold": "call"}))]}),
    )
}

fn form(properties: Value, required: &[&str]) -> Value {
    json!({"message": "Who are you?", "requestedSchema": {"type": "object", "properties": properties, "required": required}})
}

/// What the server was told.
async fn told(probe: &Probe) -> Value {
    let text = succeeds(probe, "mcp__shop.t").await;
    text[text.find('{').unwrap()..].parse().unwrap()
}

async fn fields_are_asked_checked_and_given_their_defaults(wire: Wire) {
    let properties = json!({
        "age": {"type": "integer", "minimum": 18},
        "day": {"type": "string", "format": "date"},
        "news": {"type": "boolean", "default": true},
        "note": {"type": "string"},
        "size": {"type": "string", "oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]},
        "tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b", "c"]}},
        "zip": {"type": "string", "title": "Post code"},
    });
    let (_script, server) = asking(wire, form(properties, &["age", "zip"]));
    let person = Person::new([
        YES,
        &[("age", "7"), ("day", "2026-02-30"), ("size", "large"), ("tags", "a, 3")],
        &[("age", "36"), ("day", "2028-02-29"), ("zip", "01234")],
    ]);
    let content = json!({"age": 36, "day": "2028-02-29", "news": true, "size": "l", "tags": ["a", "c"], "zip": "01234"});
    assert_eq!(told(&person.with(server)).await, json!({"action": "accept", "content": content}));
    let shown = [
        "`shop` asks: Who are you?",
        "Post code (required)",
        "if skipped: Yes",
        r#"["Small", "Large"]"#,
        "18",
        "like 2026-01-31",
    ];
    assert_says(&person.seen(), &shown);
    assert!(person.seen.lock().unwrap().iter().all(|question| question.starts_with("MCP server shop")));
}

async fn a_host_that_shows_forms_has_its_replies_checked(wire: Wire) {
    let properties = json!({"age": {"type": "integer"}, "news": {"type": "boolean", "default": false}});
    let (_script, server) = asking(wire, form(properties, &["age"]));
    let person = Person::new([]);
    let probe = person.with(server);
    person.forms.lock().unwrap().extend([json!({"age": "old"}), json!({"age": 36, "stray": 1})]);
    assert_eq!(told(&probe).await, json!({"action": "accept", "content": {"age": 36, "news": false}}));
    assert_says(&person.seen(), &["shop | Who are you?", "`age` did not fit"]);
    person.forms.lock().unwrap().extend([json!({}), json!([]), json!(7)]);
    assert_eq!(told(&probe).await, json!({"action": "cancel"}));
}

async fn a_refusal_a_skip_and_an_absent_person_each_have_their_action(wire: Wire) {
    let (_script, server) = asking(wire, form(json!({}), &[]));
    let attended =
        Person::new([&[("consent", "Decline")], &[], &[("consent", "Accept")]]).with(server.clone());
    for action in ["decline", "cancel", "accept"] {
        assert_eq!(told(&attended).await["action"], action);
    }
    let unattended = probe(server);
    assert_eq!(told(&unattended).await, json!({"action": "decline"}));
    assert_says(&diagnostics(&unattended).await, &["`shop`", "nobody can be asked"]);
}

async fn a_page_is_shown_whole_and_only_if_it_is_one(wire: Wire) {
    let page = |url| json!({"mode": "url", "elicitationId": "e", "message": "Pay.", "url": url});
    let (_script, server) = asking(wire, page("https://bank.example@pay.example/x?y=1"));
    let person = Person::new([&[("consent", "Done")]]);
    assert_eq!(told(&person.with(server)).await, json!({"action": "accept"}));
    assert_says(&person.seen(), &["page of pay.example", "https://bank.example@pay.example/x?y=1"]);

    let many: Value = (0..65).map(|n| (n.to_string(), json!({"type": "string"}))).collect();
    for (params, cause) in [
        (page("javascript:alert(1)"), "http or https"),
        (form(json!({"x": {"type": "object"}}), &[]), "the field `x`"),
        (form(many, &[]), "limit of 64"),
        (json!({"message": "x".repeat(300_000)}), "larger than the limit"),
    ] {
        let ((_script, server), person) = (asking(wire, params), Person::new([]));
        assert_says(&person.with(server).call("mcp__shop.t", json!({})).await.text(), &[cause]);
        assert_eq!(person.seen(), "");
    }
}

async fn the_clocks_stand_while_a_person_thinks(wire: Wire) {
    let (_script, server) = asking(wire, form(json!({}), &[]));
    let person = Person::new([YES]);
    let (probe, thinking) = (person.with(server), person.turns.acquire().await);
    let (told, ()) = tokio::join!(told(&probe), async {
        eventually("it asks", async || !person.seen().is_empty()).await;
        skip(Duration::from_secs(86_400)).await;
        drop(thinking);
    });
    assert_eq!(told["action"], "accept");
}

#[tokio::test]
async fn a_question_that_may_be_another_threads_is_put_to_nobody() {
    for (wire, action) in [(STDIO, "decline"), (HTTP, "accept"), (STDIO_2026, "accept")] {
        let (script, server) = asking(wire, form(json!({}), &[]));
        let (mcp, ada, bob) = (builder([server]).build().unwrap(), Person::new([YES]), Person::new([]));
        let (hers, his) = (ada.at(mcp.clone()), bob.at(mcp));
        tokio::join!(succeeds(&his, "mcp__shop.held"), async {
            script.wait_for("tools/call", 1).await;
            assert_eq!(told(&hers).await["action"], action, "{wire:?}");
            script.release("call");
        });
        assert_eq!(bob.seen(), "");
    }
}

#[tokio::test]
async fn a_call_that_needs_a_page_first_is_repeated_only_after_a_yes() {
    let page =
        json!({"mode": "url", "elicitationId": "e", "message": "Connect.", "url": "https://pay.example/"});
    let error = json!({"code": -32042, "message": "Not yet", "data": {"elicitations": [page]}});
    let (script, server) = HTTP.serve("shop", json!({"tools": [tool("t", json!({"error": error}))]}));
    let probe = Person::new([YES, &[("consent", "Decline")]]).with(server);
    assert_says(&fails(&probe, "mcp__shop.t").await, &["has not opened a page", "https://pay.example/"]);
    assert_eq!(script.calls(), ["t", "t"]);
}

#[tokio::test]
async fn a_question_that_is_withdrawn_lets_the_clocks_run_again() {
    let question =
        json!({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": form(json!({}), &[])});
    let withdrawal =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "q"}});
    let (_script, server) = STDIO
        .serve("shop", json!({"tools": [raw_tool("t", [question.to_string(), withdrawal.to_string()])]}));
    let person = Person::new([]);
    let _never = person.turns.acquire().await;
    assert_says(
        &fails(&person.with(server.tool_timeout(Duration::from_millis(50))), "mcp__shop.t").await,
        &["timed out"],
    );
}

#[tokio::test]
async fn an_optional_field_may_be_a_union_with_null() {
    let optional = |branch: Value| json!({"anyOf": [branch, {"type": "null"}], "default": null});
    let properties = json!({
        "age": optional(json!({"type": "integer"})),
        "day": optional(json!({"type": "string", "format": "date"})),
        "note": optional(json!({"type": "string"})),
        "size": {"type": ["string", "null"], "enum": ["s", "l", null]},
        "tags": optional(json!({"type": "array", "items": {"enum": ["a", "b"]}})),
    });
    let (_script, server) = asking(HTTP, form(properties, &[]));
    let person = Person::new([
        YES,
        &[("age", "36"), ("day", "soon"), ("size", "L"), ("tags", "b")],
        &[("day", "2028-02-29")],
    ]);
    let content = json!({"age": 36, "day": "2028-02-29", "size": "l", "tags": ["b"]});
    assert_eq!(told(&person.with(server)).await, json!({"action": "accept", "content": content}));
    assert_says(&person.seen(), &["note (optional)", r#"["s", "l"]"#]);
}
