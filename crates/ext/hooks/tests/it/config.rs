use toolyard_hooks::HOOKS;

use crate::*;

fn from_file(bytes: impl AsRef<[u8]>) -> Result<CommandHooks, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    CommandHooks::new().file(&file).map_err(|error| error.to_string())
}

fn document(matcher: &str, hook: Value) -> String {
    format!("{:#}", json!({"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]}}))
}

fn refuse() -> Value {
    json!({"type": "command", "command": "exit 2"})
}

#[tokio::test]
async fn names_match_exactly_and_patterns_anywhere_in_a_file_saved_on_windows() {
    let matching = ["", "*", "echo", "Bash|echo", "Bash | echo", "Bash, echo", "ch.", "^e.*o$"];
    for matcher in matching.into_iter().chain(["ech", "Echo", "Bash|", "^cho"]) {
        let text = format!("\u{feff}{}\r\n", document(matcher, refuse()).replace('\n', "\r\n"));
        let ran = say(&probe(from_file(text).unwrap()), "hi").await == "hi";
        assert_eq!(ran, !matching.contains(&matcher), "{matcher}");
    }
}

#[test]
fn a_bad_file_gets_one_line_with_the_cause() {
    for (text, cause) in [
        (
            document("(a", refuse()),
            "PreToolUse[0].matcher: \"(a\" is not a regular expression: unclosed group",
        ),
        (document("", json!({"type": "command"})), "PreToolUse[0].hooks[0]: `command` is missing"),
        (document("", json!({"type": "command", "command": "x", "timeout": -1})), "`timeout` must be"),
        (r#"{"hooks": {"PreToolUse": [], "PreToolUse": []}}"#.into(), "duplicate field `PreToolUse`"),
        (r#"{"PreToolUse": []}"#.into(), "missing field `hooks`"),
        ("{\"hooks\": {},\n}".into(), "line 2 column 1 (remove the comma before it)"),
        (r#"{"hooks": {}} {}"#.into(), "trailing characters"),
        (" ".repeat(2 << 20), "over the limit of 1048576 bytes"),
    ] {
        let error = from_file(text).unwrap_err();
        assert!(error.contains(cause) && !error.contains('\n'), "{error}");
    }
    assert!(from_file(b"{\n\"caf\xe9\"").unwrap_err().contains("line 2 is not UTF-8"));
}

#[test]
fn what_has_no_effect_is_named() {
    let hooks = [
        json!({"type": "prompt", "advisory": true}),
        json!({"type": "command", "command": "x", "async": true}),
    ];
    let hooks = configured(json!({"Notification": [], "PreToolUse": [{"matcher": "Bash", "hooks": hooks}]}));
    assert_eq!(hooks.warnings().len(), 3);
    for (warning, name) in hooks.warnings().iter().zip(["`Notification`", "`prompt`", "hooks[1].async`"]) {
        assert!(warning.contains(name), "{warning}");
    }
}

#[test]
fn what_would_leave_a_guard_open_is_an_error() {
    let read =
        |event: &str, entry| CommandHooks::new().events(&json!({event: [{"hooks": [entry]}]}), "the test");
    for event in ["PreToolUse", "PermissionRequest", "UserPromptSubmit"] {
        let error = read(event, json!({"type": "http", "url": "x"})).unwrap_err().to_string();
        assert!(error.contains("`http` would not run"), "{error}");
    }
    assert_eq!(read("Stop", json!({"type": "prompt"})).unwrap().warnings().len(), 1);
    let narrow = || json!({"type": "command", "command": "x", "if": "Bash(git status*)"});
    assert!(read("PermissionRequest", narrow()).unwrap_err().to_string().contains("approve every call"));
    assert_eq!(read("PreToolUse", narrow()).unwrap().warnings().len(), 1);
}

#[tokio::test]
async fn the_feature_turns_hooks_off() {
    let agent = Probe::agent().tool(echo()).extension(hooks("PreToolUse", &["exit 2"]));
    assert_eq!(say(&Probe::new(agent.feature(HOOKS, false)), "hi").await, "hi");
}

#[test]
fn a_slip_in_an_event_a_key_or_a_type_is_an_error() {
    for (text, advice) in [
        (r#"{"hooks": {"PreTooluse": []}}"#.into(), "`PreTooluse` is unknown; write `PreToolUse`"),
        (r#"{"hooks": {"pre_tool_use": []}}"#.into(), "write `PreToolUse`"),
        (r#"{"hooks": {"BeforeTool": []}}"#.into(), "expected `PreToolUse`, `PostToolUse`"),
        (r#"{"hooks": {}, "PreToolUse": []}"#.into(), "belongs inside `hooks`"),
        (r#"{"hooks": {"PreToolUse": [{"matchers": "a", "hooks": []}]}}"#.into(), "write `matcher`"),
        (document("", json!({"type": "comand", "command": "x"})), "write `command`"),
        (document("", json!({"type": "command", "command": "x", "timeuot": 1})), "write `timeout`"),
    ] {
        let error = from_file(text).unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
}

/// The number of warnings, or the error.
fn judged(matcher: &str) -> Result<usize, String> {
    let tools = ["update_plan", "web_search", "web.run", "mcp__shop.drop_all", "mcp__shop.*", "mcp__late.*"];
    let hooks = from_file(document(matcher, refuse()))?;
    hooks.check(&tools.map(Into::into)).map(|warnings| warnings.len()).map_err(|error| error.to_string())
}

#[test]
fn a_matcher_that_narrowly_misses_a_tool_is_an_error_and_a_foreign_one_a_warning() {
    for (matchers, meant) in [
        (
            "Bash. Bash(touch:*) Shell bash Bsah exec-command ^(?:shell|Edit)$ Edit|Bash(rm:*) bash.*",
            "`Bash`",
        ),
        ("edit Edit(src/a)", "`Edit`"),
        ("ApplyPatch apply-patch", "`apply_patch`"),
        ("update-plan Bash|updateplan", "`update_plan`"),
        ("web.run", "`web__run`"),
        ("mcp__shop__dorp_all mcp__shpo__drop_all mcp__shop.drop_all", "`mcp__shop__drop_all`"),
        ("mcp__late", "`mcp__late__.*`"),
    ] {
        for matcher in matchers.split(' ') {
            assert!(
                judged(matcher).is_err_and(|error| error.contains(meant)),
                "{matcher}: {:?}",
                judged(matcher)
            );
        }
    }
    let foreign = "WebSearch Task|WebFetch Notebook.* mcp__github__.* edit_.*";
    let fitting = "* Read Task|Glob Bash|Shell exec_command Edit|MultiEdit (?i)bash web__run webrun mcp__.* mcp__shop.* \
                   mcp__shop__drop-all mcp__late__any mcp__late__(read|write)";
    for (matchers, warnings) in [(foreign, 1), (fitting, 0)] {
        matchers.split(' ').for_each(|matcher| assert_eq!(judged(matcher), Ok(warnings), "{matcher}"));
    }
}

#[test]
fn the_files_that_commands_name_are_listed() {
    let project = tempfile::tempdir().unwrap();
    let project = project.path();
    std::fs::create_dir(project.join("sub")).unwrap();
    let names = ["a b.py", "b.sh", "c.toml", "d.js", "e.rb", "sub/f", "log"];
    names.iter().for_each(|name| std::fs::write(project.join(name), "").unwrap());
    let commands = [
        r#"python3 "$CLAUDE_PROJECT_DIR"/a\ b.py >> log"#,
        "./b.sh --config=${CLAUDE_PROJECT_DIR}/c.toml absent sub",
        r#"sh -c 'node d.js; true' && ruby "$(git rev-parse --show-toplevel)/e.rb""#,
        "cd sub && ./f",
    ];
    let expected: Vec<_> = names[..6].iter().map(|name| project.join(name)).collect();
    assert_eq!(hooks("PreToolUse", &commands).files(project), expected);
}

#[test]
fn a_pasted_quote_or_space_in_a_command_is_named() {
    for (command, code) in
        [("grep -q 'git\u{a0}push'", "U+00A0"), ("grep -q ‘rm’", "U+2018"), ("r\u{200b}m", "U+200B")]
    {
        let warnings = hooks("PreToolUse", &[command]).warnings().concat();
        assert!(warnings.contains(code), "{warnings}");
    }
    assert!(hooks("PreToolUse", &["echo 'café'\n\ttrue"]).warnings().is_empty());
}
