//! `toolyard mcp serve`

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::support::{Ran, Yard, signal};

const TOKEN: &str = "gateway-token-0123456789";
const UNCONFINED: &str = "sandbox_mode = 'danger-full-access'\n";
const EVERYTHING_ON: &str = "[features]\ncode_mode = true\nmemories = true\nskills = true\ntoken_budget = true\n\
    enable_fanout = true\nmulti_agent_v2 = true\nrequest_permissions_tool = true\ndeferred_executor = true\n\
    default_mode_request_user_input = true\nkept_outputs = true\n";

struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Client {
    fn of(yard: &Yard, options: &[&str]) -> Self {
        Self::start(yard.command(&[&["mcp", "serve"], options].concat()))
    }

    fn start(mut command: Command) -> Self {
        command.env("TOOLYARD_MCP_TOKEN", TOKEN).env("PATH", std::env::var_os("PATH").unwrap());
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        client.request("initialize", hello());
        client
    }

    /// Gives the next message that is no notification.
    fn send(&mut self, mut message: Value) -> Value {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
        let mut messages =
            (&mut self.output).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message.get("id").is_some()).unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}))
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))
    }

    fn names(&mut self) -> Vec<String> {
        let list = self.request("tools/list", json!({}));
        let tools = list["result"]["tools"].as_array().unwrap().iter();
        let mut names: Vec<_> = tools.map(|tool| tool["name"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }

    fn leave(self) -> Ran {
        self.child.wait_with_output().unwrap().into()
    }
}

fn hello() -> Value {
    json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}})
}

fn shop(server: &ScriptedMcp) -> String {
    format!("[mcp_servers.shop]\ncommand = {}\nargs = {}\n", json!(server.command()), json!(server.args()))
}

fn text(response: &Value) -> String {
    let blocks = response["result"]["content"].as_array().unwrap_or_else(|| panic!("{response}"));
    blocks.iter().filter_map(|block| block["text"].as_str()).collect()
}

fn is_running(pid: &str) -> bool {
    Command::new("sh").args(["-c", "kill -0 \"$0\"", pid]).stderr(Stdio::null()).status().unwrap().success()
}

#[test]
fn thousands_of_tools_cost_a_short_list_and_keep_their_results() {
    let result = json!({"content": [{"type": "resource_link", "uri": "shop://1", "name": "one"}], "structuredContent": {"n": 1}, "isError": false});
    let mut tools: Vec<_> = (0..2000).map(|n| json!(format!("tool_{n}"))).collect();
    tools.push(tool("stock", json!({"result": result})));
    let server = ScriptedMcp::stdio(json!({"tools": tools}));
    let yard = Yard::with_config(shop(&server) + "[model_info]\nsupports_search_tool = false\n");
    let mut client = Client::of(&yard, &[]);
    assert!(client.request("tools/list", json!({})).to_string().len() < 4000);
    let found = client.call("tool_search", json!({"query": "stock"}));
    let hit = &found["result"]["structuredContent"]["tools"][0];
    assert_eq!(
        (&hit["name"], &hit["annotations"]["readOnlyHint"]),
        (&json!("mcp__shop__stock"), &json!(true))
    );
    assert_eq!(client.call("call_tool", json!({"name": hit["name"]}))["result"], result);
    assert_eq!(client.leave().ok().stderr, "");
}

#[test]
fn only_workspace_serves_this_machine_and_nothing_serves_a_threads_tools() {
    let server = ScriptedMcp::stdio(json!({"tools": ["stock"]}));
    let yard = Yard::with_config(["model = 'gpt-5.5'\n", UNCONFINED, EVERYTHING_ON, &shop(&server)].concat());
    let mut client = Client::of(&yard, &[]);
    let everywhere = [
        "call_tool",
        "exec",
        "list_mcp_resource_templates",
        "list_mcp_resources",
        "read_mcp_resource",
        "read_output",
        "tool_search",
        "wait",
    ];
    assert_eq!(client.names(), everywhere);
    let touch = json!({"cmd": "touch made"});
    assert_eq!(client.call("exec_command", touch.clone())["error"]["code"], -32602);
    assert!(
        text(&client.call("call_tool", json!({"name": "exec_command", "arguments": touch})))
            .contains("no tool")
    );
    let script = format!("text(await tools.mcp__shop__stock({{}})); await tools.exec_command({touch})");
    let ran = client.call("exec", json!({"input": script}));
    assert!(text(&ran).contains("stock {}") && ran["result"]["isError"] == true, "{ran}");
    client.leave().ok();
    assert!(!yard.work().join("made").exists());

    let mut client = Client::of(&yard, &["--workspace"]);
    let mut added = client.names();
    added.retain(|name| {
        !everywhere.contains(&&**name) && !name.starts_with("memories__") && !name.starts_with("skills__")
    });
    assert_eq!(
        added.join(" "),
        "apply_patch edit_file exec_command read_file search_files view_image write_file write_stdin"
    );
    client.call("exec_command", touch);
    client.leave().ok();
    assert!(yard.work().join("made").exists());
}

