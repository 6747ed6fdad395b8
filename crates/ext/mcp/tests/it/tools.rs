//! What the model sees of a server: filters, names, schemas, results, approval and resources.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolyard_lowering::Lowering;
use toolyard_mcp::{ApprovalMode, McpBuilder, McpServer};
use toolyard_testkit::mcp::tool;
use toolyard_testkit::*;

use crate::support::{HTTP, assert_says, builder, diagnostics, fails, probe, succeeds, tools, turn};

const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

pub(crate) fn with(name: &str, key: &str, value: Value) -> Value {
    let mut listed = tool(name, json!({}));
    listed[key] = value;
    listed
}

fn writer(name: &str) -> Value {
    with(name, "annotations", json!({}))
}

#[tokio::test]
async fn filters_withhold_tools_and_say_why() {
    let hidden = with("app", "_meta", json!({"ui": {"visibility": ["app"]}}));
    let shown = with("kept", "_meta", json!({"ui": {"visibility": ["app", "model"]}}));
    let (script, server) = HTTP.serve("s", json!({"tools": [shown, "off", "other", hidden, writer("drop")]}));
    let server = server.enabled_tools(["kept", "off", "app", "drop"]).disabled_tools(["off"]);
    let (_off, disabled) = HTTP.serve("t", json!({"tools": ["x"]}));
    let mcp = builder([server, disabled.enabled(false)]).filter(|tool| !tool.is_destructive());
    let probe = Probe::of(mcp.build().unwrap());
    assert_eq!(tools(&probe).await, ["mcp__s.kept"]);
    for (name, why) in
        [("off", "disabled_tools"), ("other", "enabled_tools"), ("app", "visibility"), ("drop", "filter")]
    {
        let name = format!("mcp__s.{name}");
        assert_says(probe.plan().await.why(name.as_str()), &[why]);
        assert_ne!(probe.call(name.as_str(), json!({})).await.outcome, CallOutcome::Completed);
    }
    assert!(script.calls().is_empty());
}

#[tokio::test]
async fn a_search_loads_a_tool_which_is_then_called() {
    let (script, server) = HTTP.serve("s", json!({"tools": ["find-invoice", "weather"]}));
    let model = ScriptedModel::new([
        Reply::search(json!({"query": "invoice"})),
        Reply::call("mcp__s.find_invoice", json!({"id": 7})).id("found"),
        Reply::text("Done."),
    ])
    .edit_info(|info| info.supports_search_tool = true);
    let agent = Agent::builder(model.clone()).extension(builder([server]).build().unwrap());
    agent.extension(toolyard_search::Search::default()).build().unwrap().thread().run("Go.").await.unwrap();
    assert!(!model.request(0).offers("mcp__s.find_invoice"));
    let hits = model.request(1).output("call_1");
    assert!(hits.contains("find_invoice") && !hits.contains("weather"), "{hits}");
    assert_says(&model.request(2).output("found"), &["Wall time: ", "\nOutput:\nfind-invoice {\"id\":7}"]);
    assert_eq!(script.calls(), ["find-invoice"]);
}

#[tokio::test]
async fn names_are_clean_unique_and_bounded_and_route_back() {
    let long = "x".repeat(80);
    let raw = ["a.b", "a_b", "工具", "Get-It", &long];
    let (script, server) = HTTP.serve("s", json!({"tools": raw}));
    let probe = probe(server);
    let names = tools(&probe).await;
    assert_says(&names.join(" "), &["mcp__s.a_b_77c2543178c5", "mcp__s.__", "mcp__s.Get_It"]);
    for name in &names {
        assert!(name != "mcp__s.a_b" && name.replace('.', "__").len() <= 64, "{name}");
        succeeds(&probe, name).await;
    }
    let (mut called, mut raw) = (script.calls(), raw);
    called.sort();
    raw.sort_unstable();
    assert_eq!(called, raw);
}

#[tokio::test]
async fn servers_with_awkward_names_keep_their_own_tools() {
    let long = "n".repeat(70);
    let names = ["my-srv", "my_srv", "a.b", "工具", &format!("{long}1"), &format!("{long}2")];
    let (scripts, servers): (Vec<_>, Vec<_>) =
        names.iter().map(|name| HTTP.serve(name, json!({"tools": ["run", "run"]}))).unzip();
    let probe = Probe::of(builder(servers).build().unwrap());
    let names = tools(&probe).await;
    assert_says(&names.join(" "), &["mcp__my_srv_b0fadbc4a6d3.run", "mcp__a_b.run"]);
    for name in &names {
        assert!(name.replace('.', "__").len() <= 64, "{name}");
        succeeds(&probe, name).await;
    }
    assert!(scripts.iter().all(|script| script.calls() == ["run"]), "{names:?}");
    let namespaces = BTreeSet::from_iter(names.iter().map(|name| name.split_once('.').unwrap().0));
    assert_eq!(namespaces.len(), scripts.len(), "{names:?}");
}

