//! Where exactly each limit on a size falls, and what the limits are by default.

use serde_json::{Value, json};
use toolyard::Limits;
use toolyard_testkit::Reply;
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::support::{Ran, Yard};

const MIB: usize = 1 << 20;
const SMALL: usize = 4000;

/// With `key` set low, that size must give `success` and one more be refused. Unset, so must one more than `default`.
#[track_caller]
fn assert_edge(key: &str, default: usize, success: &str, attempt: impl Fn(&Yard, usize) -> Ran) {
    let low = format!("limits.{key} = {SMALL}\n");
    for (config, limit, size) in [(&*low, SMALL, SMALL), (&low, SMALL, SMALL + 1), ("", default, default + 1)]
    {
        let ran = attempt(&Yard::with_config(config), size);
        let said = ran.stderr + &ran.stdout;
        let refused = ["limit of", "limit is"].iter().any(|words| said.contains(&format!("{words} {limit}")));
        assert_eq!((said.contains(success), refused), (size <= limit, size > limit), "{size}: {said:.2000}");
    }
}

/// The JSON text of `value` at exactly `bytes`, by stretching the one `~` in it.
fn stretch(value: &Value, bytes: usize) -> String {
    let text = value.to_string();
    text.replacen('~', &"x".repeat(bytes + 1 - text.len()), 1)
}

/// It states no length, so the reader has to count.
fn serving(content_type: &str, body: String) -> Server {
    let response = Response::new(200).header("content-type", content_type).chunk(body);
    Server::start(move |_| response.clone()).unwrap()
}

#[test]
fn an_event_of_a_stream() {
    assert_edge("max_event_bytes", 32 * MIB, "x Done.", |yard, bytes| {
        let content = json!([{"type": "output_text", "text": "~ Done."}]);
        let item = json!({"type": "message", "role": "assistant", "content": content});
        let events = [
            stretch(&json!({"type": "response.output_item.done", "output_index": 0, "item": item}), bytes),
            json!({"type": "response.completed", "response": {"id": "resp_1"}}).to_string(),
        ];
        let server = serving("text/event-stream", events.map(|data| format!("data: {data}\n\n")).concat());
        let url = server.url();
        yard.configure(&format!(
            "model = 'tiny'\nmodel_provider = 'local'\nmodel_providers.local.base_url = '{url}/v1'\n"
        ));
        yard.run(&["run", "Go."])
    });
}

#[test]
fn a_message_of_an_mcp_server_on_either_transport() {
    // So early in a session, a request's id has one digit.
    let envelope = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": ""}]}});
    for over_http in [false, true] {
        assert_edge("max_mcp_message_bytes", 32 * MIB, "xxxxxxxx", |yard, bytes| {
            let large = tool("large", json!({"repeat": ["x", bytes - envelope.to_string().len()]}));
            let description = json!({"tools": [large]});
            let server =
                if over_http { ScriptedMcp::http(description) } else { ScriptedMcp::stdio(description) };
            let keys = if over_http {
                format!("url = '{}'", server.url())
            } else {
                format!("command = {}, args = {}", json!(server.command()), json!(server.args()))
            };
            yard.configure(&format!("mcp_servers.shop = {{ {keys} }}\n"));
            yard.run(&["call", "mcp__shop.large", "{}"])
        });
    }
}

#[test]
fn a_line_that_serve_reads() {
    assert_edge("max_rpc_line_bytes", 32 * MIB, "started: large", |yard, bytes| {
        let large = json!({"id": "large", "method": "thread/start", "params": {"baseInstructions": "~"}});
        let first = json!({"id": "first", "method": "initialize", "params": {}});
        let after = json!({"id": "after", "method": "thread/start"});
        yard.script(json!([{"items": [{"text": "Unused."}]}]));
        let input = format!("{first}\n{}\n{after}\n", stretch(&large, bytes));
        let mut ran = yard.run_with_input(&["serve", "--script", "script.json"], input).ok();
        for answer in ran.events().iter().filter(|answer| answer["result"]["thread"].is_object()) {
            ran.stderr += &format!("started: {}\n", answer["id"].as_str().unwrap());
        }
        ran.says(&["started: after"])
    });
}

#[test]
fn a_patch() {
    assert_edge("max_argument_bytes", 16 * MIB, "A big.txt", |yard, bytes| {
        let (head, tail) = ("*** Begin Patch\n*** Add File: big.txt\n+", "\n*** End Patch");
        let line = "x".repeat(bytes - head.len() - tail.len());
        let ran = yard.run_with_input(&["call", "apply_patch", "-"], format!("{head}{line}{tail}"));
        let written = std::fs::read_to_string(yard.work().join("big.txt")).ok();
        assert_eq!(written, (bytes == SMALL).then(|| line + "\n"), "{ran:#?}");
        ran
    });
}

#[test]
fn the_values_in_arguments() {
    assert_edge("max_argument_values", 2_000_000, "`plan.0", |yard, values| {
        // The object and its array are two.
        let arguments = format!(r#"{{"plan":[{}0]}}"#, "0,".repeat(values - 3));
        yard.run_with_input(&["call", "update_plan", "-"], arguments)
    });
}

#[test]
fn a_fetched_page() {
    assert_edge("max_page_bytes", 10 * MIB, "The last words.", |yard, bytes| {
        let end = "<p>The last words.</p>";
        let site = serving("text/html", " ".repeat(bytes - end.len()) + end);
        let address = site.address();
        yard.configure(&format!(
            "features.standalone_web_search = true\nweb.allowed_addresses = ['{address}']\n"
        ));
        yard.run(&[
            "call",
            "web.run",
            &json!({"open": [{"ref_id": format!("http://{address}/")}]}).to_string(),
        ])
    });
}

#[test]
fn the_defaults_for_turns_and_scripts() {
    let (yard, server) = Yard::serving([Reply::text("Hello.")]);
    yard.configure("features.code_mode = true\n");
    yard.run(&["run", "Hi"]).ok();
    assert!(std::fs::read_to_string(&yard.logs()[0]).unwrap().contains(r#""max_steps":1000,"#));
    assert!(server.request(0).body()["tools"].to_string().contains("30 seconds and make 10000 calls"));
    let greedy = yard.run(&["call", "exec", "new Uint8Array(257 * 2 ** 20)"]);
    assert!(greedy.stdout.contains("memory limit of 268435456 bytes"), "{greedy:#?}");
}

#[test]
fn the_defaults_for_plans_and_calls() {
    let limits = Limits::default();
    assert_eq!((limits.max_tools, limits.max_spec_bytes), (100_000, MIB));
    assert_eq!((limits.max_calls_in_flight, limits.max_nesting), (64, 8));
}
