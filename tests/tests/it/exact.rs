//! Order and digits on the wire and in the log, against servers that send and keep raw bytes.

use std::sync::atomic::{AtomicUsize, Ordering};

use toolyard::providers::{Provider, WireApi};
use toolyard::schemas::Json;
use toolyard::search::Search;
use toolyard::threads::TurnInput;
use toolyard::{
    Agent, AgentBuilder, FileStore, FunctionCallError, JsonSchema, ModelInfo, Schema, ToolExecutor,
    ToolExposure, ToolInvocation, ToolOutput, ToolSpec, async_trait, json, schemars, tool_fn,
};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::{Reply, ScriptedModel, awkward_json};

const APIS: [WireApi; 3] = [WireApi::Responses, WireApi::Chat, WireApi::Messages];
const PROPERTIES: &str =
    r#"{"year":{"type":"integer","const":123456789012345678901234},"author":{"type":"string"}}"#;

fn schema() -> Schema {
    let rest = r#""required":["year","author"],"additionalProperties":false"#;
    Schema::parse(&format!(r#"{{"type":"object","properties":{PROPERTIES},{rest}}}"#)).unwrap()
}

struct Echo(Schema, ToolExposure);

#[async_trait]
impl ToolExecutor for Echo {
    fn spec(&self) -> ToolSpec {
        ToolSpec::function("echo", "Repeat the books.", self.0.clone())
    }

    fn exposure(&self) -> ToolExposure {
        self.1
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::text(format!("got {}", call.payload().text())))
    }
}

/// A whole response with a call whose arguments are `inline`, or else with `text`.
fn document(api: WireApi, inline: Option<&str>, text: &str) -> String {
    let text = Json::from(text);
    match (api, inline) {
        (WireApi::Chat, Some(inline)) => format!(
            r#"{{"choices":[{{"finish_reason":"tool_calls","message":{{"tool_calls":[{{"id":"c","function":{{"name":"echo","arguments":{inline}}}}}]}}}}]}}"#
        ),
        (WireApi::Chat, None) => {
            format!(r#"{{"choices":[{{"finish_reason":"stop","message":{{"content":{text}}}}}]}}"#)
        }
        (WireApi::Messages, Some(inline)) => format!(
            r#"{{"stop_reason":"tool_use","content":[{{"input": {inline},"type":"tool_use","id":"c","name":"echo"}}]}}"#
        ),
        (WireApi::Messages, None) => {
            format!(r#"{{"stop_reason":"end_turn","content":[{{"type":"text","text":{text}}}]}}"#)
        }
        (_, Some(inline)) => format!(
            r#"{{"status":"completed","output":[{{"type":"function_call","call_id":"c","name":"echo","arguments":{inline}}}]}}"#
        ),
        (_, None) => format!(
            r#"{{"status":"completed","output":[{{"type":"message","role":"assistant","content":[{{"type":"output_text","text":{text}}}]}}]}}"#
        ),
    }
}

/// The same response as one event.
fn streamed(api: WireApi, document: &str) -> Response {
    Response::events(match api {
        WireApi::Chat => vec![document.replace("\"message\"", "\"delta\""), "[DONE]".into()],
        WireApi::Messages => {
            vec![
                format!(r#"{{"type":"message_start","message":{document}}}"#),
                r#"{"type":"message_stop"}"#.into(),
            ]
        }
        _ => vec![format!(r#"{{"type":"response.completed","response":{document}}}"#)],
    })
}

fn serve(api: WireApi, streams: bool, documents: Vec<String>) -> (Server, AgentBuilder) {
    let served = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        let document = || &documents[served.fetch_add(1, Ordering::Relaxed)];
        match (request.method(), streams) {
            ("POST", true) => streamed(api, document()),
            ("POST", false) => {
                Response::new(200).header("content-type", "application/json").body(document().clone())
            }
            _ => Response::new(404),
        }
    });
    let server = server.unwrap();
    let client = Provider::new("raw", server.url()).wire_api(api).client(ModelInfo::new("some-model"));
    (server, Agent::builder(client.unwrap()))
}

fn last_body(server: &Server) -> String {
    String::from_utf8(server.requests().last().unwrap().body().to_vec()).unwrap()
}

#[tokio::test]
async fn arguments_that_come_as_an_object_keep_their_order_and_digits() {
    for (seed, api) in (0..).zip(APIS.repeat(8)) {
        let sent = awkward_json(seed).with("huge", Json::parse("1e400").unwrap());
        let documents = vec![document(api, Some(sent.text()), ""), document(api, None, "Done.")];
        let (server, agent) = serve(api, seed % 2 == 0, documents);
        let agent = agent.tool(Echo(json!({}).into(), ToolExposure::Direct)).build().unwrap();
        agent.thread().run("Go.").await.unwrap();

        let (body, quoted) = (last_body(&server), Json::from(sent.text()));
        assert!(body.contains(Json::from(format!("got {sent}")).text()), "{api:?} {sent} {body}");
        assert!(body.contains(if api == WireApi::Messages { sent.text() } else { quoted.text() }), "{body}");
    }
}

#[tokio::test]
async fn many_values_pass_as_arguments_and_are_refused_anywhere_else_in_an_event() {
    let rows = format!("{{\"rows\":[{}0]}}", "{\"a\":0},".repeat(60_000));
    for api in APIS {
        let crowded = document(api, None, "Done.").replacen('{', &format!("{{\"other\":{rows},"), 1);
        let (_server, agent) = serve(api, false, vec![document(api, Some(&rows), ""), crowded]);
        let thread = agent.tool(Echo(json!({}).into(), ToolExposure::Direct)).build().unwrap().thread();
        let error = thread.run("Go.").await.unwrap_err().to_string();
        assert!(error.contains("more values than the limit of 100000"), "{api:?}: {error}");
        assert!(
            thread.history().iter().any(|entry| entry.output_text().starts_with("got {\"rows\":[{\"a\":0},"))
        );
    }
}

#[tokio::test]
async fn schemas_of_tools_and_answers_reach_every_api_in_their_authors_order() {
    let answer = r#"{"year":123456789012345678901234,"author":"Ada"}"#;
    for api in APIS {
        let (server, agent) = serve(api, true, vec![document(api, None, answer)]);
        agent.tool(Echo(schema(), ToolExposure::Direct)).build().unwrap().thread().run("Go.").await.unwrap();
        assert!(last_body(&server).contains(PROPERTIES), "{}", last_body(&server));

        let (server, agent) = serve(api, true, vec![document(api, None, answer)]);
        let input = TurnInput::from("Go.").with_output_schema(schema());
        assert_eq!(agent.build().unwrap().thread().run(input).await.unwrap().text, answer);
        assert!(last_body(&server).contains(PROPERTIES), "{}", last_body(&server));
    }
}

#[tokio::test]
async fn a_found_tools_schema_is_the_same_after_a_resume() {
    let folder = tempfile::tempdir().unwrap();
    let model = ScriptedModel::new([Reply::search(json!({"query": "books"})), Reply::text("Found.")]);
    let with_tools = |agent: AgentBuilder| {
        let agent = agent.extension(Search::new()).tool(Echo(schema(), ToolExposure::Deferred));
        agent.thread_store(FileStore::new(folder.path())).build().unwrap()
    };
    let thread = with_tools(Agent::builder(model)).thread_options().id("t").start();
    thread.run("Find.").await.unwrap();
    thread.close().await.unwrap();

    for api in APIS {
        let (server, agent) = serve(api, true, vec![document(api, None, "Done.")]);
        let thread = with_tools(agent).resume("t").await.unwrap();
        thread.run("Go.").await.unwrap();
        assert!(last_body(&server).contains(PROPERTIES), "{}", last_body(&server));
        thread.close().await.unwrap();
    }
}

#[test]
fn a_types_required_fields_are_shown_in_their_order() {
    #[derive(serde::Deserialize, JsonSchema)]
    struct Verdict {
        reasons: String,
        note: Option<String>,
        answer: bool,
    }
    let tool =
        tool_fn("judge", "Judge.", |it: Verdict, _| async move { Ok((it.reasons, it.note, it.answer)) });
    let parameters = tool.spec().functions()[0].parameters.json().clone();
    let names: Vec<_> = parameters.at("properties").fields().map(|(name, _)| name).collect();
    assert_eq!(names, ["reasons", "answer", "note"]);
}