#[tokio::test]
async fn shortened_and_colliding_names_do_not_depend_on_the_order_of_the_listing() {
    let id = "0b9d6c1e-52f7-4a38-9c04-7e1f3a6d8b25";
    let mut raw = ["a.b", "a_b", "list_open_pull_request_comments"];
    let mut routes = Vec::new();
    for _ in 0..2 {
        let (script, server) = HTTP.serve(id, json!({"tools": raw}));
        let probe = probe(server);
        let names = tools(&probe).await;
        for name in &names {
            assert!(name.replace('.', "__").len() <= 64, "{name}");
            succeeds(&probe, name).await;
        }
        routes.push(Vec::from_iter(names.into_iter().zip(script.calls())));
        raw.reverse();
    }
    assert_eq!(BTreeSet::from_iter(routes[0].iter().map(|(_, raw)| raw.as_str())), raw.into());
    assert_eq!(routes[0], routes[1]);
}

#[tokio::test]
async fn schemas_keep_their_meaning_and_gaps_are_filled_on_the_wire() {
    let rich = json!({
        "type": "object",
        "properties": {"n": {"$ref": "#/$defs/n"}, "u": {"anyOf": [{"enum": [1, 2]}, {"type": "null"}]}},
        "$defs": {"n": {"type": "integer", "maximum": 9}},
    });
    let gaps = json!({"properties": {
        "ids": {"type": "array"}, "q": {"type": "string", "required": true}, "odd": {"type": "float"},
    }});
    let schemas = [
        ("bare", json!({"type": "object"})),
        ("gaps", gaps),
        ("rich", rich.clone()),
        ("bad", json!({"type": "null"})),
    ];
    let listed = schemas.map(|(name, schema)| with(name, "inputSchema", schema));
    let (script, server) = HTTP.serve("s", json!({"tools": listed}));
    let mcp = builder([server]).build().unwrap();
    let calls = [
        Reply::call("mcp__s.gaps", json!({"ids": "[1,2]", "q": "x", "odd": 1.5})),
        Reply::call("mcp__s.rich", json!({"n": 10})),
    ];
    let request = turn(&mcp, calls).await.last_request();
    assert_eq!(script.calls(), ["gaps"], "{:?}", request.outputs());
    assert_eq!(script.received("tools/call")[0]["params"]["arguments"]["ids"], json!([1, 2]));
    assert!(request.failed("call_2"));

    let lowering = Lowering::new(&ProviderInfo::new("local", ToolShapes::Lowered), &ModelInfo::new("small"));
    let lowered = lowering.lower(request.prompt());
    let wire = |name: &str| {
        let found = lowered.tools().iter().flat_map(|spec| spec.functions()).find(|found| found.name == name);
        serde_json::to_value(&found.unwrap().parameters).unwrap()
    };
    assert_eq!(wire("mcp__s__rich"), rich);
    assert_eq!(wire("mcp__s__bare"), json!({"type": "object", "properties": {}}));
    let filled =
        json!({"ids": {"type": "array", "items": {}}, "q": {"type": "string"}, "odd": {"type": "number"}});
    assert_eq!(wire("mcp__s__gaps"), json!({"type": "object", "properties": filled, "required": ["q"]}));
    assert!(!request.offers("mcp__s.bad"));
    assert_says(&diagnostics(&Probe::of(mcp)).await, &["`bad`", "skipped", "object"]);
}

#[tokio::test]
async fn only_read_only_tools_and_willing_servers_run_in_parallel() {
    let listed = json!({"tools": ["read", writer("write")]});
    let ((_a, plain), (_b, willing)) = (HTTP.serve("a", listed.clone()), HTTP.serve("b", listed));
    let plan = Probe::of(builder([plain, willing.parallel_calls(true)]).build().unwrap()).plan().await;
    assert_eq!(plan.tool("mcp__a.write").concurrency(), Concurrency::Serial);
    let resources = ["list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"];
    for name in ["mcp__a.read", "mcp__b.write"].into_iter().chain(resources) {
        assert_eq!(plan.tool(name).concurrency(), Concurrency::Parallel, "{name}");
    }
}

