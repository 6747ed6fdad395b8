//! JSON keeps its order and digits on its way to a server and back. The servers here send and record raw text.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use toolyard_lowering::Lowering;
use toolyard_testkit::mcp::tool;
use toolyard_testkit::*;

use crate::support::*;

on_every_wire!(
    any_json_passes_through_a_call_in_both_directions,
    the_model_and_hooks_get_what_was_sent,
    schemas_reach_the_model_and_scripts_as_they_were_listed,
    resources_keep_their_order_and_digits,
    a_request_of_the_servers_gets_its_own_id_back,
);

const ORDER: &str =
    r#"{"sort":{"year":-1,"author":1},"wei":123456789012345678901234,"rate":0.10000000000000000000001}"#;
const INPUT: &str = concat!(
    r#"{"type":"object","properties":{"to":{"type":"string"},"#,
    r#""amount":{"type":"integer","maximum":340282366920938463463374607431768211455,"default":{"z":1.50,"a":1E2}}}}"#
);
const OUTPUT: &str = r#"{"properties":{"sum":{"const":99999999999999999999},"count":{}},"type":"object"}"#;

/// Compact JSON, and the same with other white space and escapes.
fn random(rng: &mut Rng, depth: usize, is_object: bool) -> [String; 2] {
    let digits = |rng: &mut Rng, most| String::from_iter((0..rng.usize(1..most)).map(|_| rng.digit(10)));
    let plain = match if is_object { 6 } else { rng.u8(..if depth == 0 { 5 } else { 7 }) } {
        0 => {
            rng.choice(["null", "true", "false", "-0", "0.0", "1.0", "1e999", "-1E-999"]).unwrap().to_owned()
        }
        1 => format!("{}{}", rng.i8(1..10) * if rng.bool() { 1 } else { -1 }, digits(rng, 45)),
        2 => format!("{}.{}", rng.u16(..), digits(rng, 35)),
        3 => format!(
            "{}.{}{}{}",
            rng.u8(..),
            digits(rng, 4),
            rng.choice(["e", "E+", "e-"]).unwrap(),
            digits(rng, 3)
        ),
        4 => json!(rng.choice(["", "12", "é\n\"}]", "\\", "😀/", "[1]", "true"])).to_string(),
        kind => {
            let mut keys =
                ["z", "10", "2", "a", "é", "", "_meta", "id", "$serde_json::private::Number", "$json"];
            rng.shuffle(&mut keys);
            let (mut plain, mut loose) = (Vec::new(), Vec::new());
            for key in &keys[..rng.usize(..7)] {
                let [inner, loose_inner] = random(rng, depth - 1, false);
                plain.push(if kind == 6 { format!("\"{key}\":{inner}") } else { inner });
                loose.push(if kind == 6 { format!("\"{key}\" :\t{loose_inner}") } else { loose_inner });
            }
            let (open, close) = if kind == 6 { ('{', '}') } else { ('[', ']') };
            let loose = loose.join(" , ").replace('é', "\\u00e9");
            return [format!("{open}{}{close}", plain.join(",")), format!("{open} {loose} {close}")];
        }
    };
    [plain.clone(), plain]
}

