use std::fs;

use serde_json::{Value, json};
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::acp::editor::Editor;
use crate::serve::client::Client;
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
                command = 'echo no >&2; exit 2'\ntimeout = 30\n[[hooks.Notification]]\n";
    let yard = Yard::with_config(format!("{CONFIG}{hook}"));
    let ran =
        exec(&yard, json!({"cmd": "echo hi"})).says(&["PreToolUse hook echo blocked in", "`Notification`"]);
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

#[test]
fn a_matcher_for_one_shell_tool_guards_both_and_another_programs_gets_a_warning() {
    let yard = guarded("", "PreToolUse", &[("exec_command", "exit 2"), ("WebFetch", "true")]);
    for (tool, arguments) in
        [("exec_command", r#"{"cmd": "true"}"#), ("shell_command", r#"{"command": "true"}"#)]
    {
        let ran = yard.run(&["call", tool, arguments]).says(&["warning: `WebFetch`"]);
        assert!(ran.stdout.starts_with("Command blocked"), "{ran:#?}");
    }
}

#[test]
fn a_hook_gets_only_the_secrets_that_it_names_and_no_search_path_into_the_project() {
    let yard = guarded("", "PreToolUse", &[("Bash", "env >&2; exit 2 # $CHAT_TOKEN")]);
    let project = yard.work().canonicalize().unwrap().display().to_string();
    let path = format!(".::{project}/a:/usr/bin:/bin");
    let mut command = yard.command(&["call", "exec_command", r#"{"cmd": "true"}"#]);
    command.envs([
        ("CHAT_TOKEN", "1"),
        ("GITHUB_TOKEN", "2"),
        ("PATH", &path),
        ("PERL5LIB", &path),
        ("RUBYLIB", "lib"),
    ]);
    let seen = Ran::of(&mut command).stdout.replace([' ', '\n'], ";").replace(".;", ";");
    let project = format!("CLAUDE_PROJECT_DIR={project}");
    for variable in
        ["CHAT_TOKEN=1", "PATH=/usr/bin:/bin", "PERL5LIB=/usr/bin:/bin", "PYTHONSAFEPATH=1", &project]
    {
        assert!(seen.contains(&format!(";{variable};")), "{variable}: {seen}");
    }
    assert!(!seen.contains("GITHUB_TOKEN") && !seen.contains("RUBYLIB"), "{seen}");
}

#[test]
fn python_in_a_hook_loads_the_modules_beside_its_script_and_none_of_the_projects() {
    let own = tempfile::tempdir().unwrap();
    fs::write(own.path().join("guard.py"), "import json, rules").unwrap();
    fs::write(own.path().join("rules.py"), "").unwrap();
    let script = format!("python3 {}/guard.py", own.path().display());
    let yard = guarded("", "PreToolUse", &[("Bash", "python3 -c 'import json'"), ("Bash", &script)]);
    yard.write("json.py", "raise SystemExit(2)");
    exec(&yard, json!({"cmd": "true"})).ok();
}

#[test]
fn a_python_that_has_no_safe_path_runs_isolated() {
    let old = tempfile::tempdir().unwrap();
    let write = r#"printf '#!/bin/sh\necho "$*" >&2; exit 2' > "$0"; chmod +x "$0""#;
    assert!(
        std::process::Command::new("sh")
            .args(["-c", write])
            .arg(old.path().join("python3"))
            .status()
            .unwrap()
            .success()
    );
    let yard = guarded("", "PreToolUse", &[("Bash", "python3 -m guard")]);
    let ran = Ran::of(yard.command(&["call", "exec_command", r#"{"cmd": "true"}"#]).env("PATH", old.path()));
    assert!(ran.stdout.contains("hook: -I -m guard."), "{ran:#?}");
}

#[test]
fn call_and_a_script_file_keep_the_order_and_digits_of_arguments() {
    const ARGUMENTS: &str = r#"{"token_budget":123456789012345678901234,"objective":"Ship"}"#;
    let yard =
        Yard::with_config("[[hooks.PreToolUse]]\nhooks = [{type = 'command', command = 'cat >&2; exit 2'}]");
    let call = format!(r#"{{"items": [{{"call": "create_goal", "arguments": {ARGUMENTS}}}]}}"#);
    yard.write(
        "script.json",
        format!(r#"{{"version": 1, "replies": [{call}, {{"items": [{{"text": "No."}}]}}]}}"#),
    );
    assert!(yard.run(&["call", "create_goal", ARGUMENTS]).stdout.contains(ARGUMENTS));
    let events = yard.run(&["run", "--json", "--script", "script.json", "Go"]).ok().events();
    assert!(events.iter().any(|event| event["type"] == "call_started" && event["input"] == ARGUMENTS));
}

fn hook(event: &str, command: &str) -> String {
    format!("hooks.{event} = [{{hooks = [{{type = 'command', command = {}}}]}}]\n", json!(command))
}

#[test]
fn every_host_starts_and_ends_its_session_and_a_plan_has_none() {
    let (yard, _server) = Yard::serving([Reply::text("Hello.").repeated()]);
    for event in ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"] {
        yard.configure(&hook(event, &format!(r#"echo {event} >> "$CLAUDE_PROJECT_DIR/heard""#)));
    }
    let heard = || {
        let heard = fs::read_to_string(yard.work().join("heard")).unwrap_or_default();
        fs::write(yard.work().join("heard"), "").unwrap();
        heard
    };
    let session = "SessionStart\nUserPromptSubmit\nStop\nSessionEnd\n";
    yard.run(&["tools"]).ok();
    assert_eq!(heard(), "");

    yard.run(&["run", "Hi"]).ok().says(&["SessionStart hook echo passed", "SessionEnd hook echo passed"]);
    assert_eq!(heard(), session);

    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Hi");
    client.until("turn/completed");
    client.close();
    assert_eq!(heard(), session);

    let mut editor = Editor::open(&yard);
    editor.run("Hi");
    editor.rpc.close();
    assert_eq!(heard(), session);
}

#[test]
fn the_user_is_told_why_a_prompt_is_blocked_and_the_bound_on_stops_is_a_key() {
    let (yard, server) = Yard::serving([Reply::text("Done.").repeated()]);
    yard.configure(&hook("UserPromptSubmit", "if grep -q hunter2; then echo 'No passwords' >&2; exit 2; fi"));
    yard.configure(&hook("Stop", "exit 2"));
    let ran = yard.run(&["run", "It is hunter2"]).says(&["not sent to the model", "No passwords"]);
    assert_eq!(ran.status, Some(1));
    assert_eq!((server.requests().len(), yard.logs().len()), (0, 0));
    yard.run(&["run", "Go", "-c", "limits.max_stop_blocks=2"]).ok().says(&["sent it back 2 times"]);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_hook_approves_an_escalation_that_nobody_is_there_for_unless_approvals_are_off() {
    let arguments = json!({"cmd": "echo out$((1+1))", "sandbox_permissions": "require_escalated", "justification": "To test"});
    let allow = json!({"hookSpecificOutput": {"decision": {"behavior": "allow"}}});
    let yard = Yard::with_config(hook(
        "PermissionRequest",
        &format!(r#"if grep -q '"tool_name":"Bash".*"description":"To test"'; then echo '{allow}'; fi"#),
    ));
    assert!(exec(&yard, arguments.clone()).ok().stdout.contains("out2"));
    let ran = yard.run(&["call", "exec_command", &arguments.to_string(), "-c", "approval_policy=never"]);
    assert!(!ran.stdout.contains("out2") && !ran.stderr.contains("PermissionRequest"), "{}", ran.stderr);
}

#[test]
fn a_hook_cannot_approve_a_change_in_plan_mode() {
    let shop = ScriptedMcp::http(json!({"tools": ["drop"]}));
    let answer = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hook = json!({"type": "command", "command": format!("echo '{answer}'")});
    let yard = Yard::with_config(format!(
        "[mcp_servers.shop]\nurl = '{}'\ntools.drop.approval_mode = 'prompt'",
        shop.url()
    ));
    fs::write(
        yard.home().join("hooks.json"),
        json!({"hooks": {"PermissionRequest": [{"hooks": [hook]}]}}).to_string(),
    )
    .unwrap();
    for (mode, calls) in [("plan", 0), ("default", 1)] {
        yard.run(&["call", "mcp__shop.drop", "{}", "-c", &format!("collaboration_mode={mode}")]);
        assert_eq!(shop.calls().len(), calls, "{mode}");
    }
}

#[test]
fn a_guard_on_edits_gets_each_file_of_a_patch() {
    let guard = r#"! grep -q '"file_path":"/[^"]*/a.lock"' || exit 2"#;
    let yard = guarded("", "PreToolUse", &[("Edit|Write", guard)]);
    yard.write("old", "1\n");
    for (operation, is_blocked) in [
        ("*** Add File: ./a.lock\n+x", true),
        ("*** add file: a.lock\n+x", true),
        ("*** Update File: old\n*** Move to: a.lock\n@@\n-1\n+2", true),
        ("*** Add File: note\n+a.lock", false),
    ] {
        let patch = format!("*** Begin Patch\n*** Add File: first\n+x\n{operation}\n*** End Patch");
        let heredoc = json!({"cmd": format!("apply_patch <<'EOF'\n{patch}\nEOF")}).to_string();
        for call in [["call", "apply_patch", &patch], ["call", "exec_command", &heredoc]] {
            let printed = yard.run(&call).stdout;
            assert_eq!(printed.contains("blocked"), is_blocked, "{call:?}: {printed}");
        }
    }
    assert!(yard.work().join("note").exists() && !yard.work().join("a.lock").exists());
}
