//! Whatever a server sends, and whether or not it reads, what we keep for it is bounded.

use serde_json::json;
use toolyard_mcp::McpServer;
use toolyard_testkit::Probe;
use toolyard_testkit::mcp::tool;

use crate::support::*;

on_every_wire!(
    a_reply_past_a_limit_fails_only_its_call,
    an_oversized_notice_or_request_costs_no_call,
    a_greeting_or_listing_past_the_limit_is_refused_by_name,
);

fn objects(count: usize) -> String {
    format!("[{}]", vec![r#"{"a":0}"#; count].join(","))
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

fn structured(json: &str) -> String {
    reply(&format!(r#"{{"structuredContent":{json}}}"#))
}

async fn a_reply_past_a_limit_fails_only_its_call(wire: Wire) {
    // Only `get` is scripted anew: the server may not have read the held call's script yet.
    let tools =
        |message: &str| json!([raw_tool("get", [message.into()]), tool("slow", json!({"hold": "slow"}))]);
    let (script, server) = wire.serve("s", json!({"tools": tools(""), "resources": []}));
    let mcp = builder([server]).max_message_values(5000).max_message_bytes(100_000).build().unwrap();
    let (probe, other) = (Probe::of(mcp.clone()), Probe::of(mcp));
    let values = ["limit of 5000", "max_message_values"];
    let cases: [(String, &[&str]); 8] = [
        (structured(&objects(2500)), &values),
        (format!(r#"{{"error":{{"message":"}}\"id\":0,","data":{}}},"id":"$ID"}}"#, objects(2500)), &values),
        (format!(r#"[{{"method":"x","params":{}}},{}]"#, objects(2500), reply("{}")), &values),
        (structured(&nested(126)), &["128 levels"]),
        (structured(&nested(40_000)), &["128 levels"]),
        (format!(r#"{{"result":"{}","id":$ID}}"#, "x".repeat(100_000)), &["100000", "max_message_bytes"]),
        (structured("NaN"), &["not valid JSON"]),
        (reply("null"), &["not a JSON object"]),
    ];
    let (held, ()) = tokio::join!(succeeds(&probe, "mcp__s.slow"), async {
        script.wait_for("tools/call", 1).await;
        for (plain, (message, says)) in
            [false, true].into_iter().flat_map(|it| cases.iter().map(move |case| (it, case)))
        {
            script.set("plain_json", plain.into());
            script.set("tools", tools(message));
            script.set("raw", json!({"resources/list": [message]}));
            assert_says(&fails(&other, "mcp__s.get").await, says);
            assert_says(&other.call("list_mcp_resources", json!({"server": "s"})).await.text(), says);
        }
        for fits in [objects(2490), nested(125)] {
            script.set("tools", tools(&structured(&fits)));
            assert_says(&succeeds(&other, "mcp__s.get").await, &[&fits]);
        }
        script.release("slow");
    });
    assert_says(&held, &["slow {}"]);
    assert_eq!(script.received("tools/list").len(), 1);
}

#[tokio::test]
async fn the_limit_on_values_is_two_million_and_cannot_be_zero() {
    let zeros = structured(&format!("[{}0]", "0,".repeat(2_000_000)));
    let (_script, server) = STDIO.serve("s", json!({"tools": [raw_tool("get", [zeros])]}));
    assert_says(&fails(&probe(server), "mcp__s.get").await, &["limit of 2000000"]);
    assert_says(&builder([]).max_message_values(0).build().unwrap_err().to_string(), &["max_message_values"]);
}

async fn an_oversized_notice_or_request_costs_no_call(wire: Wire) {
    let messages = [
        format!(r#"{{"method":"notifications/progress","params":{}}}"#, objects(2500)),
        format!(r#"{{"method":"notifications/message","params":{}}}"#, nested(500)),
        format!(r#"{{"method":"roots/list","params":{},"id":$ID}}"#, objects(2500)),
        r#"[INFO] {"id":$ID,"result":{}}"#.into(),
        structured("7"),
    ];
    let (script, server) = wire.serve("s", json!({"tools": [raw_tool("get", messages)], "keep_texts": true}));
    let probe = Probe::of(builder([server]).max_message_values(5000).build().unwrap());
    assert!(succeeds(&probe, "mcp__s.get").await.ends_with('7'));
    let refusal = "the request has more JSON values than the limit of 5000";
    eventually("the server is told", async || script.texts().concat().contains(refusal)).await;
}

async fn a_greeting_or_listing_past_the_limit_is_refused_by_name(wire: Wire) {
    for method in [if wire.is_stateless() { "server/discover" } else { "initialize" }, "tools/list"] {
        let raw = json!({method: [reply(&format!(r#"{{"tools":{}}}"#, objects(2500)))]});
        let ((_a, large), (_b, good)) =
            (wire.serve("s", json!({"raw": raw})), wire.serve("t", json!({"tools": ["x"]})));
        let probe = Probe::of(builder([large, good]).max_message_values(5000).build().unwrap());
        assert_eq!(tools(&probe).await, ["mcp__t.x"]);
        assert_says(&diagnostics(&probe).await, &["`s`", "limit of 5000"]);
    }
}

#[tokio::test]
async fn all_pages_of_a_listing_have_a_limit_together() {
    let listed =
        (0..100).map(|n| crate::tools::with(&format!("t{n}"), "description", "x".repeat(900).into()));
    let (_script, server) = STDIO.serve("s", json!({"tools": Vec::from_iter(listed), "page_size": 1}));
    let probe = Probe::of(builder([server]).max_message_bytes(2000).build().unwrap());
    assert_eq!(tools(&probe).await.len(), 16);
    assert_says(&diagnostics(&probe).await, &["limit of 16000 bytes", "max_message_bytes"]);
}

#[test]
fn a_union_that_multiplies_its_requirements_stays_small() {
    let names = Vec::from_iter((0..3000).map(|n| format!("n{n}")));
    let branch = json!({"anyOf": [{"$ref": "#/$defs/all"}, {"required": ["one"]}]});
    let schema = json!({"allOf": vec![branch; 3000], "$defs": {"all": {"required": names}}});
    let listed = toolyard_testkit::Json::from(schema);
    let (offered, whole) = toolyard_mcp::convert_schema(&listed).unwrap();
    assert!(offered.json().text().len() < 4 * listed.text().len());
    assert_eq!(whole.unwrap().json(), &listed);
}

#[tokio::test]
async fn the_text_of_countless_blocks_arrives_and_late_images_are_counted() {
    let mut blocks = Vec::from_iter((0..3000).map(|n| json!({"type": "text", "text": n.to_string()})));
    blocks.extend(vec![json!({"type": "image"}); 500]);
    let (_script, server) =
        HTTP.serve("s", json!({"tools": [tool("get", json!({"result": {"content": blocks}}))]}));
    let report = probe(server).call("mcp__s.get", json!({})).await;
    let all = Vec::from_iter((0..3000).map(|n| n.to_string())).join("\n");
    assert_says(&report.text(), &[&all, "500 images are left out", "limit of 1000 blocks"]);
    assert_eq!(report.exact_value.unwrap().at("content").items().count(), 3500);
}

#[tokio::test]
async fn too_many_questions_in_one_round_are_refused() {
    let asks = serde_json::Map::from_iter((0..65).map(|n| (n.to_string(), json!({"method": "roots/list"}))));
    let result = json!({"resultType": "input_required", "inputRequests": asks});
    let (script, server) = HTTP_2026.serve("s", json!({"tools": [tool("ask", json!({"result": result}))]}));
    assert_says(&fails(&probe(server), "mcp__s.ask").await, &["limit of 64"]);
    assert_eq!(script.calls(), ["ask"]);
}

/// `flood` writes pings without reading. `count` says how many of them were answered before a last one.
const FLOODS: &str = r#"answered=0
while read -r line; do
    case $line in
        *'"id":"last"'*) printf '{"id":%s,"result":{"structuredContent":%s}}\n' "$id" "$answered"; continue ;;
        *'"id":"p"'*) answered=$((answered + 1)); continue ;;
    esac
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
        *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25"}' ;;
        *'"tools/list"'*) answer='"result":{"tools":[{"name":"flood"},{"name":"count"}]}' ;;
        *'"flood"'*) yes '{"id":"p","method":"ping"}' | head -n 40000; answer='"result":{}' ;;
        *'"count"'*) echo '{"id":"last","method":"ping"}'; continue ;;
        *) answer='"error":{"code":-32601,"message":"no"}' ;;
    esac
    [ -z "$id" ] || printf '{"id":%s,%s}\n' "$id" "$answer"
done"#;

#[tokio::test]
async fn replies_to_a_program_that_writes_and_does_not_read_are_dropped_past_a_backlog() {
    let server = McpServer::stdio("s", "sh").args(["-c", FLOODS]);
    let probe = probe(server.approval_mode(toolyard_mcp::ApprovalMode::Approve));
    succeeds(&probe, "mcp__s.flood").await;
    let report = probe.call("mcp__s.count", json!({})).await;
    let answered = report.exact_value.unwrap().at("structuredContent").as_u64().unwrap();
    // The backlog, and what a pipe holds.
    assert!((4096..35_000).contains(&answered), "{answered}");
}

#[tokio::test]
async fn an_http_server_that_accepts_no_reply_gets_only_a_few_and_still_hears_of_a_cancel() {
    let pings = (0..6000).map(|n| format!(r#"{{"id":"p{n}","method":"ping"}}"#)).chain([reply("{}")]);
    let tools = [raw_tool("flood", pings), tool("slow", json!({"hold": "never"}))];
    let (script, server) =
        HTTP.serve("s", json!({"tools": tools, "stall_replies": true, "keep_texts": true}));
    let (probe, cancel) = (probe(server), toolyard_testkit::CancellationToken::new());
    let replies = || script.texts().iter().filter(|text| text.contains(r#""id":"p"#)).count();
    succeeds(&probe, "mcp__s.flood").await;
    eventually("replies are on their way", async || replies() >= 8).await;
    let _ = tokio::join!(probe.thread().call("mcp__s.slow", "{}", cancel.clone()), async {
        script.wait_for("tools/call", 2).await;
        cancel.cancel();
    });
    script.wait_for("notifications/cancelled", 1).await;
    assert_eq!(replies(), 8);
}
