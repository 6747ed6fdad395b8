//! The file tools and `threads undo`, through the command.

use std::fs;

use serde_json::json;
use toolyard_testkit::Reply;

use crate::support::Yard;

#[test]
fn another_process_undoes_edits_and_shell_patches_and_a_delete_leaves_no_content() {
    let heredoc = "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: private\n*** End Patch\nEOF";
    let (yard, server) = Yard::serving([
        Reply::call("read_file", json!({"path": "a"})),
        Reply::call("edit_file", json!({"path": "a", "old_string": "old", "new_string": "new"})),
        Reply::call("exec_command", json!({"cmd": heredoc})),
        Reply::text("Done."),
        Reply::call("write_file", json!({"path": "b", "content": ""})),
        Reply::text("Noted."),
    ]);
    let (file, private) = (yard.write("a", "old\n"), yard.write("private", "never shown"));
    yard.run(&["run", "Go"]).ok();
    assert_eq!((fs::read(&file).unwrap(), private.exists()), (b"new\n".into(), false));

    fs::write(&file, "mine\n").unwrap();
    yard.run(&["threads", "undo", "last"]).refused(1, &["nothing was undone", "changed a,"]);
    fs::write(&file, "new\n").unwrap();
    let undone = yard.run(&["threads", "undo", "last"]).ok().stdout;
    assert!(undone.contains("Restored: a, private\nChanges made by commands are not covered."), "{undone}");
    assert_eq!([file, private].map(|path| fs::read_to_string(path).unwrap()), ["old\n", "never shown"]);
    yard.run(&["threads", "undo", "last"]).refused(1, &["nothing to undo"]);

    yard.run(&["run", "--resume", "last", "And now?"]).ok();
    assert!(server.last_request().body_text().contains("The user has undone"));
    assert!(!fs::read_to_string(&yard.logs()[0]).unwrap().contains("never shown"));
    let kept = || yard.home().join("undo").read_dir().unwrap().count();
    assert_eq!(kept(), 1);
    yard.run(&["threads", "delete", "last"]).ok();
    assert_eq!(kept(), 0);
}

#[test]
fn the_catalog_chooses_the_file_tools_and_the_configuration_overrules_it() {
    for (config, expected) in [
        ("model = 'claude-sonnet-4-5'", true),
        ("model = 'unheard-of'", true),
        ("model = 'gpt-4o'", true),
        ("model = 'gpt-5.5'", false),
        ("model = 'openai/gpt-oss-20b'", false),
        ("model = 'gpt-5.5'\nmodel_info.file_tools = true", true),
        ("model = 'unheard-of'\nmodel_info.file_tools = false", false),
    ] {
        let planned = Yard::with_config(config).run(&["tools", "--json"]).ok().planned();
        let has = |name: &str| planned.iter().any(|tool| tool == name);
        assert_eq!((has("edit_file"), has("apply_patch")), (expected, true), "{config}");
    }
}

#[test]
fn a_list_of_tools_that_has_only_a_file_tool_lets_it_write() {
    let (yard, _server) =
        Yard::serving([Reply::call("write_file", json!({"path": "a", "content": ""})), Reply::text("Done.")]);
    yard.configure("tools.enabled_tools = ['write_file']\n");
    yard.run(&["run", "Go"]).ok();
    assert!(yard.work().join("a").exists());
}
