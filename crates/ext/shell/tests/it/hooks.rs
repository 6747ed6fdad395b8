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
            _ => BeforeCall::Allow,
        })
    }

    async fn after(&self, call: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        self.0.lock().unwrap().push(format!("after {} {}", call.input(), output.hook_view()));
        Ok(AfterCall::Keep)
    }
}

#[tokio::test(start_paused = true)]
async fn hooks_see_the_command_and_typing_runs_no_pre_hook() {
    let spy = Spy::default();
    let probe = Probe::new(agent(&Fake::new("box")).hook(spy.clone()));
    let started = probe.call("exec_command", json!({"cmd": "read", "tty": true})).await;
    probe.call("write_stdin", json!({"session_id": field(&started, "session_id"), "chars": "hi"})).await;
    assert_eq!(
        *spy.0.lock().unwrap(),
        [
            r#"before Bash {"command":"read"}"#,
            r#"after {"command":"read"} """#,
            r#"after {"command":"read"} "hi""#
        ]
    );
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
