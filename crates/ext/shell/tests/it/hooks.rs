use std::sync::{Arc, Mutex};

use toolyard_extension_api::{AfterCall, BeforeCall, HookCall, ToolError, ToolHook, ToolOutput, async_trait};

use crate::*;

#[derive(Clone, Default)]
struct Spy(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl ToolHook for Spy {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        self.0.lock().unwrap().push(format!("before {} {}", call.names().collect::<String>(), call.input()));
        Ok(match call.input()["command"].as_str() {
            Some("old") => BeforeCall::Rewrite(json!({"command": "say new"})),
            Some("spoil") => BeforeCall::Rewrite(json!({"cmd": "say new"})),
            Some("tame") => BeforeCall::Rewrite(
                json!({"command": "say it", "workdir": "safe", "sandbox_permissions": null}),
            ),
            _ => BeforeCall::Allow,
        })
    }

    async fn after(&self, call: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        self.0.lock().unwrap().push(format!("after {} {}", call.input(), output.hook_view()));
        Ok(AfterCall::Keep)
    }
}

#[tokio::test(start_paused = true)]
async fn pre_hooks_see_and_rewrite_typed_text_and_post_hooks_see_the_sessions_script() {
    let spy = Spy::default();
    let probe = Probe::new(agent(&Fake::new("box")).hook(spy.clone()));
    let started = probe.call("exec_command", json!({"cmd": "read", "tty": true})).await;
    for chars in ["", "old"] {
        probe.call("write_stdin", json!({"session_id": field(&started, "session_id"), "chars": chars})).await;
    }
    assert_eq!(
        *spy.0.lock().unwrap(),
        [
            r#"before Bash {"command":"read"}"#,
            r#"after {"command":"read"} """#,
            r#"after {"command":"read"} """#,
            r#"before Bash {"command":"old","typed_into":"read"}"#,
            r#"after {"command":"read"} "say new""#
        ]
    );
}

#[tokio::test]
async fn hooks_see_and_change_where_and_how_freely_a_command_runs() {
    let (fake, spy) = (Fake::new("box"), Spy::default());
    let probe = Probe::new(agent(&fake).hook(spy.clone()));
    let rest = json!({"sandbox_permissions": "require_escalated", "shell": "zsh", "workdir": "sub"});
    let with = |key: &str| {
        let mut arguments = rest.clone();
        arguments[key] = "tame".into();
        arguments
    };
    probe.call("exec_command", with("cmd")).await;
    let seen = spy.0.lock().unwrap()[0].replace("before Bash ", "");
    assert_eq!(seen.parse::<toolyard_extension_api::serde_json::Value>().unwrap(), with("command"));
    let ran = fake.commands().remove(0);
    assert_eq!(ran.access, toolyard_extension_api::Access::Default);
    assert_eq!((ran.workdir.to_str(), ran.shell.as_deref()), (Some("/project/safe"), Some("zsh")));
}

#[tokio::test]
async fn a_rewrite_replaces_only_the_script() {
    let fake = Fake::new("box");
    let probe = Probe::new(agent(&fake).hook(Spy::default()));
    for (tool, key) in [("exec_command", "cmd"), ("shell_command", "command")] {
        assert_eq!(body(&probe.call(tool, json!({key: "old", "workdir": "sub"})).await), "new");
        assert!(probe.call(tool, json!({key: "spoil"})).await.text().starts_with("Tool call blocked: "));
    }
    let folders: Vec<_> = fake.commands().into_iter().map(|command| command.workdir).collect();
    assert_eq!(folders, [std::path::Path::new("/project/sub"); 2]);
}