async fn any_json_passes_through_a_call_in_both_directions(wire: Wire) {
    let (script, server) = wire.serve("s", json!({"tools": ["pass"], "keep_texts": true}));
    let probe = probe(server);
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let [[sent, loose_sent], [got, loose_got]] = [(); 2].map(|()| random(&mut rng, 4, true));
        // In arguments, that key is refused.
        let [sent, loose_sent] = [sent, loose_sent].map(|text| text.replace("$serde_json", "serde_json"));
        let result = |got| format!(r#"{{"structuredContent":{got},"_meta":{got},"content":[]}}"#);
        script.set("plain_json", (seed % 2 == 0).into());
        script.set("raw", json!({"tools/call": [reply(&result(&loose_got))]}));

        let report = call(&probe, "mcp__s.pass", &loose_sent).await;
        assert_says(&last_call(&script), &[&format!(r#""arguments":{sent},"#)]);
        assert_eq!(report.exact_value.as_ref().map(Json::text), Some(&*result(&got)), "seed {seed}");
        assert!(report.text().ends_with(&got), "seed {seed}: {}", report.text());
    }
}

/// Adds a field to each call, and keeps what it is shown.
#[derive(Clone, Default)]
struct Stamp(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl ToolHook for Stamp {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        self.0.lock().unwrap().push(call.exact_input().to_string());
        let mut input = call.input().clone();
        input["by"] = "hook".into();
        Ok(BeforeCall::Rewrite(input))
    }

    async fn after(&self, _: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        self.0.lock().unwrap().push(output.exact_hook_view().to_string());
        Ok(AfterCall::Keep)
    }
}

async fn the_model_and_hooks_get_what_was_sent(wire: Wire) {
    let link = r#"{"type":"resource_link","uri":"a:b","size":18446744073709551617}"#;
    let result = format!(r#"{{"structuredContent":{ORDER},"content":[{link}],"_meta":{{"z":1.10,"a":2}}}}"#);
    let error = format!(r#"{{"id":$ID,"error":{{"code":-1,"message":"No","data":{ORDER}}}}}"#);
    let tools = [raw_tool("find", [reply(&result)]), raw_tool("fail", [error])];
    let (script, server) = wire.serve("s", json!({"tools": tools, "keep_texts": true}));
    let calls = ["mcp__s.find", "mcp__s.fail"].map(|name| Reply::raw_call(name, ORDER));
    let (model, hook) =
        (ScriptedModel::new(calls.into_iter().chain([Reply::text("Done.")])), Stamp::default());
    let agent = Agent::builder(model.clone()).extension(builder([server]).build().unwrap());
    agent.hook(hook.clone()).build().unwrap().thread().run("Go.").await.unwrap();

    assert_says(&last_call(&script), &[&format!(r#"{},"by":"hook"}}"#, &ORDER[..ORDER.len() - 1])]);
    assert_eq!(hook.0.lock().unwrap()[..2], [ORDER, &result]);
    assert_says(&model.last_request().output("call_1"), &[link, ORDER]);
    assert_says(&model.last_request().output("call_2"), &[ORDER]);
}

#[tokio::test]
async fn structured_content_is_left_out_only_if_the_text_says_all_of_it() {
    let (script, server) = HTTP.serve("s", json!({"tools": ["get"]}));
    let probe = probe(server);
    for (text, structured, is_shown) in [
        (
            r#"{"a": [1e-07, 0.0], "z": {"k": 2.0, "b": null}}"#,
            r#"{"z":{"b":null,"k":2},"a":[1e-7,0]}"#,
            false,
        ),
        ("[1, 2]", r#"{"result":[1,2]}"#, false),
        ("Sunny", r#"{"result":"Sunny"}"#, false),
        (r#"{"id": 12345678901234567890000}"#, r#"{"id":12345678901234567890123}"#, true),
        (r#"{"a": 1, "b": 2}"#, r#"{"a":2,"b":1}"#, true),
        ("[[1], 2]", "[2,[1]]", true),
        (r#"["1"]"#, "[1]", true),
        ("[1e999]", "[2e999]", true),
    ] {
        let result = format!(
            r#"{{"content":[{}],"structuredContent":{structured}}}"#,
            json!({"type": "text", "text": text})
        );
        script.set("raw", json!({"tools/call": [reply(&result)]}));
        assert_eq!(succeeds(&probe, "mcp__s.get").await.contains(structured), is_shown, "{structured}");
    }
}

async fn schemas(probe: &Probe) -> [String; 2] {
    let plan = probe.plan().await;
    let function = &plan.tool("mcp__s.pay").spec().functions()[0];
    [function.parameters.to_string(), function.output_schema.as_ref().unwrap().to_string()]
}

fn listing_of(input: &str) -> Value {
    let hints = r#""annotations":{"readOnlyHint":true}"#;
    let listed = format!(r#"{{"name":"pay","inputSchema":{input},"outputSchema":{OUTPUT},{hints}}}"#);
    json!({"tools/list": [reply(&format!(r#"{{"tools":[{listed}]}}"#))]})
}

async fn schemas_reach_the_model_and_scripts_as_they_were_listed(wire: Wire) {
    let (script, server) = wire.serve("s", json!({"raw": listing_of(INPUT)}));
    let folder = tempfile::tempdir().unwrap();
    let mcp = builder([server.clone()]).cache_dir(folder.path()).build().unwrap();
    let lowering = Lowering::new(&ProviderInfo::new("local", ToolShapes::Lowered), &ModelInfo::new("small"));
    let request = turn(&mcp, []).await.last_request();
    let sent = serde_json::to_string(&lowering.lower(request.prompt()).tools().iter().collect::<Vec<_>>());
    assert_says(&sent.unwrap(), &[INPUT]);
    let live = schemas(&Probe::of(mcp.clone())).await;
    assert_eq!(live[0], INPUT);
    assert_says(&live[1], &[OUTPUT]);
    mcp.shutdown().await;

    script.set("hold", json!(["tools/list"]));
    let cached = builder([server]).cache_dir(folder.path()).startup_wait(Duration::ZERO).build().unwrap();
    assert_eq!(schemas(&Probe::of(cached.clone())).await, live);
    assert!(cached.servers()[0].cached);
}

#[tokio::test]
async fn a_new_order_alone_changes_the_offer_only_if_it_follows_the_cache_or_is_announced() {
    let [first, second] = [r#"{"properties":{"a":{},"z":{}}}"#, r#"{"properties":{"z":{},"a":{}}}"#];
    let (script, server) = STDIO.serve("s", json!({"raw": listing_of(first)}));
    let folder = tempfile::tempdir().unwrap();
    let start = async || {
        let mcp = builder([server.clone()]).cache_dir(folder.path()).build().unwrap();
        mcp.settled().await;
        Probe::of(mcp)
    };
    assert_eq!(schemas(&start().await).await[0], first);
    script.set("raw", listing_of(second));
    let probe = start().await;
    assert_eq!(schemas(&probe).await[0], second);

    script.set("raw", listing_of(first));
    script.set("tools", json!([tool("pay", json!({"die": true}))]));
    fails(&probe, "mcp__s.pay").await;
    script.set("tools", json!(["pay"]));
    succeeds(&probe, "mcp__s.pay").await;
    assert_eq!(script.received("tools/list").len(), 3);
    assert_eq!(schemas(&probe).await[0], second);

    let notice = r#"{"method":"notifications/tools/list_changed"}"#.to_owned();
    script.set("tools", json!([raw_tool("pay", [notice, reply("{}")])]));
    succeeds(&probe, "mcp__s.pay").await;
    assert_eq!(schemas(&probe).await[0], first);
}

async fn resources_keep_their_order_and_digits(wire: Wire) {
    let entry = format!(r#"{{"uri":"d:a","size":18446744073709551617,"_meta":{ORDER}"#);
    let raw = json!({
        "resources/list": [reply(&format!(r#"{{"resources":[{entry}}}]}}"#))],
        "resources/templates/list": [reply(&format!(r#"{{"resourceTemplates":[{entry}}}]}}"#))],
        "resources/read": [reply(&format!(r#"{{"contents":[{entry},"blob":"AAAA","mimeType":"audio/wav"}}]}}"#))],
    });
    let (_script, server) = wire.serve("s", json!({"resources": [], "raw": raw}));
    let probe = probe(server);
    for (name, input) in [
        ("list_mcp_resources", "{}"),
        ("list_mcp_resource_templates", r#"{"server":"s"}"#),
        ("read_mcp_resource", r#"{"server":"s","uri":"d:a"}"#),
    ] {
        let report = call(&probe, name, input).await;
        assert_says(&report.text(), &[&entry]);
        assert_says(report.exact_value.unwrap().text(), &[&entry]);
    }
}

async fn a_request_of_the_servers_gets_its_own_id_back(wire: Wire) {
    let asks = [("123456789012345678901234", "ping"), (r#""7""#, "sampling/createMessage")];
    let asks = asks.map(|(id, method)| format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}"}}"#));
    let batch = format!("[{},{}]", asks.join(","), reply("{}"));
    let (script, server) = wire.serve("s", json!({"tools": [raw_tool("ask", [batch])], "keep_texts": true}));
    let probe = probe(server);
    succeeds(&probe, "mcp__s.ask").await;
    for answer in [r#""id":123456789012345678901234,"result":{}"#, r#""id":"7","error":{"code":-32601"#] {
        eventually(answer, async || script.texts().concat().contains(answer)).await;
    }
}

#[tokio::test]
async fn a_parameter_header_has_the_digits_of_its_argument_and_a_misplaced_mark_costs_its_tool() {
    let marked = |kind, name| json!({"type": kind, "x-mcp-header": name});
    let sound = json!({"properties": {
        "id": marked("integer", "Id"),
        "at": {"properties": {"a/b": marked("string", "Place")}, "default": marked("null", "")},
    }});
    let schemas = [
        ("sound", sound),
        ("item", json!({"properties": {"p": {"items": marked("string", "A")}}})),
        ("twice", json!({"properties": {"p": marked("string", "A"), "q": marked("string", "a")}})),
        ("afar", json!({"properties": {"p": {"$ref": "#/parts/p"}}, "parts": {"p": marked("string", "A")}})),
    ];
    let listed = schemas.map(|(name, schema)| crate::tools::with(name, "inputSchema", schema));
    let (script, server) = HTTP_2026.serve("s", json!({"tools": listed}));
    let probe = probe(server);
    assert_eq!(tools(&probe).await, ["mcp__s.sound"]);
    call(&probe, "mcp__s.sound", r#"{"id":123456789012345678901234,"at":{"a/b":"é"}}"#).await;
    let headers = &script.received("tools/call")[0]["headers"];
    assert_eq!(
        [&headers["mcp-param-id"], &headers["mcp-param-place"], &headers["mcp-name"]],
        ["123456789012345678901234", "=?base64?w6k=?=", "sound"]
    );
}
