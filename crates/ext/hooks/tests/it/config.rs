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
        ("{\"hooks\": {},\n}".into(), "trailing comma at line 2"),
        (r#"{"hooks": {}} {}"#.into(), "trailing characters"),
        (" ".repeat(2 << 20), "is over 1048576 bytes"),
    ] {
        let error = from_file(text).unwrap_err();
        assert!(error.contains(cause) && !error.contains('\n'), "{error}");
    }
    assert!(from_file(b"\xff\xfe{\0").unwrap_err().ends_with("save the file as UTF-8"));
}

#[test]
fn what_has_no_effect_is_named() {
    let hooks = [json!({"type": "prompt"}), json!({"type": "command", "command": "x", "async": true})];
    let hooks = configured(json!({"Stop": [], "PreToolUse": [{"matcher": "bash", "hooks": hooks}]}));
    assert_eq!(hooks.warnings().len(), 4);
    for (warning, name) in hooks.warnings().iter().zip(["`Stop`", "`Bash`", "`prompt`", "hooks[1].async`"]) {
        assert!(warning.contains(name), "{warning}");
    }
}

#[tokio::test]
async fn the_feature_turns_hooks_off() {
    let agent = Probe::agent().tool(echo()).extension(hooks("PreToolUse", &["exit 2"]));
    assert_eq!(say(&Probe::new(agent.feature(HOOKS, false)), "hi").await, "hi");
}
