use toolyard_extension_api::{Access, Concurrency, Permissions, ShellCommand, ShellType};
use toolyard_shell::{EXEC_PERMISSION_APPROVALS, SHELL_TOOL, UNIFIED_EXEC};
use toolyard_testkit::{Agent, ScriptedModel};

use crate::*;

const ALL: [&str; 3] = ["exec_command", "write_stdin", "shell_command"];

fn with_shell_type(shell_type: ShellType) -> AgentBuilder {
    let model = ScriptedModel::default().edit_info(|info| info.shell_type = shell_type);
    Agent::builder(model).extension(Environments::of(Fake::new("box"))).extension(Shell::new())
}

async fn parameters(probe: &Probe, tool: &str) -> String {
    let plan = probe.plan().await;
    let properties = plan.tool(tool).spec().functions()[0].parameters["properties"].as_object().unwrap();
    let mut names: Vec<_> = properties.keys().cloned().collect();
    names.sort();
    names.join(" ")
}

#[tokio::test]
async fn by_default_sessions_are_offered_and_the_plain_tool_is_hidden() {
    let (_, probe) = rig();
    let plan = probe.plan().await;
    assert_eq!(plan.visible(), ALL[..2]);
    assert_eq!(plan.registered(), ALL);
    assert_eq!(plan.tool("exec_command").concurrency(), Concurrency::Parallel);
    assert_eq!(plan.tool("write_stdin").concurrency(), Concurrency::Serial);
    assert_eq!(
        parameters(&probe, "exec_command").await,
        "cmd justification login max_output_tokens prefix_rule sandbox_permissions shell tty workdir yield_time_ms"
    );
    assert_eq!(parameters(&probe, "write_stdin").await, "chars max_output_tokens session_id yield_time_ms");
    assert_eq!(
        parameters(&probe, "shell_command").await,
        "command justification login prefix_rule sandbox_permissions timeout_ms workdir"
    );
}

#[tokio::test]
async fn each_closed_gate_says_why() {
    let fake = Fake::new("box");
    for (agent, left, why) in [
        (Probe::agent().extension(Shell::new()), 0, "the thread has no environment"),
        (Probe::agent().extension(Shell::new()).role(crate::guardian()), 0, "the thread has no environment"),
        (agent(&fake).feature(SHELL_TOOL, false), 0, "the feature `shell_tool` is off"),
        (with_shell_type(ShellType::Disabled), 0, "the model's `shell_type` is `disabled`"),
        (agent(&fake).feature(UNIFIED_EXEC, false), 1, "the feature `unified_exec` is off"),
        (with_shell_type(ShellType::ShellCommand), 1, "the model's `shell_type` is `shell_command`"),
    ] {
        let plan = Probe::new(agent).plan().await;
        assert_eq!(plan.visible(), ALL[3 - left..]);
        assert_eq!(plan.registered(), ALL[3 - left..]);
        assert_eq!([plan.why("exec_command"), plan.why("write_stdin")], [why; 2]);
        assert!(left == 0 || plan.tool("shell_command").concurrency() == Concurrency::Parallel);
    }
}

#[tokio::test]
async fn a_guardian_gets_the_session_tools_whichever_its_model_prefers() {
    for shell_type in [ShellType::UnifiedExec, ShellType::ShellCommand] {
        let plan = Probe::new(with_shell_type(shell_type).role(crate::guardian())).plan().await;
        assert_eq!(plan.registered(), ALL[..2]);
    }
}

#[tokio::test]
async fn several_environments_are_picked_by_id_once_they_have_started() {
    let (first, second) = (Fake::new("first"), Fake::new("second"));
    let set = Environments::of(first.clone());
    let probe = Probe::new(Probe::agent().extension(set.clone()).extension(Shell::new()));
    first.info.lock().unwrap().starting = true;
    assert_eq!(probe.plan().await.why("exec_command"), "every environment is still starting");

    set.insert(second.clone());
    assert!(parameters(&probe, "shell_command").await.contains("environment_id"));
    assert!(exec(&probe, "say a").await.text().contains("`first` is still starting"));
    assert_eq!(
        body(&probe.call("exec_command", json!({"cmd": "say b", "environment_id": "second"})).await),
        "b"
    );
    assert!(probe.call("exec_command", json!({"cmd": "", "environment_id": "third"})).await.entry.failed);
    first.info.lock().unwrap().starting = false;
    assert_eq!(body(&exec(&probe, "say c").await), "c");
    assert_eq!([&first.commands()[0].script, &second.commands()[0].script], ["say c", "say b"]);

    first.info.lock().unwrap().fixed_shell = true;
    assert!(parameters(&probe, "exec_command").await.contains("shell"));
    second.info.lock().unwrap().fixed_shell = true;
    assert!(!parameters(&probe, "exec_command").await.contains("shell"));
}

#[tokio::test(start_paused = true)]
async fn the_environment_gets_what_the_model_asked_for() {
    let (fake, probe) = rig();
    exec(&probe, "say a").await;
    let input = json!({"cmd": "say b", "workdir": "sub", "shell": "zsh", "login": false, "tty": true,
        "sandbox_permissions": "require_escalated", "justification": "why", "prefix_rule": ["say"]});
    probe.call("exec_command", input).await;
    let (mut plain, mut full) =
        (ShellCommand::new("say a", "/project"), ShellCommand::new("say b", "/project/sub"));
    plain.login = true;
    (full.shell, full.tty, full.access) = (Some("zsh".into()), true, Access::Escalated);
    (full.justification, full.prefix_rule) = (Some("why".into()), Some(vec!["say".into()]));
    assert_eq!(fake.commands(), [plain, full]);
}

#[tokio::test]
async fn additional_permissions_need_their_feature_and_their_level() {
    let (fake, probe) = rig();
    let more = json!({"network": {"enabled": true}, "file_system": {"write": ["out", "/data"]}});
    let level = "with_additional_permissions";
    let input = json!({"cmd": "", "sandbox_permissions": level, "additional_permissions": more});
    assert!(probe.call("exec_command", input.clone()).await.entry.failed);
    probe.thread().set_feature(EXEC_PERMISSION_APPROVALS, true);
    for half in
        [json!({"cmd": "", "sandbox_permissions": level}), json!({"cmd": "", "additional_permissions": more})]
    {
        assert!(probe.call("exec_command", half).await.text().starts_with("Tool call not run: "));
    }
    probe.call("exec_command", input).await;
    let mut wanted = Permissions::default();
    (wanted.network, wanted.write) = (true, vec!["/project/out".into(), "/data".into()]);
    assert_eq!(
        fake.commands().into_iter().map(|c| c.access).collect::<Vec<_>>(),
        [Access::Additional(wanted)]
    );
}

#[tokio::test(start_paused = true)]
async fn the_tools_keep_the_contract() {
    let (_, probe) = rig();
    let examples =
        [json!({"cmd": "say a", "yield_time_ms": 1000.0, "workdir": "sub"}), json!({"cmd": "hang"})];
    probe.check_contract("exec_command", examples).await.unwrap();
    let id = field(&exec(&probe, "hang").await, "session_id").clone();
    probe.check_contract("write_stdin", [json!({"session_id": id, "chars": ""})]).await.unwrap();
    probe
        .check_contract("shell_command", [json!({"command": "say EPERM;exit 1", "timeout_ms": 1e300})])
        .await
        .unwrap();
}
