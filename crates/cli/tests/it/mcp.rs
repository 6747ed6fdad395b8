use serde_json::{Value, json};
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::support::{Ran, Yard};

toolyard_testkit::mcp_child!();

fn yard(server: &ScriptedMcp, more: &str) -> Yard {
    let (command, args) = (json!(server.command()), json!(server.args()));
    Yard::with_config(format!("[mcp_servers.shop]\ncommand = {command}\nargs = {args}\n{more}"))
}

fn offering(tools: Value) -> ScriptedMcp {
    ScriptedMcp::stdio(json!({"tools": tools}))
}

#[test]
fn tools_waits_for_every_server_and_shows_its_state() {
    let server = offering(json!(["find", "count", "drop"]));
    let more = "disabled_tools = ['drop']\n[mcp_servers.gone]\ncommand = 'no-such-program'\n\
                [mcp_servers.off]\ncommand = 'x'\nenabled = false\n[mcp]\nstartup_wait_ms = 0";
    let yard = yard(&server, more);
    let listing = yard.run(&["tools", "--json"]).ok().json();
    let state =
        |name: &str| listing["servers"].as_array().unwrap().iter().find(|s| s["name"] == name).unwrap();
    assert_eq!(
        [&state("shop")["state"], &state("gone")["state"], &state("off")["state"]],
        ["ready", "failed", "disabled"]
    );
    assert!(state("gone")["error"].as_str().unwrap().contains("no-such-program"));

    // The cached listing must not stand in for the new one.
    server.set("tools", json!(["newer", "drop"]));
    let planned = yard.run(&["tools", "--json"]).ok().planned();
    let has = |name: &str| planned.iter().any(|tool| tool == name);
    assert_eq!([has("newer"), has("find"), has("drop"), has("tool_search")], [true, false, false, true]);
    assert!(yard.home().join("cache/mcp").is_dir());
    let table = yard.run(&["tools"]).ok().stdout;
    assert!(table.lines().any(|line| line.starts_with("shop") && line.contains("ready")), "{table}");
}

#[test]
fn the_limit_on_a_spec_can_be_raised_for_a_servers_schema() {
    let mut wide = tool("wide", json!({"text": "Taken."}));
    wide["inputSchema"]["description"] = "x".repeat(1 << 20).into();
    let server = offering(json!([wide]));
    let why = yard(&server, "").run(&["tools", "--why", "mcp__shop.wide"]).ok().stdout;
    assert!(why.contains("over the limit of 1048576"), "{why}");
    let raised = yard(&server, "[limits]\nmax_spec_bytes = 2000000");
    assert!(raised.run(&["call", "mcp__shop.wide", "{}"]).ok().stdout.contains("Taken."));
}

#[test]
fn call_and_search_wait_for_the_server() {
    let server = offering(json!([tool("find", json!({"text": "Found it."})), "count"]));
    let new = || yard(&server, "[mcp]\nstartup_wait_ms = 0");
    assert!(new().run(&["call", "mcp__shop.find", "{}"]).ok().stdout.contains("Found it."));
    assert_eq!(
        new().run(&["search", "--json", "count"]).ok().json(),
        json!([{"namespace": "mcp__shop", "name": "count"}])
    );
}

