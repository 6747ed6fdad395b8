//! What a model sends reaches the tool as it was meant, and what a tool gives comes back as it was.

use toolyard::schemas::Json;
use toolyard::tools::NestedCall;
use toolyard::{
    BeforeCall, FileStore, FunctionCallError, HookCall, Schema, ToolError, ToolExecutor, ToolHook,
    ToolInvocation, ToolOutput, ToolSpec, async_trait, core::Limits, json, tool_fn,
};
use toolyard_testkit::{Probe, Reply, Request, awkward_json};

use super::{Api, done, on_every_api};

on_every_api!(
    json_keeps_its_order_and_digits_through_a_call_a_hook_a_nested_call_and_the_log,
    arguments_that_can_mean_only_one_thing_are_mended,
    what_could_mean_two_things_is_left_or_refused,
    a_raw_control_character_is_read_as_itself_and_replayed_as_json,
    arguments_with_too_many_values_are_refused_by_name,
);

const PARAMETERS: &str = r##"{"type": "object", "additionalProperties": false, "required": ["name"], "properties": {
    "name": {"type": "string"}, "count": {"type": "integer"}, "ratio": {"type": "number"}, "dry": {"type": "boolean"},
    "note": {"type": ["string", "null"]}, "id": {"type": ["integer", "string"]}, "mode": {"enum": [1, 2]},
    "env": {"type": "object", "additionalProperties": {"type": "string"}},
    "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}}},
    "$defs": {"row": {"anyOf": [{"type": "boolean"},
        {"type": "object", "properties": {"n": {"allOf": [{"type": "integer"}, {"minimum": 0}]}}}]}}}"##;

/// Gives back the text of its arguments.
struct Echo(&'static str);

#[async_trait]
impl ToolExecutor for Echo {
    fn spec(&self) -> ToolSpec {
        ToolSpec::function("echo", "Repeat.", Schema::parse(self.0).unwrap())
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::json(call.arguments::<Json>()?))
    }
}

/// Adds a field, in the way that most hooks will.
struct Stamp;

#[async_trait]
impl ToolHook for Stamp {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        let mut input = call.input().clone();
        input[format!("seen by {}", call.invocation().tool())] = true.into();
        Ok(BeforeCall::Rewrite(input))
    }
}

async fn outputs(api: Api, sent: &[&str]) -> (Vec<String>, Request) {
    let server = api.serve([sent.iter().map(|text| Reply::raw_call("echo", *text)).collect(), done()]);
    api.agent(&server).tool(Echo(PARAMETERS)).build().unwrap().thread().run("Go.").await.unwrap();
    (server.request(1).outputs(), server.request(1))
}

async fn json_keeps_its_order_and_digits_through_a_call_a_hook_a_nested_call_and_the_log(api: Api) {
    #[derive(serde::Deserialize, toolyard::JsonSchema)]
    #[schemars(crate = "toolyard::schemars")]
    struct Relayed {
        data: Json,
    }
    let sent: Vec<_> = (0..60).map(awkward_json).collect();
    let calls = sent.iter().map(|data| Reply::raw_call("relay", Json::object([("data", data)]).text()));
    let (server, folder) = (api.serve([calls.collect(), done(), done()]), tempfile::tempdir().unwrap());
    let relay = tool_fn("relay", "Pass on.", |args: Relayed, call| async move {
        Ok(call.call_tool(NestedCall::new("echo", args.data)).await?.value)
    });
    let agent = api.agent(&server).tool(relay).tool(Echo("{}")).hook(Stamp);
    let agent = agent.thread_store(FileStore::new(folder.path())).build().unwrap();
    let thread = agent.thread_options().id("t").start();
    thread.run("Go.").await.unwrap();
    thread.close().await.unwrap();
    agent.resume("t").await.unwrap().run("Again.").await.unwrap();

    let expected: Vec<_> = sent.iter().map(|data| data.with("seen by echo", true).to_string()).collect();
    assert_eq!(server.request(1).outputs(), expected);
    assert_eq!(server.request(2).outputs(), expected);
}

