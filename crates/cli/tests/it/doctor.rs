//! `toolyard doctor`

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;
use toolyard_testkit::mcp::ScriptedMcp;

use crate::support::{Ran, Yard};

/// The finding about `subject`, with its further lines.
fn finding(ran: &Ran, subject: &str) -> String {
    let text = ran.stdout.replace("\n        ", " ");
    let found = text.lines().find(|line| line.get(8..).is_some_and(|rest| rest.starts_with(subject)));
    found.unwrap_or_else(|| panic!("nothing on {subject} in {ran:?}")).to_owned()
}

#[track_caller]
fn assert_finds(ran: &Ran, subject: &str, mark: &str, parts: &[&str]) {
    let found = finding(ran, subject);
    assert!(found.starts_with(mark) && parts.iter().all(|part| found.contains(part)), "{found}");
}

#[test]
fn a_sound_configuration_passes_and_costs_no_request() {
    let shop = ScriptedMcp::http(json!({"tools": ["stock", "sell"]}));
    let (yard, server) = Yard::serving([]);
    yard.configure(&format!("mcp_servers.shop.url = '{}'\n", shop.url()));
    yard.write("AGENTS.md", "Be brief.");
    let ran = yard.run(&["doctor"]).ok();
    assert_finds(&ran, "instructions", "ok", &["AGENTS.md is read"]);
    assert!(ran.stdout.lines().all(|line| line.starts_with("ok ")), "{}", ran.stdout);
    assert_finds(&ran, "MCP server shop", "ok", &["2 tools"]);
    assert_finds(&ran, "sandbox", "ok", &["confined"]);
    assert_eq!((server.requests().len(), yard.logs().len()), (0, 0));
}

#[test]
fn each_broken_part_is_named_with_its_mend_and_no_hook_runs() {
    let (yard, _server) = Yard::serving([]);
    yard.configure(
        "modle = 'x'\nmcp_servers.gone.command = 'no-such-server'\nsandbox_mode = 'danger-full-access'\n",
    );
    let hooks = ["/no/such/check.sh --all", "/usr/bin/touch ran"]
        .map(|command| json!({"type": "command", "command": command}));
    fs::write(
        yard.home().join("hooks.json"),
        json!({"hooks": {"PreToolUse": [{"hooks": hooks}]}}).to_string(),
    )
    .unwrap();
    let ran = yard.run(&["doctor", "-c", "model_providers.local.env_key=SHOP_KEY"]);
    assert_eq!(ran.status, Some(1));
    assert!(ran.stdout.contains("warning configuration: ") && ran.stdout.contains("modle"), "{}", ran.stdout);
    assert_finds(&ran, "model", "FAILED", &["SHOP_KEY"]);
    assert_finds(&ran, "sandbox", "warning", &["remove `sandbox_mode`"]);
    assert_finds(&ran, "MCP server gone", "FAILED", &["no-such-server", "toolyard mcp remove gone"]);
    assert_finds(&ran, "PreToolUse hook /no/such/check.sh", "FAILED", &["correct the path"]);
    assert_finds(&ran, "PreToolUse hook /usr/bin/touch", "ok", &[]);
    assert!(!yard.work().join("ran").exists());
}

#[test]
fn a_file_that_cannot_be_read_is_a_finding() {
    let ran = Yard::with_config("model = ").run(&["doctor"]);
    assert_eq!(ran.status, Some(1));
    assert_finds(&ran, "configuration", "FAILED", &["config.toml:1:9"]);
}

#[test]
fn a_refused_key_is_found_and_not_shown() {
    let key = "sk-0123456789abcdefghij";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let yard = Yard::at(&format!("http://{}/v1", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = stream.read(&mut [0; 4096]);
            let body = json!({"error": {"message": format!("Incorrect API key: {key}")}}).to_string();
            _ = write!(
                stream,
                "HTTP/1.1 401 No\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    let ran = Ran::of(
        yard.command(&["doctor", "-c", "model_providers.local.env_key=SHOP_KEY"]).env("SHOP_KEY", key),
    );
    assert_finds(&ran, "model", "FAILED", &["Incorrect API key", "SHOP_KEY"]);
    assert!(!ran.stdout.contains(key) && !ran.stderr.contains(key), "{ran:?}");
}

#[test]
fn a_learned_file_that_cannot_be_used_is_a_warning() {
    let yard = Yard::new();
    fs::create_dir_all(yard.home().join("search")).unwrap();
    for (text, cause) in [("{", "damaged"), (r#"{"version":2}"#, "version 2")] {
        fs::write(yard.home().join("search/learned.json"), text).unwrap();
        assert_finds(&yard.run(&["doctor"]), "search", "warning", &["learned.json", cause]);
    }
}
