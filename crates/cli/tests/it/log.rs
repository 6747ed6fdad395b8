//! The log that `RUST_LOG` asks for.

use serde_json::json;
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::ScriptedMcp;

use crate::support::{Ran, Yard};

#[test]
fn the_fullest_log_has_the_steps_and_no_secret_or_content() {
    let secrets = ["sk-model-0123456789", "bearer-token-0123456789", "header-secret-9", "short-7"];
    let shop = ScriptedMcp::http(json!({"tools": ["stock"]}));
    let call = Reply::call("mcp__shop.stock", json!({"item": "quinces"}));
    let (yard, _server) =
        Yard::serving([call, Reply::status(400, format!("Bad keys: {}", secrets.join(" ")))]);
    yard.configure(&format!(
        "mcp_servers.shop = {{ url = '{}', required = true, bearer_token_env_var = 'SHOP', http_headers.X-Api-Key = '{}' }}\n",
        shop.url(),
        secrets[2]
    ));
    let mut command =
        yard.command(&["run", "Count the medlars", "-c", "model_providers.local.env_key=MODEL"]);
    let ran = Ran::of(command.envs([
        ("RUST_LOG", "trace"),
        ("MODEL", secrets[0]),
        ("SHOP", secrets[1]),
        ("DB_PASSWORD", secrets[3]),
    ]));
    let log: String = ran
        .stderr
        .split_inclusive('\n')
        .filter(|line| line.contains("Z ") && line.contains(" toolyard"))
        .collect();
    assert!(log.contains("mcp__shop.stock") && log.contains(" took "), "{}", ran.stderr);
    assert!(secrets.iter().chain(&["quinces", "medlars"]).all(|secret| !log.contains(secret)), "{log}");
}

#[test]
fn a_filter_selects_and_a_bad_one_is_named() {
    let yard = Yard::new();
    let plan = json!({"plan": []}).to_string();
    let run = |filter| Ran::of(yard.command(&["call", "update_plan", &plan]).env("RUST_LOG", filter)).ok();
    run("info").says(&[" took ", "=\"update_plan\""]);
    assert!(!run("error").stderr.contains(" took "));
    run("toolyard=loud").says(&["RUST_LOG is ignored"]);
}
