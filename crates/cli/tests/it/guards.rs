//! A safety setting that would guard nothing stops the program.

use serde_json::json;
use toolyard_testkit::mcp::ScriptedMcp;

use crate::support::{Ran, Yard};

const SERVER: &str = "[mcp_servers.shop]\ncommand = 'x'\nenabled = false\n";

#[test]
fn a_policy_at_the_end_of_the_file_is_refused_whatever_table_it_lands_in() {
    for table in [
        "[features]",
        "[model_providers.local.http_headers]",
        "[mcp_servers.shop]\ncommand = 'x'\n[mcp_servers.shop.env]",
        "[projects.'/a']\ntrust_level = 'trusted'",
        "[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]",
    ] {
        for (key, value) in [("sandbox_mode", "read-only"), ("approval_policy", "untrusted")] {
            let yard = Yard::with_config(format!("{table}\n{key} = '{value}'"));
            yard.run(&["tools"]).refused(2, &[&format!("`{key}` belongs at the top level")]);
        }
    }
}

#[test]
fn a_misspelt_or_misplaced_guard_is_refused_with_the_right_key() {
    for (config, advice) in [
        ("sandbox-mode = 'read-only'".into(), "write `sandbox_mode`"),
        ("ask_for_approval = 'untrusted'".into(), "write `approval_policy`"),
        ("[tui]\na = 1\naproval_policy = 'untrusted'".into(), "`approval_policy` belongs at the top level"),
        ("[sandbx]\na = 1\nb = 2".into(), "write `sandbox`"),
        ("hidden_paths = []".into(), "belongs in `[sandbox]`"),
        ("sandbox.hiden_paths = []".into(), "write `hidden_paths`"),
        ("sandbox.deny = []".into(), "takes `allowed_domains`"),
        ("sandbox_workspace_write.offline = true".into(), "`network_access`"),
        ("limits.max_command_memory = 1".into(), "write `max_command_memory_bytes`"),
        ("features.shell_tools = false".into(), "write `shell_tool`"),
        ("tools.exec_command.requires_approval = true".into(), "write `require_approval`"),
        ("tools.exec_command.ask = true".into(), "takes `enabled`"),
        ("tools.web.run.enabled = false".into(), "needs quotes"),
        ("tools.view_image = false".into(), "a table for each tool"),
        ("hooks.PreTooluse = []".into(), "write `PreToolUse`"),
        (format!("{SERVER}disable_tools = []"), "write `disabled_tools`"),
        (format!("{SERVER}disabled = true"), "write `enabled`"),
        (format!("{SERVER}approval_mode = 'prompt'"), "write `default_tools_approval_mode`"),
        (format!("{SERVER}tools.drop.enabled = false"), "`disabled_tools`"),
        ("default_permissions = 'mine'".into(), "`sandbox_mode`"),
        ("default_permissions = ':read-only'\nsandbox_mode = 'workspace-write'".into(), "keep one"),
        ("profile = 'absent'".into(), "`sandbox_mode`"),
        ("shell_environment_policy.inherit = 'core'".into(), "`sandbox.withhold_variables`"),
        ("shell_environment_policy.include_only = ['PATH']".into(), "`sandbox.withhold_variables`"),
    ] {
        Yard::with_config(config).run(&["tools"]).refused(2, &[advice]);
    }
}

#[test]
fn codexs_harmless_keys_are_only_warnings() {
    let yard = Yard::with_config(
        "approvals_reviewer = 'user'\nwindows.sandbox = 'elevated'\nsandbox_workspace_write.exclude_slash_tmp = true\n\
         apps.a.default_tools_approval_mode = 'prompt'\nprofiles.unused.sandbox_mode = 'read-only'\n\
         shell_environment_policy.set.A = 'b'\nfeatures.request_permissions = true\nhistory.enabled = true",
    );
    assert_eq!(yard.run(&["tools"]).ok().stderr.matches("warning: unknown key").count(), 8);
}

