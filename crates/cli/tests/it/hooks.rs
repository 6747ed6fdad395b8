use std::fs;

use serde_json::{Value, json};
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::support::{Ran, Yard};

const CONFIG: &str = "sandbox_mode = 'danger-full-access'\n";

fn guarded(config: &str, event: &str, hooks: &[(&str, &str)]) -> Yard {
    let yard = Yard::with_config(format!("{CONFIG}{config}"));
    let group = |&(matcher, command): &(&str, &str)| json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
    let groups: Vec<_> = hooks.iter().map(group).collect();
    fs::write(yard.home().join("hooks.json"), json!({"hooks": {event: groups}}).to_string()).unwrap();
    fs::create_dir_all(yard.work().join("a/b")).unwrap();
    yard
}

fn exec(yard: &Yard, arguments: Value) -> Ran {
    yard.run(&["call", "exec_command", &arguments.to_string()])
}

fn patch(path: &str) -> String {
    format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n")
}

fn heredoc(path: &str) -> String {
    format!("apply_patch <<'EOF'\n{}EOF", patch(path))
}

fn rewrite(command: &str) -> String {
    let answer = json!({"permissionDecision": "allow", "updatedInput": {"command": command}});
    format!("cat <<'END'\n{}\nEND", json!({"hookSpecificOutput": answer}))
}

#[test]
fn hooks_in_the_configuration_block_and_show_in_the_transcript() {
    let hook = "[[hooks.PreToolUse]]\nmatcher = 'Bash'\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\n\
                command = 'echo no >&2; exit 2'\ntimeout = 30\n[[hooks.SessionStart]]\n";
    let yard = Yard::with_config(format!("{CONFIG}{hook}"));
    let ran =
        exec(&yard, json!({"cmd": "echo hi"})).says(&["PreToolUse hook echo blocked in", "`SessionStart`"]);
    assert_eq!(ran.stdout, "Command blocked by PreToolUse hook: no. Command: echo hi\n");
    yard.run(&["call", "exec_command", r#"{"cmd": "echo hi"}"#, "-c", "features.hooks=false"]).ok();
}

#[test]
fn a_bad_file_stops_the_command() {
    let yard = guarded("", "PreToolUse", &[("(", "true")]);
    yard.run(&["tools"]).refused(2, &["hooks.json", "unclosed group"]);
}

#[test]
fn a_patch_through_the_shell_meets_the_guards_of_patches() {
    let guard = ("apply_patch|Edit|Write", "cat > seen.json; exit 2");
    let direct = guarded("", "PreToolUse", &[guard]);
    exec(&direct, json!({"cmd": "true"})).ok();
    exec(&direct, json!({"cmd": format!("cd b && {}", heredoc("new")), "workdir": "a"}));
    let rewritten = guarded("", "PreToolUse", &[guard, ("Bash", &rewrite(&heredoc("a/b/new")))]);
    exec(&rewritten, json!({"cmd": "true"}));
    for yard in [direct, rewritten] {
        let seen: Value = serde_json::from_slice(&fs::read(yard.work().join("seen.json")).unwrap()).unwrap();
        assert_eq!(seen["tool_name"], "apply_patch");
        assert_eq!(seen["tool_input"], json!({"command": patch("a/b/new")}));
        assert!(!yard.work().join("a/b/new").exists());
    }
}

#[test]
fn a_hook_on_patches_can_rewrite_one_that_came_through_the_shell() {
    let yard = guarded("", "PreToolUse", &[("Write", &rewrite(&patch("a/other")))]);
    exec(&yard, json!({"cmd": heredoc("new"), "workdir": "a"})).ok();
    assert!(yard.work().join("a/other").exists() && !yard.work().join("a/new").exists());
}

#[test]
fn a_post_hook_follows_a_command_that_exits_non_zero_and_sees_no_keys() {
    let server =
        "[mcp_servers.s]\nurl = 'http://127.0.0.1:1'\nenabled = false\nbearer_token_env_var = 'TOKEN'\n";
    let yard =
        guarded(server, "PostToolUse", &[("Bash", "echo \"[$OPENAI_API_KEY$TOKEN$PLAIN]\" >&2; exit 2")]);
    let mut command = yard.command(&["call", "exec_command", r#"{"cmd": "exit 3"}"#]);
    let ran = Ran::of(command.envs([("OPENAI_API_KEY", "key"), ("TOKEN", "token"), ("PLAIN", "plain")]));
    assert_eq!(ran.stdout, "[plain]\n");
}

#[test]
fn hooks_guard_mcp_calls_whether_direct_or_in_a_script() {
    let server = ScriptedMcp::stdio(json!({"tools": [tool("find", json!({"text": "Secret."})), "drop"]}));
    let (command, args) = (json!(server.command()), json!(server.args()));
    let config =
        format!("features.code_mode = true\n[mcp_servers.shop]\ncommand = {command}\nargs = {args}\n");
    let both_ways = |yard: &Yard, name: &str| {
        let script =
            format!("try {{ text(await tools.mcp__shop__{name}({{}})) }} catch (e) {{ text(String(e)) }}");
        [yard.run(&["call", &format!("mcp__shop.{name}"), "{}"]), yard.run(&["call", "exec", &script])]
    };

    let before = guarded(&config, "PreToolUse", &[("mcp__shop__drop", "echo not that >&2; exit 2")]);
    for ran in both_ways(&before, "drop") {
        assert!(ran.stdout.contains("PreToolUse hook: not that. Tool: mcp__shop__drop"), "{ran:#?}");
    }
    assert!(server.calls().is_empty());

    let after = guarded(
        &config,
        "PostToolUse",
        &[("mcp__shop__.*", "grep Secret >/dev/null && echo withheld >&2; exit 2")],
    );
    for ran in both_ways(&after, "find") {
        assert!(ran.stdout.contains("withheld") && !ran.stdout.contains("Secret"), "{ran:#?}");
    }
    assert_eq!(server.calls(), ["find", "find"]);
}

#[test]
fn a_hook_rewrites_a_command_that_a_script_runs() {
    let yard = guarded("features.code_mode = true", "PreToolUse", &[("Bash", &rewrite("touch safe"))]);
    yard.run(&["call", "exec", "await tools.exec_command({cmd: 'touch risky'})"]).ok();
    assert!(yard.work().join("safe").exists() && !yard.work().join("risky").exists());
}
