//! A guard holds for what a tool does, whichever tool does it.

use std::fs;

use serde_json::json;
use toolyard_testkit::{Reply, Request};

use crate::support::Yard;

const HEREDOC: &str = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: made\n+x\n*** End Patch\nEOF";
const NO_PATCH_TOOL: &str = "model_info.apply_patch_tool_type = 'disabled'\n";

/// Whether the call makes the file `made`.
fn makes(config: &str, call: Reply) -> bool {
    let (yard, _server) = Yard::serving([call, Reply::text("Done.")]);
    yard.configure(&format!("sandbox_mode = 'danger-full-access'\n{config}\n"));
    yard.run(&["run", "Go"]).ok();
    yard.work().join("made").exists()
}

fn exec(script: &str) -> Reply {
    Reply::call("exec_command", json!({"cmd": script}))
}

#[test]
fn a_guard_on_one_shell_tool_holds_for_the_other() {
    let call = || Reply::call("shell_command", json!({"command": ": > made"}));
    for model in ["", "features.unified_exec = false\n"] {
        assert!(makes(model, call()));
        for guard in [
            "tools.exec_command.enabled = false",
            "tools.exec_command.require_approval = true",
            "tools.exec_command.require_approval = true\napproval_policy = 'never'",
            "tools.enabled_tools = ['get_goal']",
        ] {
            assert!(!makes(&format!("{model}{guard}"), call()), "{model}{guard}");
        }
    }
}

#[test]
fn a_guard_on_the_patch_tool_holds_for_a_patch_in_the_shell() {
    for model in ["", NO_PATCH_TOOL] {
        for open in
            ["", "tools.enabled_tools = ['exec_command', 'apply_patch']", "tools.enabled_tools = ['*']"]
        {
            assert!(makes(&format!("{model}{open}"), exec(HEREDOC)), "{model}{open}");
        }
        for guard in [
            "tools.apply_patch.enabled = false",
            "tools.apply_patch.require_approval = true",
            "tools.apply_patch.require_approval = true\napproval_policy = 'never'",
            "tools.enabled_tools = ['exec_command']",
        ] {
            let config = format!("{model}{guard}");
            assert!(!makes(&config, exec(HEREDOC)), "{config}");
            assert!(makes(&config, exec(": > made")), "{config}");
        }
    }
}

#[test]
fn what_a_post_hook_withholds_cannot_be_read_back() {
    for is_withheld in [false, true] {
        let long = exec("i=0; while [ $i -lt 3000 ]; do echo line-$i; i=$((i+1)); done").id("long");
        let read = Reply::call("read_output", json!({"id": "long"})).id("read");
        let (yard, server) = Yard::serving([long, read, Reply::text("Done.")]);
        yard.configure("sandbox_mode = 'danger-full-access'\nfeatures.kept_outputs = true\ntool_output_token_limit = 500\n");
        let hook =
            json!({"type": "command", "command": if is_withheld { "echo no >&2; exit 2" } else { "true" }});
        let hooks = json!({"hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [hook]}]}});
        fs::write(yard.home().join("hooks.json"), hooks.to_string()).unwrap();
        yard.run(&["run", "Go"]).ok();
        let read = server.last_request().output("read");
        assert_eq!(read.contains("line-1"), !is_withheld, "{read}");
    }
}

#[test]
fn a_call_without_an_id_gets_a_new_one_after_a_resume() {
    let look = || [Reply::call("get_goal", json!({})).id(""), Reply::text("None.")];
    let (yard, server) = Yard::serving(look().into_iter().chain(look()));
    yard.run(&["run", "One"]).ok();
    yard.run(&["run", "--resume", "last", "Two"]).ok();
    let ids = |request: Request| -> Vec<String> {
        let calls = request.items().into_iter().filter(|item| item.call_kind().is_some());
        calls.map(|call| call.call_id().unwrap().to_owned()).collect()
    };
    let ids = ids(server.last_request());
    assert!(ids.len() == 2 && ids[0] != ids[1], "{ids:?}");
    let shown = yard.run(&["threads", "show", "last", "--json"]).ok().json();
    assert_ne!(shown["turns"][0]["items"][1]["call_id"], shown["turns"][1]["items"][1]["call_id"]);
}