#[tokio::test]
async fn results_keep_text_images_structure_and_failure() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": PNG, "mimeType": "image/jpeg"});
    let audio = json!({"type": "audio", "data": "AAAA", "mimeType": "audio/wav"});
    let cut = json!({"type": "image", "data": &PNG[..60], "mimeType": "image/png"});
    let mixed = json!({"content": [text("A \"chart\""), image, audio, cut], "structuredContent": {"n": 1}});
    let listed = [
        tool("mixed", json!({"result": mixed})),
        tool("twice", json!({"result": {"content": [text("{\"n\": 1}")], "structuredContent": {"n": 1}}})),
        tool("error", json!({"result": {"content": [text("No such row.")], "isError": true}})),
        tool("big", json!({"repeat": ["é工", 1_000_000]})),
    ];
    let (_script, server) = HTTP.serve("s", json!({"tools": listed}));
    let probe = probe(server);
    let report = probe.call("mcp__s.mixed", json!({})).await;
    assert_says(&report.text(), &["A \"chart\"", "audio/wav data are left out", "cut short", "{\"n\":1}"]);
    let item = serde_json::to_string(&report.entry.item).unwrap();
    assert_says(&item, &["input_image", &format!("data:image/png;base64,{PNG}")]);
    assert_eq!(report.value, Some(mixed));
    assert_eq!(succeeds(&probe, "mcp__s.twice").await.matches("\"n\"").count(), 1);
    assert_says(&fails(&probe, "mcp__s.error").await, &["No such row."]);
    let big = succeeds(&probe, "mcp__s.big").await;
    assert!(big.len() < 100_000 && big.contains("é工") && !big.contains('\u{fffd}'));
}

#[derive(Clone, Default)]
struct Spy(Arc<Mutex<Vec<Value>>>);

#[async_trait]
impl ToolHook for Spy {
    async fn after(&self, call: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        self.0.lock().unwrap().push(json!([
            call.names().collect::<Vec<_>>(),
            call.input(),
            output.hook_view()
        ]));
        Ok(AfterCall::Keep)
    }
}

#[tokio::test]
async fn hooks_see_both_names_and_the_raw_result() {
    let result = json!({"content": [{"type": "text", "text": "ok"}], "structuredContent": {"n": 1}});
    let (_script, server) = HTTP.serve("my-srv", json!({"tools": [tool("a.b", json!({"result": result}))]}));
    let spy = Spy::default();
    let probe = Probe::new(Probe::agent().extension(builder([server]).build().unwrap()).hook(spy.clone()));
    probe.call("mcp__my_srv.a_b", json!({"x": 1})).await;
    assert_eq!(*spy.0.lock().unwrap(), [json!([["mcp__my_srv__a_b", "mcp__my-srv__a.b"], {"x": 1}, result])]);
}

struct Person(Decision, Mutex<usize>);

#[async_trait]
impl Approver for Person {
    async fn approve(&self, _: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
        *self.1.lock().unwrap() += 1;
        self.0.clone()
    }
}

/// Calls a reader once and a writer twice. Gives the number of questions, and of calls that ran.
async fn asked_and_run(
    answer: Option<Decision>,
    set: impl FnOnce(McpServer) -> McpBuilder,
) -> (usize, usize) {
    let (script, server) = HTTP.serve("s", json!({"tools": ["read", writer("write")]}));
    let mut agent = Probe::agent().extension(set(server).build().unwrap());
    let person = answer.map(|answer| Arc::new(Person(answer, Mutex::new(0))));
    if let Some(person) = &person {
        agent = agent.capability::<dyn Approver>(person.clone());
    }
    let probe = Probe::new(agent);
    for name in ["mcp__s.read", "mcp__s.write", "mcp__s.write"] {
        probe.call(name, json!({})).await;
    }
    (person.map_or(0, |person| *person.1.lock().unwrap()), script.calls().len())
}

#[tokio::test]
async fn approval_follows_the_hint_the_mode_and_the_answer() {
    use ApprovalMode::{Approve, Prompt, Writes};
    let (allow, standing) = (|| Some(Decision::Allow), || Some(Decision::AllowForThread));
    let plain = |server| builder([server]);
    let open = |server| builder([server]).sandbox_mode(SandboxMode::DangerFullAccess);
    assert_eq!(asked_and_run(None, plain).await, (0, 1));
    assert_eq!(asked_and_run(Some(Decision::Deny("No.".into())), plain).await, (2, 1));
    assert_eq!(asked_and_run(allow(), plain).await, (2, 3));
    assert_eq!(asked_and_run(standing(), plain).await, (1, 3));
    assert_eq!(asked_and_run(allow(), open).await, (0, 3));
    assert_eq!(asked_and_run(allow(), |s| open(s.approval_mode(Writes))).await, (2, 3));
    assert_eq!(asked_and_run(standing(), |s| open(s.approval_mode(Prompt))).await, (3, 3));
    assert_eq!(
        asked_and_run(allow(), |s| plain(s.approval_mode(Prompt).tool_approval_mode("write", Approve))).await,
        (1, 3)
    );
    assert_eq!(asked_and_run(allow(), |s| plain(s).approval_policy(ApprovalPolicy::Never)).await, (0, 1));
    assert_eq!(asked_and_run(allow(), |s| plain(s).approval_policy(ApprovalPolicy::Untrusted)).await, (3, 3));
    assert_eq!(asked_and_run(None, |s| open(s).approval_policy(ApprovalPolicy::Untrusted)).await, (0, 0));
}

