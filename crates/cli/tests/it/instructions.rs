//! What the command tells the model.

use std::fs;

use serde_json::json;
use toolyard::instructions::CODING_AGENT;
use toolyard_testkit::{Reply, Request};

use crate::serve::client::Client;
use crate::support::Yard;

fn instructions(request: &Request) -> String {
    request.prompt().instructions.as_deref().unwrap_or_default().to_owned()
}

#[test]
fn instructions_speak_only_of_tools_that_are_planned() {
    let (yard, model) = Yard::serving([Reply::text("Done.").repeated()]);
    let told = |settings: &[&str]| {
        let settings = settings.iter().flat_map(|setting| ["-c", setting]);
        yard.run(&["run", "Go"].into_iter().chain(settings).collect::<Vec<_>>()).ok();
        instructions(&model.last_request())
    };
    let usual = told(&[]);
    assert!(usual.starts_with(CODING_AGENT) && !usual.contains("`exec`"), "{usual}");
    for tool in ["update_plan", "tool_search", "multi_agent_v1.spawn_agent"] {
        assert!(usual.contains(&format!("`{tool}`")), "{tool}: {usual}");
        let without = told(&[&format!("tools.\"{tool}\".enabled=false")]);
        assert!(!without.contains(tool), "{tool}: {without}");
    }
    let scripts = told(&["features.code_mode_only=true"]);
    assert!(scripts.contains("from a script in `exec`") && scripts.contains("`update_plan`"), "{scripts}");
    assert!(!scripts.contains("tool_search"), "{scripts}");

    assert_eq!(told(&["instructions='Be brief.'"]), usual.replace(CODING_AGENT, "Be brief."));
    assert!(!told(&["tools.enabled_tools=['update_plan']"]).contains("coding agent"));
}

#[test]
fn files_are_listed_and_read_again_at_a_resume() {
    let (yard, model) = Yard::serving([Reply::text("Done.").repeated()]);
    fs::write(yard.home().join("AGENTS.md"), "Call me Sam.").unwrap();
    yard.write("AGENTS.md", "Use tabs.");
    let listing = yard.run(&["tools", "--json"]).ok().json();
    let files = listing["instruction_files"].as_array().unwrap();
    assert_eq!(files.iter().map(|file| &file["bytes"]).collect::<Vec<_>>(), [12, 9]);
    assert!(yard.run(&["tools"]).ok().stdout.contains(files[1]["path"].as_str().unwrap()));

    yard.run(&["run", "One"]).ok();
    yard.run(&["run", "--resume", "last", "Two"]).ok();
    assert_eq!(model.last_request().body_text().matches("Call me Sam.").count(), 1);
    yard.write("AGENTS.md", "Use spaces.");
    yard.run(&["run", "--resume", "last", "Three"]).ok();
    assert!(model.last_request().items().starts_with(&model.requests()[1].items()));
    assert!(model.last_request().body_text().contains("Use spaces."));
    yard.run(&["run", "Go", "-c", "project_doc_max_bytes=10"]).ok().says(&["only the first 5 of the 11"]);
}

#[test]
fn each_thread_and_its_children_get_their_own_folders_files_under_the_same_instructions() {
    let reply = |request: &Request| match (&*request.user_text(), &request.outputs()[..]) {
        ("Go", []) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        ("Go", [spawned]) => {
            let spawned: serde_json::Value = spawned.parse().unwrap();
            Reply::call("multi_agent_v1.wait_agent", json!({"targets": [spawned["agent_id"]]}))
        }
        _ => Reply::text("Done."),
    };
    let (yard, model) = Yard::serving([Reply::from_fn(reply).repeated()]);
    yard.configure("model_info.supports_search_tool = false\n");
    let mut client = Client::of_command(&yard, &["acp"]);
    client.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
    let mut firsts = Vec::new();
    for (own, other) in [("north", "south"), ("south", "north")] {
        fs::create_dir(yard.work().join(own)).unwrap();
        yard.write(&format!("{own}/AGENTS.md"), format!("Rule of the {own}."));
        let start = model.requests().len();
        let session = client.call("session/new", json!({"cwd": yard.work().join(own)}))["sessionId"].take();
        client.call(
            "session/prompt",
            json!({"sessionId": session, "prompt": [{"type": "text", "text": "Go"}]}),
        );
        let requests = model.requests().split_off(start);
        assert!(requests.iter().any(|request| request.user_text() == "Dig"));
        for body in requests.iter().map(Request::body_text) {
            assert!(
                body.contains(&format!("Rule of the {own}.")) && !body.contains(&format!("the {other}."))
            );
        }
        firsts.push(instructions(&requests[0]));
    }
    assert_eq!(firsts[0], firsts[1]);
}