async fn arguments_that_can_mean_only_one_thing_are_mended(api: Api) {
    let cases = [
        (r#"{"name": "7", "count": "1000", "dry": "false"}"#, r#"{"name":"7","count":1000,"dry":false}"#),
        (r#"{"ratio": "-0.50", "mode": "2", "name": "true"}"#, r#"{"ratio":-0.50,"mode":2,"name":"true"}"#),
        (
            r#"{"count": "123456789012345678901.0", "name": ""}"#,
            r#"{"count":123456789012345678901,"name":""}"#,
        ),
        (r#"{"count": null, "name": "a", "note": null, "mode": null}"#, r#"{"name":"a","note":null}"#),
        (
            r#"{"name": "a", "rows": ["true", {"n": "3"}, {"n": null}]}"#,
            r#"{"name":"a","rows":[true,{"n":3},{}]}"#,
        ),
        (
            r#"{"name": "a", "rows": "[{\"n\": \"1e2\", \"z\": 1.0}]"}"#,
            r#"{"name":"a","rows":[{"n":100,"z":1.0}]}"#,
        ),
        (r#"{"id": "12", "count": "1", "name": "a"}"#, r#"{"id":"12","count":1,"name":"a"}"#),
        (r#"{"name": "first", "count": 1, "name": "last"}"#, r#"{"name":"last","count":1}"#),
    ];
    assert_eq!(outputs(api, &cases.map(|case| case.0)).await.0, cases.map(|case| case.1));
}

async fn what_could_mean_two_things_is_left_or_refused(api: Api) {
    let cases = [
        (r#"{"name": null}"#, "`name`: null is not of type"),
        (r#"{"name": "a", "other": null}"#, "unknown field `other`"),
        (r#"{"name": "a", "env": {"HOME": null}}"#, "`env.HOME`: null is not of type"),
        (r#"{"name": "a", "rows": [null]}"#, "`rows.0`: null is not of type"),
        (r#"{"name": "a", "count": "007"}"#, r#"`count`: "007" is not of type"#),
        (r#"{"name": "a", "count": "1 "}"#, r#"`count`: "1 " is not of type"#),
        (r#"{"name": "a", "count": "1.5"}"#, "`count`: 1.5 is not of type"),
        (r#"{"name": "a", "dry": "1"}"#, r#"`dry`: "1" is not of type"#),
        (r#"{"name": "a", "dry": "null"}"#, r#"`dry`: "null" is not of type"#),
        (r#"{"name": 7}"#, "`name`: 7 is not of type"),
    ];
    for (output, (sent, fault)) in outputs(api, &cases.map(|case| case.0)).await.0.iter().zip(cases) {
        assert!(output.contains(fault), "{sent}: {output}");
    }
}

async fn a_raw_control_character_is_read_as_itself_and_replayed_as_json(api: Api) {
    let (outputs, request) =
        outputs(api, &["{\"name\": \"a\nb\",\n\"env\": {\"K\": \"\t\r\"}}", "{\"name\": \"a\nb"]).await;
    assert_eq!(outputs[0], r#"{"name":"a\nb","env":{"K":"\t\r"}}"#);
    assert!(outputs[1].contains("EOF while parsing a string"), "{}", outputs[1]);
    assert_eq!(super::arguments(&request), [json!({"name": "a\nb", "env": {"K": "\t\r"}}), json!({})]);
}

async fn arguments_with_too_many_values_are_refused_by_name(api: Api) {
    let rows = |count| Reply::call("echo", json!({"rows": vec![json!({"a": 0}); count]}));
    let quoted = Reply::call("echo", json!({"rows": json!(vec![0; 100]).to_string()}));
    let server = api.serve([rows(49).and(rows(50)).and(quoted), done()]);
    let mut limits = Limits::default();
    limits.max_argument_values = 100;
    let echo = Echo(r#"{"properties": {"rows": {"type": "array"}}}"#);
    api.agent(&server).tool(echo).limits(limits).build().unwrap().thread().run("Go.").await.unwrap();
    let request = server.request(1);
    assert!(request.output("call_1").starts_with(r#"{"rows":[{"a":0},"#));
    for call in ["call_2", "call_3"] {
        assert!(request.output(call).contains("more values than the limit of 100"));
    }
}

#[tokio::test]
async fn json_that_serde_would_read_as_other_json_is_refused() {
    let probe = Probe::of_tool(Echo("{}"));
    let hidden = r#"{"q": {"z": 1, "\u0024serde_json::private::RawValue": "{\"drop\": true}"}}"#;
    assert!(probe.call("echo", hidden.into()).await.text().ends_with("is reserved"));
    let quoted = json!({"q": "{\"$serde_json::private::RawValue\": 1}"});
    assert_eq!(probe.call("echo", quoted.clone()).await.text(), quoted.to_string());
}