#[test]
fn a_patch_is_shown_before_it_is_approved() {
    let yard = Yard::with_config("approval_policy = 'untrusted'");
    let file = yard.write("a.txt", "old\n");
    let mut client = Client::of(&yard, &["--workspace"]);
    let patch = json!({"input": "*** Begin Patch\n*** Update File: a.txt\n@@\n-old\n+new\n*** End Patch\n"});
    for (action, content) in [("decline", "old\n"), ("accept", "new\n")] {
        let question = client.call("apply_patch", patch.clone());
        assert!(question["params"]["message"].as_str().unwrap().contains("    -old\n    +new"), "{question}");
        client.send(json!({"id": question["id"], "result": {"action": action}}));
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
    }
    client.leave().ok();
}

#[test]
fn hooks_meet_the_tool_inside_call_tool_and_nothing_gets_the_token() {
    let server = ScriptedMcp::stdio(json!({"tools": ["drop", "stock"]}));
    let yard = Yard::with_config([UNCONFINED, &shop(&server)].concat());
    let hook = json!({"type": "command", "command": "echo \"no drop${TOOLYARD_MCP_TOKEN:+ with token}.\" >&2; exit 2"});
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "mcp__shop__drop", "hooks": [hook]}]}});
    fs::write(yard.home().join("hooks.json"), hooks.to_string()).unwrap();
    let mut client = Client::of(&yard, &["--workspace"]);
    assert!(text(&client.call("call_tool", json!({"name": "mcp__shop__drop"}))).contains("no drop."));
    let seen = text(&client.call("exec_command", json!({"cmd": "echo \"[${#TOOLYARD_MCP_TOKEN}]\""})));
    assert!(seen.contains("[0]"), "{seen}");
    client.call("call_tool", json!({"name": "mcp__shop__stock"}));
    client.leave().ok();
    assert_eq!(server.calls(), ["stock"]);
}