#[tokio::test]
async fn a_thread_that_is_stricter_than_its_host_is_held_to_that() {
    let (script, server) = HTTP.serve("s", json!({"tools": ["read", writer("write")]}));
    let mcp = builder([server]).sandbox_mode(SandboxMode::DangerFullAccess).build().unwrap();
    let agent = Probe::agent().extension(mcp).build().unwrap();
    let confined = || agent.thread_options().data(SandboxMode::ReadOnly);
    let probe = Probe::of_thread(confined());
    succeeds(&probe, "mcp__s.read").await;
    assert_says(&probe.call("mcp__s.write", json!({})).await.text(), &["approv"]);
    let probe = Probe::of_thread(confined().data(ApprovalPolicy::Never));
    assert_says(&probe.call("mcp__s.write", json!({})).await.text(), &["policy is Never"]);
    assert_eq!(script.calls().len(), 1);
}

#[tokio::test]
async fn resource_tools_page_read_and_keep_the_contract() {
    let resources =
        json!([{"uri": "d:a", "name": "a", "text": "Alpha"}, {"uri": "d:b", "name": "b", "blob": PNG}]);
    let templates = json!([{"uriTemplate": "d:{id}", "name": "any"}]);
    let (script, server) =
        HTTP.serve("s", json!({"resources": resources, "templates": templates, "page_size": 1}));
    let probe = probe(server);
    let value = async |tool: &str, input| probe.call(tool, input).await.value.unwrap();
    let first = value("list_mcp_resources", json!({})).await;
    assert_eq!([&first["resources"][0]["server"], &first["resources"][0]["uri"]], ["s", "d:a"]);
    let next = value("list_mcp_resources", json!({"server": "s", "cursor": first["nextCursors"]["s"]})).await;
    assert_eq!(next["resources"][0]["uri"], "d:b");
    let templates = value("list_mcp_resource_templates", json!({})).await;
    assert_eq!(templates["resourceTemplates"][0]["uriTemplate"], "d:{id}");
    let read = json!({"server": "s", "uri": "d:a"});
    assert_eq!(value("read_mcp_resource", read.clone()).await["contents"][0]["text"], "Alpha");
    let blob = probe.call("read_mcp_resource", json!({"server": "s", "uri": "d:b"})).await;
    assert!(!blob.text().contains(PNG));
    assert_says(&serde_json::to_string(&blob.entry.item).unwrap(), &["data:image/png"]);

    for (tool, input, says) in [
        ("list_mcp_resources", json!({"server": "x"}), "resources/list failed: unknown MCP server 'x'"),
        ("list_mcp_resources", json!({"cursor": "1"}), "cursor can only be used when a server is specified"),
        ("read_mcp_resource", json!({"server": "s", "uri": "d:none"}), "resources/read failed: "),
    ] {
        assert_says(&probe.call(tool, input).await.text(), &[says]);
    }
    probe.check_contract("list_mcp_resources", [json!({"server": "s"})]).await.unwrap();
    probe.check_contract("list_mcp_resource_templates", [json!({"server": "s"})]).await.unwrap();
    probe.check_contract("read_mcp_resource", [read]).await.unwrap();
    assert!(script.calls().is_empty());
}

#[tokio::test]
async fn the_hosts_filter_sees_the_server_the_raw_name_and_each_hint() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let listed = [
        writer("says.nothing"),
        with("adds", "annotations", json!({"destructiveHint": false})),
        with("stays", "annotations", json!({"openWorldHint": false})),
    ];
    let (_script, server) = HTTP.serve("my-srv", json!({"tools": listed}));
    let log = Arc::clone(&seen);
    let mcp = builder([server]).filter(move |tool| {
        let row = json!([tool.server(), tool.name(), tool.is_destructive(), tool.is_open_world()]);
        log.lock().unwrap().push(row);
        !tool.is_open_world()
    });
    assert_eq!(tools(&Probe::of(mcp.build().unwrap())).await, ["mcp__my_srv.stays"]);
    let seen = seen.lock().unwrap();
    for row in [
        json!(["my-srv", "says.nothing", true, true]),
        json!(["my-srv", "adds", false, true]),
        json!(["my-srv", "stays", true, false]),
    ] {
        assert!(seen.contains(&row), "{row} is not in {seen:?}");
    }
}
