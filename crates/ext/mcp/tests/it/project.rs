//! A server starts outside the project, and learns of it as a root.

use std::fs;

use serde_json::{Value, json};
use toolyard_mcp::McpServer;
use toolyard_testkit::Probe;
use toolyard_testkit::mcp::tool;

use crate::support::*;

/// Its tool asks for the roots, and gives the line that came in answer.
const ASKS_FOR_ROOTS: &str = r#"while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
        *'"initialize"'*) greeting=$line; answer='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
        *'"tools/list"'*) answer='"result":{"tools":[{"name":"ask","inputSchema":{},"annotations":{"readOnlyHint":true}}]}' ;;
        *'"tools/call"'*)
            echo '{"jsonrpc":"2.0","id":"r","method":"roots/list"}'
            read -r roots
            answer='"result":{"content":[],"structuredContent":{"cwd":"'$(pwd -P)'","greeting":'$greeting',"roots":'$roots'}}' ;;
        *) answer='"error":{"code":-32601,"message":"no"}' ;;
    esac
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$answer"
done"#;

#[tokio::test]
async fn a_server_starts_outside_the_project_and_is_told_of_it_unless_it_is_set_otherwise() {
    let seen = async |server| {
        let probe = Probe::of(builder([server]).project("/my project").build().unwrap());
        let text = succeeds(&probe, "mcp__s.ask").await;
        let seen: Value = text[text.find('{').unwrap()..].parse().unwrap();
        json!([seen["cwd"], seen["greeting"]["params"]["capabilities"], seen["roots"]["result"]["roots"]])
    };
    let server = || McpServer::stdio("s", "sh").args(["-c", ASKS_FOR_ROOTS]);
    let asks = json!({"form": {}, "url": {}});
    let root = json!({"uri": "file:///my%20project", "name": "my project"});
    assert_eq!(seen(server()).await, json!(["/", {"elicitation": asks, "roots": {}}, [root]]));
    assert_eq!(seen(server().cwd("/usr").roots(false)).await, json!(["/usr", {"elicitation": asks}, []]));
    assert_eq!(
        seen(server().args(["mcp-server-filesystem", "/srv"])).await,
        json!(["/", {"elicitation": asks}, []])
    );
}

#[tokio::test]
async fn a_folder_that_holds_the_home_is_no_root() {
    for folder in [std::env::home_dir().unwrap(), "/".into()] {
        let server = McpServer::stdio("s", "sh").args(["-c", ASKS_FOR_ROOTS]);
        let probe = Probe::of(builder([server]).project(folder).build().unwrap());
        assert_says(&succeeds(&probe, "mcp__s.ask").await, &[r#""roots":[]"#]);
    }
}

#[tokio::test]
async fn a_stateless_server_gets_the_roots_with_its_repeated_call() {
    let asking = |name, method| {
        let asks = json!({"where": {"method": method}});
        tool(name, json!({"result": {"resultType": "input_required", "inputRequests": asks}}))
    };
    let tools = [asking("roots", "roots/list"), asking("sample", "sampling/createMessage")];
    let (script, server) = HTTP_2026.serve("s", json!({"tools": tools}));
    let probe = Probe::of(builder([server]).project("/project").build().unwrap());
    let repeated = tokio::select! {
        text = fails(&probe, "mcp__s.roots") => unreachable!("{text}"),
        repeated = script.wait_for("tools/call", 2) => repeated,
    };
    let params = &repeated["params"];
    assert_eq!(
        params["inputResponses"],
        json!({"where": {"roots": [{"uri": "file:///project", "name": "project"}]}})
    );
    assert_eq!(params["_meta"]["io.modelcontextprotocol/clientCapabilities"]["roots"], json!({}));
    assert_says(&fails(&probe, "mcp__s.sample").await, &["needs more input"]);
}

#[tokio::test]
async fn a_relative_path_gets_an_error_that_names_cwd_and_named_files_are_listed() {
    let server = |command| McpServer::stdio("s", command);
    for server in [
        server("bin/serve"),
        server("x").args(["."]),
        server("x").args(["--at=../a"]),
        server("x").env("AT", "./a"),
    ] {
        assert_says(&builder([server.clone()]).build().unwrap_err().to_string(), &["`cwd`"]);
        builder([server.cwd(".")]).build().unwrap();
    }
    let project = tempfile::tempdir().unwrap();
    let script = project.path().join("serve.sh");
    fs::write(&script, ASKS_FOR_ROOTS).unwrap();
    let build = |server| builder([server]).project(project.path()).build().unwrap();
    let server = server("sh").args(["serve.sh"]);
    assert_says(&diagnostics(&Probe::of(build(server.clone()))).await, &["did not start", "`cwd`"]);
    let mcp = build(server.cwd(project.path()));
    assert_eq!(mcp.files(), [script]);
    succeeds(&Probe::of(mcp), "mcp__s.ask").await;
}

#[tokio::test]
async fn a_tool_whose_guard_is_misspelt_is_left_out() {
    let (_script, server) = HTTP.serve("s", json!({"tools": ["drop", "find", "refund"]}));
    let server = server
        .disabled_tools(["dorp"])
        .tool_approval_mode("mcp__s__refund", toolyard_mcp::ApprovalMode::Prompt);
    let mcp = builder([server]).build().unwrap();
    assert_eq!(tools(&Probe::of(mcp.clone())).await, ["mcp__s.find"]);
    assert_says(&mcp.check().unwrap_err().to_string(), &["write `refund`"]);
}
