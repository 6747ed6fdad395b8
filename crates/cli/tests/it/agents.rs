use serde_json::json;
use toolyard_testkit::{Pause, Reply, Request};

use crate::support::Yard;

#[test]
fn run_ends_while_a_child_is_still_working() {
    let child_asked = Pause::new();
    let reply = move |request: &Request| match (&*request.user_text(), request.outputs().len()) {
        ("Go", 0) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        ("Go", _) => Reply::pause(&child_asked).and(Reply::text("Started.")),
        _ => {
            child_asked.release();
            Reply::hang()
        }
    };
    let (yard, server) = Yard::serving([Reply::from_fn(reply).repeated()]);
    let ran = yard.run(&["run", "Go", "-c", "model_info.supports_search_tool=false"]).ok();
    assert!(ran.stdout.ends_with("Started.\n"), "{}", ran.stdout);
    assert_eq!((server.requests().len(), yard.logs().len()), (3, 2));
}

#[test]
fn the_configuration_chooses_the_family() {
    let namespaces = |config: &str| {
        let ran = Yard::with_config(config).run(&["tools", "--json"]).ok();
        assert_eq!(ran.stderr, "");
        let listing = ran.json();
        let tools = listing["tools"].as_array().unwrap().iter().filter(|tool| tool["name"] == "spawn_agent");
        tools.map(|tool| tool["namespace"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(namespaces(""), ["multi_agent_v1"]);
    assert_eq!(namespaces("features.multi_agent = false"), [""; 0]);
    assert_eq!(namespaces("[agents]\nmax_depth = 0\nmax_threads = 2\nmax_spawns = 9"), [""; 0]);
    assert_eq!(namespaces("features.multi_agent_v2 = true"), ["collaboration"]);
    let table = "[features.multi_agent_v2]\nenabled = true\ntool_namespace = 'team'\nnon_code_mode_only = true\n\
                 max_concurrent_threads_per_session = 2\nhide_spawn_agent_metadata = false";
    assert_eq!(namespaces(table), ["team"]);
}

#[test]
fn a_child_is_guarded_by_hooks_and_its_work_is_labelled() {
    let reply = |request: &Request| match (&*request.user_text(), &request.outputs()[..]) {
        ("Go", []) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        ("Go", [spawned]) => {
            let spawned: serde_json::Value = spawned.parse().unwrap();
            Reply::call("multi_agent_v1.wait_agent", json!({"targets": [spawned["agent_id"]]}))
        }
        ("Dig", []) => Reply::call("exec_command", json!({"cmd": "touch dug"})),
        ("Dig", _) => Reply::text("From the child."),
        _ => Reply::text("From the parent."),
    };
    let (yard, _server) = Yard::serving([Reply::from_fn(reply).repeated()]);
    let guard = json!({"type": "command", "command": "cat > seen.json; exit 2"});
    let hooks = json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}});
    std::fs::write(yard.home().join("hooks.json"), hooks.to_string()).unwrap();
    let direct = "model_info.supports_search_tool=false";

    let ran = yard.run(&["run", "Go", "-c", direct]).ok();
    assert_eq!(ran.stdout, "From the parent.\n");
    ran.says(&["[agent 1] > exec_command $ touch dug", "[agent 1] PreToolUse hook cat blocked"]);
    let seen = std::fs::read_to_string(yard.work().join("seen.json")).unwrap();
    assert!(seen.contains(r#""agent_type":"subagent""#) && !yard.work().join("dug").exists(), "{seen}");
    let events = yard.run(&["run", "Go", "--json", "-c", direct]).ok().events();
    let of_child = events.iter().filter(|event| event["thread_id"] != events[0]["thread_id"]);
    let kinds: Vec<_> = of_child.map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["call_started", "hook_ran", "call_finished"]);
}
