use std::fs;

use serde_json::json;
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::ScriptedMcp;

use crate::support::Yard;

const ADD: &str = "memories.add_ad_hoc_note";
const NAME: &str = "2026-03-14T09-30-00-tabs.md";

#[test]
fn memories_are_off_until_they_are_switched_on() {
    let yard = Yard::new();
    for tool in ["memories.list", "memories.read", "memories.search", ADD] {
        assert!(yard.run(&["tools", "--why", tool]).ok().stdout.contains("the feature `memories` is off"));
        let on = yard.run(&["tools", "--why", tool, "-c", "features.memories=true"]).ok();
        assert!(on.stdout.contains("is in the plan"), "{on:#?}");
    }
    assert!(!yard.home().join("memories").exists());
}

#[test]
fn a_note_outlasts_the_process_and_the_keys_apply() {
    let yard = Yard::with_config("features.memories = true");
    let note = json!({"filename": NAME, "note": "Likes tabs."}).to_string();
    let long =
        yard.run(&["call", ADD, &note, "-c", "limits.max_memories_note_bytes=3"]).refused(1, &["failed"]);
    assert!(long.stdout.contains("over the limit of 3"), "{long:#?}");
    yard.run(&["call", ADD, &note]).ok();
    assert_eq!(fs::read_to_string(yard.home().join("memories").join(NAME)).unwrap(), "Likes tabs.");

    let search = |setting| yard.run(&["call", "memories.search", r#"{"queries": ["tabs"]}"#, "-c", setting]);
    assert_eq!(search("limits.max_memories_entries=1").ok().json()["matches"][0]["path"], NAME);
    assert!(search("limits.max_memories_file_bytes=3").ok().stdout.contains("over the limit of 3 bytes"));
    yard.write("other.md", "No tabs.");
    let elsewhere = format!("memories.folder={}", json!(yard.work()));
    assert_eq!(search(&elsewhere).ok().json()["matches"][0]["path"], "other.md");
    search("memories.folder=notes").refused(2, &["`memories.folder`", "absolute"]);
}

#[test]
fn a_thread_that_has_read_an_mcp_result_adds_no_note_after_a_resume() {
    for guarded in [true, false] {
        let shop = ScriptedMcp::stdio(json!({"tools": ["find"]}));
        let (yard, _model) = Yard::serving([
            Reply::call("mcp__shop.find", json!({})).id("find"),
            Reply::text("Found."),
            Reply::call(ADD, json!({"filename": NAME, "note": "x"})).id("add"),
            Reply::text("Done."),
        ]);
        let guard =
            if guarded { "features.memories=false" } else { "memories.disable_on_external_context=false" };
        let server = format!(
            "mcp_servers.shop={{command={}, args={}, required=true, default_tools_approval_mode='approve'}}",
            json!(shop.command()),
            json!(shop.args()),
        );
        let native = "model_providers.local.native_tools=true";
        yard.run(&["run", "Find it.", "-c", native, "-c", guard, "-c", &server]).ok();
        let on = "features.memories=true";
        let later = format!("memories.disable_on_external_context={guarded}");
        let ran = yard
            .run(&["run", "Note it.", "--json", "--resume", "last", "-c", native, "-c", on, "-c", &later])
            .ok();
        assert_eq!(ran.stdout.contains("has seen outside content"), guarded, "{ran:#?}");
        assert_eq!(yard.home().join("memories").join(NAME).exists(), !guarded);
    }
}

#[test]
fn a_command_cannot_add_a_note_to_a_folder_in_the_project() {
    let yard = Yard::new();
    let folder = yard.work().join("notes");
    std::fs::create_dir(&folder).unwrap();
    let key = format!("memories.folder='{}'", folder.display());
    let printed = yard.run(&["call", "exec_command", r#"{"cmd": "echo x > notes/a.md"}"#, "-c", &key]).stdout;
    assert!(printed.contains("Read-only") && !folder.join("a.md").exists(), "{printed}");
}