#[test]
fn a_call_that_needs_approval_does_not_run_unattended() {
    let server = offering(json!(["find"]));
    let yard = yard(&server, "default_tools_approval_mode = 'prompt'");
    let refused = yard.run(&["call", "mcp__shop.find", "{}"]);
    assert!(refused.status == Some(1) && refused.stdout.contains("no terminal"), "{refused:#?}");
    assert!(server.calls().is_empty());
    yard.run(&["call", "mcp__shop.find", "{}", "-c", "mcp_servers.shop.tools.find.approval_mode=approve"])
        .ok();
    assert_eq!(server.calls(), ["find"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_shows_progress_and_leaves_no_server_behind() {
    let progress = json!({"progress": [{"progress": 1, "total": 4, "message": "Counting"}], "hold": "seen"});
    let server = ScriptedMcp::stdio(json!({"tools": [tool("count", progress)], "linger": true}));
    let yard = yard(&server, "required = true");
    yard.script(
        json!([{"items": [{"call": "mcp__shop.count", "arguments": {}}]}, {"items": [{"text": "Done."}]}]),
    );
    let mut child = yard.command(&["run", "--script", "script.json", "Go."]).spawn().unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(lines.any(|line| line.unwrap() == "  … 1 of 4: Counting"));
    server.release("seen");
    assert!(child.wait().unwrap().success());
    let pids = server.pids();
    assert_eq!(pids.len(), 1);
    assert!(!std::path::Path::new(&format!("/proc/{}", pids[0])).exists());
}

#[cfg(unix)]
#[test]
fn a_servers_token_reaches_it_and_no_command() {
    let server = ScriptedMcp::http(json!({"tools": ["find"], "bearer": "sesame"}));
    let yard = Yard::with_config(format!(
        "sandbox_mode = 'danger-full-access'\n[mcp_servers.shop]\nurl = '{}'\nbearer_token_env_var = 'SHOP'",
        server.url()
    ));
    let call = |tool, arguments| {
        Ran::of(yard.command(&["call", tool, arguments]).env("SHOP", "sesame").env("OTHER", "plain"))
            .ok()
            .stdout
    };
    call("mcp__shop.find", "{}");
    let seen = call("exec_command", r#"{"cmd": "echo \"<$SHOP|$OTHER>\""}"#);
    assert!(seen.contains("<|plain>"), "{seen}");
}

#[cfg(unix)]
#[test]
fn a_secret_that_is_passed_to_a_server_reaches_no_command_or_hook() {
    let server = offering(json!([tool("env", json!({"env": ["SHOP_PAT"]}))]));
    let hook = r#"{type = 'command', command = 'echo "hook <$SHOP_PAT|$SHOP_AREA>" >&2; exit 2'}"#;
    let more = format!(
        "env_vars = ['SHOP_PAT', 'SHOP_AREA']\n[[hooks.PreToolUse]]\nmatcher = 'update_plan'\nhooks = [{hook}]"
    );
    let yard = yard(&server, &more);
    for (tool, arguments, expected) in [
        ("mcp__shop.env", "{}", "sesame"),
        ("exec_command", r#"{"cmd": "echo \"command <$SHOP_PAT|$SHOP_AREA>\""}"#, "command <|north>"),
        ("update_plan", r#"{"plan": []}"#, "hook <|north>"),
    ] {
        let mut command = yard.command(&["call", tool, arguments, "-c", "sandbox_mode=danger-full-access"]);
        let ran = Ran::of(command.envs([("SHOP_PAT", "sesame"), ("SHOP_AREA", "north")]));
        assert!(ran.stdout.contains(expected), "{ran:#?}");
    }
}

#[test]
fn keys_that_cannot_be_used_are_named() {
    let tools = |table: &str| Yard::with_config(format!("[mcp_servers.a]\n{table}")).run(&["tools"]);
    tools("args = ['x']").refused(2, &["mcp_servers.a", "`command` or `url`"]);
    tools("command = 'x'\nbearer_token_env_var = 'T'").refused(2, &["mcp_servers.a.bearer_token_env_var"]);
    tools("command = 'x'\ntool_timeout_sec = -1").refused(2, &["mcp_servers.a.tool_timeout_sec", "above 0"]);
    tools("command = 'x'\nenabled = false\nrequird = true").ok().says(&["mcp_servers.a.requird"]);
    tools("command = 'x'\nscopes = ['read']").refused(2, &["mcp_servers.a.scopes"]);
    tools("url = 'http://a.invalid'\noauth.token_file = 't'").refused(2, &["mcp_servers.a.oauth", "`grant`"]);
}

#[test]
fn a_tool_that_may_write_needs_approval_unless_access_is_full() {
    let mut writer = tool("drop", json!({}));
    writer["annotations"] = json!({});
    let server = offering(json!([writer]));
    let yard = yard(&server, "");
    assert!(yard.run(&["call", "mcp__shop.drop"]).stdout.contains("no terminal"));
    assert!(server.calls().is_empty());
    yard.run(&["call", "mcp__shop.drop", "-c", "sandbox_mode=danger-full-access"]).ok();
    assert_eq!(server.calls(), ["drop"]);
}