#[test]
fn codexs_permissions_and_profiles_hold_under_the_command_line() {
    let patch = "*** Begin Patch\n*** Add File: new\n+x\n*** End Patch\n";
    for (config, chosen) in [
        ("default_permissions = ':read-only'", "model=m"),
        (
            "profile = 'safe'\nsandbox_mode = 'workspace-write'\nprofiles.safe.sandbox_mode = 'read-only'",
            "model=m",
        ),
        ("profiles.safe.default_permissions = ':read-only'", "profile=safe"),
    ] {
        let (yard, call) = (Yard::with_config(config), ["call", "apply_patch", patch, "-c", chosen]);
        yard.run(&call).refused(1, &[]);
        yard.run(&[&call[..], &["-c", "sandbox_mode=workspace-write"]].concat()).ok();
    }
}

#[cfg(unix)]
#[test]
fn variables_that_codexs_policy_excludes_are_withheld() {
    let yard = Yard::with_config(
        "sandbox_mode = 'danger-full-access'\nshell_environment_policy.exclude = ['aws_*', '?B']",
    );
    let mut command = yard.command(&["call", "exec_command", r#"{"cmd": "echo \"<$AWS_REGION$DB$DBX>\""}"#]);
    let ran = Ran::of(command.envs([("AWS_REGION", "a"), ("DB", "b"), ("DBX", "c")])).ok();
    assert!(ran.stdout.contains("<c>"), "{ran:#?}");
}

#[test]
fn a_rule_that_names_no_tool_stops_every_command() {
    for (name, advice) in [
        ("exec-command", "write `exec_command`"),
        ("Bash", "write `exec_command`"),
        ("run", "write `web.run`"),
        ("memores.*", "write `memories.*`"),
        ("mcp__shpo.drop", "write `mcp__shop.drop`"),
        ("mcp__shop__drop", "write `mcp__shop.drop`"),
        ("nothing", "`toolyard tools`"),
    ] {
        for rule in ["require_approval = true", "enabled = false"] {
            Yard::with_config(format!("{SERVER}[tools.'{name}']\n{rule}"))
                .run(&["tools"])
                .refused(2, &[advice]);
        }
    }
    let yard = Yard::with_config("tools.Bash.require_approval = true");
    yard.script(json!([]));
    for command in ["run Go --script script.json", "serve --script script.json", "call get_goal", "search a"]
    {
        yard.run(&command.split(' ').collect::<Vec<_>>()).refused(2, &["`Bash`"]);
    }
}

#[test]
fn a_rule_may_name_what_a_feature_a_server_or_a_client_can_bring() {
    let names = [
        "*",
        "exec",
        "tool_search",
        "web.run",
        "clock.*",
        "collaboration.spawn_agent",
        "mcp__shop.any",
        "c.sleep",
    ];
    let rules = names.map(|name| format!("[tools.'{name}']\nrequire_approval = true\n")).concat();
    let moves =
        "[tools.'clock.sleep']\nnamespace = 'c'\n[tools.get_goal]\nnamespace = 'g'\nenabled = false\n";
    Yard::with_config(format!("{SERVER}{rules}{moves}")).run(&["tools"]).ok();
    let yard = Yard::with_config("tools.refund.require_approval = true");
    yard.script(json!([]));
    yard.run(&["serve", "--script", "script.json"]).ok();
}

#[test]
fn a_guard_that_narrowly_misses_a_servers_tool_is_refused() {
    let server = ScriptedMcp::http(json!({"tools": ["drop", "find"]}));
    for guard in [
        "disabled_tools = ['dorp']",
        "tools.Drop.approval_mode = 'prompt'",
        "[tools.'mcp__shop.dorp']\nrequire_approval = true",
        "[[hooks.PreToolUse]]\nmatcher = 'mcp__shop__dorp'\nhooks = [{type = 'command', command = 'exit 2'}]",
    ] {
        let yard = Yard::with_config(format!("[mcp_servers.shop]\nurl = '{}'\n{guard}", server.url()));
        yard.run(&["call", "mcp__shop.drop", "{}"]).refused(2, &["drop`"]);
    }
    assert!(server.calls().is_empty());
}
