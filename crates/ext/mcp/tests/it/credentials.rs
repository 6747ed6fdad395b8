//! Tokens go to the server that they are for, and nowhere else.

use serde_json::json;
use toolyard_mcp::McpServer;
use toolyard_testkit::Probe;
use toolyard_testkit::mcp::tool;

use crate::support::*;

#[tokio::test]
async fn the_token_and_headers_go_with_every_request() {
    alone(&[("SHOP_TOKEN", "t-123"), ("SHOP_TEAM", "blue")], async {
        for wire in [HTTP, HTTP_2026] {
            let (script, server) = wire.serve("s", json!({"tools": ["echo"], "bearer": "t-123"}));
            let server = server.bearer_token_env_var("SHOP_TOKEN").header("X-Region", "eu");
            succeeds(&probe(server.env_header("X-Team", "SHOP_TEAM")), "mcp__s.echo").await;
            for method in ["server/discover", "tools/list", "tools/call"] {
                let headers = &script.received(method)[0]["headers"];
                let sent = ["authorization", "x-region", "x-team"].map(|name| headers[name].as_str());
                assert_eq!(sent, ["Bearer t-123", "eu", "blue"].map(Some), "{method}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_wrong_or_missing_token_is_named_by_its_variable_and_never_shown() {
    alone(&[("WRONG_TOKEN", "t-wrong"), ("BROKEN_TOKEN", "t-wrong\nmore")], async {
        for variable in ["WRONG_TOKEN", "BROKEN_TOKEN", "TOOLYARD_UNSET_TOKEN"] {
            let (script, server) = HTTP.serve("s", json!({"tools": ["echo"], "bearer": "t-123"}));
            let mcp = builder([server.bearer_token_env_var(variable)]).build().unwrap();
            let said = diagnostics(&Probe::of(mcp.clone())).await;
            assert_says(&said, &["`s`", variable]);
            assert!(!format!("{said} {mcp:?} {:?}", mcp.servers()).contains("t-wrong"), "{said}");
            assert_eq!(script.received("server/discover").is_empty(), variable != "WRONG_TOKEN");
        }
    })
    .await;
}

#[tokio::test]
async fn a_child_gets_only_the_variables_that_are_meant_for_it() {
    let host = [("OPENAI_API_KEY", "sk-1"), ("ANTHROPIC_API_KEY", "sk-2"), ("OTHER", "x"), ("PASSED", "yes")];
    alone(&host, async {
        let names = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OTHER", "PASSED", "SET", "PATH"];
        let (_script, server) = STDIO.serve("s", json!({"tools": [tool("env", json!({"env": names}))]}));
        let text = succeeds(&probe(server.pass_env("PASSED").env("SET", "$OTHER; a b")), "mcp__s.env").await;
        let expected = json!({
            "OPENAI_API_KEY": null, "ANTHROPIC_API_KEY": null, "OTHER": null,
            "PASSED": "yes", "SET": "$OTHER; a b", "PATH": std::env::var("PATH").unwrap(),
        });
        assert_says(&text, &[&expected.to_string()]);
    })
    .await;
}

#[test]
fn passed_variables_are_secret_by_their_names() {
    let secret = ["AWS_CREDENTIALS", "GITHUB_PAT", "PGPASSWORD", "SENTRY_DSN", "SHOP_API_KEY", "shop_token"];
    let passed = secret.into_iter().chain(["HTTPS_PROXY", "JAVA_HOME", "NODE_PATH"]);
    let server = passed.fold(McpServer::stdio("s", "unused"), McpServer::pass_env);
    assert_eq!(builder([server]).build().unwrap().key_variables(), secret);
}

#[tokio::test]
async fn what_a_server_is_given_is_masked_if_it_is_a_credential() {
    alone(&[("SHOP_TOKEN", "token-in-a-variable")], async {
        let remote = McpServer::http("a", "http://127.0.0.1:1/mcp?api_key=key-in-the-address")
            .bearer_token_env_var("SHOP_TOKEN")
            .header("Authorization", "Bearer token-in-a-header");
        let local = McpServer::stdio("b", "shop")
            .args(["--api-key=key-in-an-argument"])
            .env("DB_PASSWORD", "password-in-a-table")
            .env("REGION", "an-ordinary-setting");
        let probe = Probe::of(builder([remote.enabled(false), local.enabled(false)]).build().unwrap());
        let text = "token-in-a-variable key-in-the-address token-in-a-header key-in-an-argument \
            password-in-a-table an-ordinary-setting";
        let masked = probe.thread().context().secrets().mask(text);
        assert_eq!(masked, "[masked secret] ".repeat(5) + "an-ordinary-setting");
    })
    .await;
}

#[tokio::test]
async fn a_token_given_as_text_replaces_an_earlier_one_and_is_never_shown() {
    let (_script, server) = HTTP.serve("s", json!({"tools": ["echo"], "bearer": "t-123"}));
    let server = server.bearer_token_env_var("TOOLYARD_UNSET_TOKEN").bearer_token("t-old");
    succeeds(&probe(server.clone().bearer_token("t-123\n")), "mcp__s.echo").await;
    for (token, cause) in [("t-wrong", "401"), ("t-wrong\nmore", "line break")] {
        let said = diagnostics(&probe(server.clone().bearer_token(token))).await;
        assert!(said.contains(cause) && !said.contains("t-wrong"), "{said}");
    }
    let misplaced = builder([McpServer::stdio("s", "unused").bearer_token("t-123")]).build().unwrap_err();
    assert_says(&misplaced.to_string(), &["`bearer_token`"]);
}