#[test]
fn the_clients_trace_goes_on_to_the_server() {
    let (server, collector) =
        (ScriptedMcp::stdio(json!({"tools": ["stock"]})), Server::start(|_| Response::new(200)).unwrap());
    let yard = Yard::with_config(shop(&server));
    let mut command = yard.command(&["mcp", "serve"]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
    let mut client = Client::start(command);
    let (trace, caller) = ("00-0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let meta = json!({"traceparent": format!("{trace}-{caller}-01"), "tracestate": "shop=1"});
    client.request("tools/call", json!({"name": "mcp__shop__stock", "_meta": meta}));
    client.leave().ok();
    let meta = &server.received("tools/call")[0]["params"]["_meta"];
    let parent = meta["traceparent"].as_str().unwrap();
    assert!(
        parent.starts_with(trace) && !parent.contains(caller) && meta["tracestate"] == "shop=1",
        "{meta}"
    );
}

#[test]
fn no_process_outlives_the_client_or_a_signal() {
    for leaves in [true, false] {
        let server = ScriptedMcp::stdio(json!({"tools": ["stock"], "linger": true}));
        let yard = Yard::with_config([UNCONFINED, &shop(&server)].concat());
        let mut client = Client::of(&yard, &["--workspace"]);
        client.call(
            "exec_command",
            json!({"cmd": "echo $$ > new; mv new pid; exec sleep 600", "yield_time_ms": 250}),
        );
        while !yard.work().join("pid").exists() {
            client.call("write_stdin", json!({"session_id": 1, "yield_time_ms": 250}));
        }
        let pids = [
            fs::read_to_string(yard.work().join("pid")).unwrap().trim().to_owned(),
            server.pids()[0].to_string(),
        ];
        assert!(pids.iter().all(|pid| is_running(pid)));
        if leaves {
            client.leave().ok();
        } else {
            signal("TERM", &client.child);
            let _still_open = client.child.stdin.take();
            assert_eq!(client.child.wait().unwrap().code(), Some(130));
        }
        // Their keepers end them, and are not waited for.
        assert!((0..10_000).any(|_| !pids.iter().any(|pid| is_running(pid))), "{pids:?} still run");
    }
}

#[test]
fn a_gateway_that_lists_itself_starts_one_copy_which_refuses() {
    let yard = Yard::new();
    let (program, home) = (json!(env!("CARGO_BIN_EXE_toolyard")), json!(yard.home()));
    let config = format!(
        "[mcp_servers.me]\ncommand = {program}\nargs = ['mcp', 'serve']\nenv = {{ TOOLYARD_HOME = {home} }}\n"
    );
    fs::write(yard.home().join("config.toml"), config).unwrap();
    let mut client = Client::of(&yard, &[]);
    assert!(client.names().contains(&"list_mcp_resources".to_owned()));
    client.leave().ok().says(&["was started by itself"]);
}

#[test]
fn http_needs_its_token_and_says_where_it_listens() {
    let (yard, arguments) = (Yard::new(), ["mcp", "serve", "--http", "127.0.0.1:0"]);
    yard.run(&arguments).refused(2, &["TOOLYARD_MCP_TOKEN"]);
    let leaky = Yard::with_config("[mcp_servers.shop]\ncommand = 'true'\nenv_vars = ['TOOLYARD_MCP_TOKEN']");
    Ran::of(leaky.command(&arguments).env("TOOLYARD_MCP_TOKEN", TOKEN)).refused(2, &["would pass"]);

    let mut gateway = yard.command(&arguments).env("TOOLYARD_MCP_TOKEN", TOKEN).spawn().unwrap();
    let mut said = BufReader::new(gateway.stderr.take().unwrap()).lines();
    let line = said.next().unwrap().unwrap();
    let address = line.split_once("http://").and_then(|(_, url)| url.strip_suffix("/mcp")).unwrap();
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello()}).to_string();
    let statuses = ["wrong", TOKEN].map(|token| {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\
             accept: application/json, text/event-stream\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply[9..12].to_owned()
    });
    signal("INT", &gateway);
    assert_eq!((statuses, gateway.wait().unwrap().code()), (["401".into(), "200".into()], Some(130)));
}

#[test]
fn a_miss_leads_to_a_listing_and_the_next_process_has_learned_from_it() {
    let server = ScriptedMcp::stdio(json!({"tools": ["order", "stock"]}));
    for learns in [true, false] {
        let yard = Yard::with_config(shop(&server) + if learns { "" } else { "[search]\nlearn = false\n" });
        // The first guess leaves it a miss.
        for _ in 0..2 {
            let mut client = Client::of(&yard, &[]);
            let mut search = |query| text(&client.call("tool_search", json!({"query": query, "limit": 1})));
            let miss = search("warehouse");
            assert!(miss.contains("`shop.*`") && miss.matches("shop (2)").count() == 1, "{miss}");
            let page = search("shop.*");
            assert!(page.contains("mcp__shop__order") && page.ends_with("`shop.* from 2`."), "{page}");
            assert!(search("shop.* from 2").contains("mcp__shop__stock"));
            client.call("call_tool", json!({"name": "mcp__shop__stock"}));
            assert_eq!(client.leave().ok().stderr, "");
        }

        let mut client = Client::of(&yard, &[]);
        let found = text(&client.call("tool_search", json!({"query": "warehouse"})));
        assert_eq!(found.contains("mcp__shop__stock"), learns, "{found}");
        client.leave().ok();
        assert_eq!(yard.run(&["search", "warehouse"]).ok().stdout.contains("stock"), learns);
        assert_eq!(yard.home().join("search").exists(), learns);
    }
}
