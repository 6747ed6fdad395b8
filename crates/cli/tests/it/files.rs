//! The files of settings, as people save them.

use std::fs;

use crate::support::Yard;

const GUARD: &str = r#"{"hooks": {"PreToolUse": [{"hooks": [
    {"type": "command", "command": "echo 'Pas de café' >&2; exit 2"}]}]}}"#;
const SCRIPT: &str = "{\"version\": 1,\n\"replies\": [{\"items\": [{\"text\": \"{\\\"é\\\": 1}\"}]}]}";

/// Each file, its text, a command that reads it, and what that prints.
const FILES: [(&str, &str, &str, &str); 5] = [
    ("config.toml", "[tools.get_goal]\nnamespace = 'mine' # Zoë", "tools", "mine.get_goal"),
    ("hooks.json", GUARD, "call get_goal", "Pas de café"),
    ("script.json", SCRIPT, "run Go --script script.json", "é"),
    (
        "schema.json",
        "{\n\"required\": [\"é\"]}",
        "run Go --script script.json --output-schema schema.json",
        "é",
    ),
    (
        "catalog.json",
        "[\n{\"name\": \"order\", \"description\": \"Café\"}]",
        "search order --catalog catalog.json",
        "Café",
    ),
];

fn run(name: &str, bytes: &[u8], command: &str) -> crate::support::Ran {
    let yard = Yard::new();
    yard.write("script.json", SCRIPT);
    yard.write(name, bytes);
    fs::write(yard.home().join(name), bytes).unwrap();
    yard.run(&command.split(' ').collect::<Vec<_>>())
}

#[cfg(unix)]
#[test]
fn the_encoding_the_line_ends_and_a_fence_make_no_difference() {
    for (name, text, command, printed) in FILES {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            utf16,
            windows.into_bytes(),
            text.replace('\n', "\r").into(),
            format!("```json\n{text}\n```\n").into(),
        ] {
            let ran = run(name, &bytes, command);
            assert!(ran.stdout.contains(printed), "{}: {ran:#?}", bytes.escape_ascii());
        }
    }
}

#[test]
fn what_an_editor_hides_is_named() {
    for (name, text, command, _) in FILES {
        let latin1: Vec<_> = text.chars().map(|c| c as u8).collect();
        run(name, &latin1, command).refused(2, &[name, "line 2 is not UTF-8"]);
        run(name, text.replace('\n', "\n\u{a0}").as_bytes(), command).refused(2, &[name, "U+00A0"]);
    }
}

#[test]
fn a_name_that_only_looks_right_is_spelled_out() {
    let guard = |matcher| {
        format!(
            "[[hooks.PreToolUse]]\nmatcher = '{matcher}'\nhooks = [{{type = 'command', command = 'true'}}]"
        )
    };
    for config in [
        "sandbox_mode = 'read-only\u{200b}'".into(),
        "tools.'exec_command\u{200b}'.enabled = false".into(),
        "'instructions\u{200b}' = 'Be brief.'".into(),
        guard("Bash\u{200b}"),
        guard("Web\u{200b}Fetch"),
    ] {
        Yard::with_config(config).run(&["tools"]).says(&["<U+200B>"]);
    }
}
