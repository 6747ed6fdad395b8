//! The events of a thread, judged by what the model receives and by what the log holds.

use std::path::PathBuf;

use toolyard_agent::{Agent, AgentBuilder, FileStore, TurnError};
use toolyard_extension_api::{AgentSpawner, ChildOptions, NoArguments};
use toolyard_testkit::{Pause, Reply, ScriptedModel};

use crate::*;

const KEY: &str = "sk-0123456789abcdefghij";

/// A folder for threads, and a file to which hooks append their input.
struct Rig(tempfile::TempDir);

impl Rig {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn agent(&self, model: &ScriptedModel, hooks: CommandHooks) -> AgentBuilder {
        let store = FileStore::new(self.path("threads"));
        Agent::builder(model.clone()).tool(echo()).extension(hooks).thread_store(store).secrets([KEY])
    }

    /// Hooks on these events that record their input, and then run the command with it in `$input`.
    fn hooks(&self, commands: &[(&str, &str)]) -> CommandHooks {
        commands.iter().fold(CommandHooks::new(), |hooks, (event, command)| {
            let log = self.path("inputs");
            let command = format!(r#"input=$(cat); printf '%s\n' "$input" >> {}; {command}"#, log.display());
            let hook = json!({"type": "command", "command": command, "statusMessage": "mine"});
            hooks.events(&json!({*event: [{"hooks": [hook]}]}), "the test").unwrap()
        })
    }

    /// These fields of each input so far.
    fn heard(&self, keys: &[&str]) -> Value {
        let log = std::fs::read_to_string(self.path("inputs")).unwrap_or_default();
        let inputs = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        inputs.map(|input| keys.iter().map(|key| input[key].clone()).collect::<Value>()).collect()
    }

    fn log(&self) -> String {
        let files = std::fs::read_dir(self.path("threads")).into_iter().flatten();
        files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect()
    }
}

fn answers(texts: &[&str]) -> ScriptedModel {
    ScriptedModel::new(texts.iter().map(|text| Reply::text(*text)))
}

fn warnings(probe: &Probe) -> Vec<String> {
    let warning = |kind| if let EventKind::Diagnostic(it) = kind { Some(it.message) } else { None };
    probe.events().into_iter().filter_map(|event| warning(event.kind)).collect()
}

#[tokio::test]
async fn a_start_s_context_is_said_once_across_resumes_and_again_when_it_changes() {
    let (rig, model) = (Rig::new(), answers(&["1", "2", "3", "4", "5"]));
    let branch = format!("cat {}", rig.path("branch").display());
    let agent =
        rig.agent(&model, rig.hooks(&[("SessionStart", &branch), ("SessionEnd", "true")])).build().unwrap();
    std::fs::write(rig.path("branch"), "On main").unwrap();
    let thread = agent.thread();
    let id = thread.id().to_owned();
    thread.run("a").await.unwrap();
    thread.run("b").await.unwrap();
    thread.close().await.unwrap();
    for (branch, prompt) in [("On main", "c"), ("On dev", "d"), ("On main", "e")] {
        std::fs::write(rig.path("branch"), branch).unwrap();
        let thread = agent.resume(&id).await.unwrap();
        thread.run(prompt).await.unwrap();
        thread.close().await.unwrap();
    }
    let last = model.request(4).outline();
    let said: Vec<_> = last.iter().filter(|line| !line.starts_with("assistant")).collect();
    let (main, dev) = ("developer: On main", "developer: On dev");
    assert_eq!(said, [main, "user: a", "user: b", "user: c", dev, "user: d", main, "user: e"]);
    assert!((0..4).all(|earlier| last.starts_with(&model.request(earlier).outline())));
    let (resume, end) = (json!([id, "resume", null]), json!([id, null, "other"]));
    let expected = json!([[id, "startup", null], end, resume, end, resume, end, resume, end]);
    assert_eq!(rig.heard(&["session_id", "source", "reason"]), expected);
}

#[tokio::test]
async fn a_thread_that_only_plans_or_calls_has_no_session() {
    let rig = Rig::new();
    let probe =
        Probe::new(rig.agent(&answers(&[]), rig.hooks(&[("SessionStart", "true"), ("SessionEnd", "true")])));
    probe.plan().await;
    assert_eq!(say(&probe, "hi").await, "hi");
    probe.thread().clone().close().await.unwrap();
    assert_eq!(rig.heard(&[]), json!([]));
}

#[tokio::test]
async fn a_blocked_prompt_reaches_neither_model_nor_log_and_a_broken_guard_blocks() {
    for (refusal, why) in [
        ("echo 'no passwords' >&2; exit 2".to_owned(), "refused it: no passwords"),
        (prints(json!({"decision": "block", "reason": "no passwords"})), "refused it: no passwords"),
        (prints(json!({"continue": false, "stopReason": "no passwords"})), "refused it: no passwords"),
        (
            format!("echo checking; {}", prints(json!({"decision": "block"}))),
            "failed: its answer is not one JSON",
        ),
        ("exit 1".into(), "failed: it exited with code 1"),
    ] {
        let (rig, model) = (Rig::new(), answers(&["Hello."]));
        let guard =
            format!(r#"case $input in *hunter2*) {refusal};; *) echo 'Use {{"continue": 1}}';; esac"#);
        let hooks = rig.hooks(&[("SessionStart", "echo Welcome"), ("UserPromptSubmit", &guard)]);
        let thread = rig.agent(&model, hooks).build().unwrap().thread();
        let error = thread.run("It is hunter2").await.unwrap_err();
        assert!(matches!(&error, TurnError::Blocked(text) if text.contains(why)), "{error}");
        assert_eq!((thread.history().len(), rig.log()), (0, String::new()));

        thread.run("Hi").await.unwrap();
        assert_eq!(
            model.request(0).outline(),
            ["developer: Welcome", "user: Hi", r#"developer: Use {"continue": 1}"#]
        );
        assert!(rig.log().contains("Hello.") && !rig.log().contains("hunter2"));
    }
}

#[tokio::test]
async fn steered_input_passes_the_hook_too_and_keys_reach_none() {
    let (rig, pause) = (Rig::new(), Pause::new());
    let model = ScriptedModel::new([
        Reply::pause(&pause).and(Reply::text("One.")),
        Reply::text(format!("Two {KEY}")),
    ]);
    let guard = "case $input in *hunter2*) echo no >&2; exit 2;; *tabs*) echo 'Tabs are 4 wide';; esac";
    let probe = Probe::new(rig.agent(&model, rig.hooks(&[("UserPromptSubmit", guard), ("Stop", "true")])));
    let turn = probe.thread().start(format!("Use {KEY}"));
    pause.reached().await;
    probe.thread().steer("It is hunter2").unwrap();
    probe.thread().steer_once("id", "Use tabs").unwrap();
    probe.thread().steer_once("id", "Use tabs").unwrap();
    pause.release();
    turn.finish().await.unwrap();
    assert_eq!(
        model.request(1).outline()[1..],
        ["assistant: One.", "developer: Tabs are 4 wide", "user: Use tabs"]
    );
    assert_eq!(warnings(&probe), ["the input was not sent to the model: the hook `mine` refused it: no"]);
    assert!(rig.log().contains("Use tabs") && !rig.log().contains("hunter2"));
    let heard = rig.heard(&["prompt", "last_assistant_message"]);
    assert!(heard.as_array().unwrap().len() == 4 && !heard.to_string().contains(KEY), "{heard}");
}

#[tokio::test]
async fn a_blocked_stop_goes_on_with_the_reason() {
    for objection in [
        "echo 'Run the tests' >&2; exit 2".to_owned(),
        prints(json!({"decision": "block", "reason": "Run the tests"})),
        prints(
            json!({"hookSpecificOutput": {"hookEventName": "Stop", "additionalContext": "Run the tests"}}),
        ),
    ] {
        let (rig, model) = (Rig::new(), answers(&["Done.", "Tested.", "Again.", "Tested again."]));
        let hook = format!(r#"case $input in *'"stop_hook_active":false'*) {objection};; esac"#);
        let thread = rig.agent(&model, rig.hooks(&[("Stop", &hook)])).build().unwrap().thread();
        assert_eq!(thread.run("Go").await.unwrap().text, "Tested.");
        assert!(model.request(1).outline()[2].ends_with("Run the tests\n</stop_hook>"));
        assert_eq!(thread.run("More").await.unwrap().text, "Tested again.");
        let expected =
            json!([[false, "Done."], [true, "Tested."], [false, "Again."], [true, "Tested again."]]);
        assert_eq!(rig.heard(&["stop_hook_active", "last_assistant_message"]), expected);
    }
}

#[tokio::test]
async fn going_on_is_bounded_also_across_a_restart() {
    let (rig, pause) = (Rig::new(), Pause::new());
    let stuck = Reply::pause(&pause).and(Reply::hang());
    let model = ScriptedModel::new([Reply::text("a"), Reply::text("b"), stuck, Reply::text("c").repeated()]);
    let agent = rig.agent(&model, rig.hooks(&[("Stop", "exit 2")])).build().unwrap();
    let thread = agent.thread();
    let _turn = thread.start("Go");
    pause.reached().await;
    // The log as a crash would leave it now.
    let after = Rig::new();
    std::fs::create_dir(after.path("threads")).unwrap();
    let name = format!("threads/{}.jsonl", thread.id());
    std::fs::copy(rig.path(&name), after.path(&name)).unwrap();

    let agent = after.agent(&model, after.hooks(&[("Stop", "exit 2")])).build().unwrap();
    let mut turn = agent.resume(thread.id()).await.unwrap().go_on();
    let mut warned = false;
    while let Some(event) = turn.next_event().await {
        warned |= matches!(event.kind, EventKind::Diagnostic(it) if it.message.contains("back 8 times"));
    }
    assert!(turn.finish().await.is_ok() && warned);
    assert_eq!(model.request(3).outline(), model.request(2).outline());
    assert_eq!(after.heard(&["stop_hook_active"]), json!(vec![[true]; 7]));

    let limited = rig.agent(&model, rig.hooks(&[("Stop", "exit 2")])).max_steps(2).build().unwrap();
    assert!(matches!(limited.thread().run("Go").await, Err(TurnError::StepLimit { limit: 2, .. })));
}

#[tokio::test]
async fn hooks_that_guard_nothing_only_warn_and_a_stop_can_be_forced() {
    let (rig, model) = (Rig::new(), answers(&["One.", "A summary.", "Two."]));
    let events = ["SessionStart", "Stop", "PreCompact", "PostCompact", "SessionEnd"];
    let probe = Probe::new(rig.agent(&model, rig.hooks(&events.map(|event| (event, "exit 1")))));
    probe.thread().run("Go").await.unwrap();
    assert!(probe.thread().compact().await.unwrap().is_some());
    probe.thread().clone().close().await.unwrap();
    assert_eq!((warnings(&probe).len(), outcomes(&probe)), (5, vec![HookOutcome::Failed; 5]));

    let end = prints(json!({"continue": false, "decision": "block"}));
    let agent = rig.agent(&model, rig.hooks(&[("Stop", "exit 2"), ("Stop", &end)])).build().unwrap();
    assert_eq!(agent.thread().run("Go").await.unwrap().text, "Two.");
}

#[tokio::test]
async fn compaction_can_be_refused_and_is_followed_by_a_start() {
    let (rig, model) = (Rig::new(), answers(&["One.", "We said one.\n\nThat is all.", "Two."]));
    let once =
        format!("test -e {0} || {{ touch {0}; echo 'not yet' >&2; exit 2; }}", rig.path("seen").display());
    let hook = json!({"type": "command", "command": "echo Reread the plan"});
    let hooks = rig.hooks(&[("PreCompact", &once), ("PostCompact", "true")]);
    let hooks = hooks.events(&json!({"SessionStart": [{"matcher": "compact", "hooks": [hook]}]}), "the test");
    let thread = rig.agent(&model, hooks.unwrap()).build().unwrap().thread();
    thread.run("Go").await.unwrap();
    assert!(thread.compact().await.unwrap_err().to_string().ends_with("refused it: not yet"));
    assert_eq!(thread.history().len(), 2);
    thread.compact().await.unwrap();
    thread.run("More").await.unwrap();
    assert!(
        model.request(2).outline().ends_with(&["developer: Reread the plan".into(), "user: More".into()])
    );
    let expected = json!([["manual", null], ["manual", null], ["manual", "We said one.\n\nThat is all."]]);
    assert_eq!(rig.heard(&["trigger", "compact_summary"]), expected);
}

#[tokio::test]
async fn a_child_has_events_of_its_own_under_its_parent_s_session() {
    let delegate = tool_fn("delegate", "Ask a child.", |_: NoArguments, call| async move {
        let spawner = call.capability::<dyn AgentSpawner>().unwrap();
        let child = spawner.spawn(call.step(), ChildOptions::new("scout")).await?;
        child.run("Look".into(), call.cancellation().clone()).await
    });
    let texts = ["Seen.", "Seen twice.", "Done."].map(Reply::text);
    let (rig, model) =
        (Rig::new(), ScriptedModel::new([Reply::call("delegate", json!({}))].into_iter().chain(texts)));
    let again = "case $input in *twice*) ;; *) echo Look again >&2; exit 2;; esac";
    let others = ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"].map(|event| (event, "true"));
    let hooks =
        rig.hooks(&[&[("SubagentStart", "echo Be brief"), ("SubagentStop", again)], &others[..]].concat());
    let unmet =
        json!({"SubagentStop": [{"matcher": "worker", "hooks": [{"type": "command", "command": "exit 2"}]}]});
    let agent = rig.agent(&model, hooks.events(&unmet, "the test").unwrap()).tool(delegate).build().unwrap();
    let thread = agent.thread();
    let id = thread.id().to_owned();
    thread.run("Go").await.unwrap();
    assert_eq!(model.request(1).outline(), ["developer: Be brief", "user: Look"]);
    assert_eq!(thread.history().get(2).unwrap().output_text(), "Seen twice.");
    thread.close().await.unwrap();
    let (root, child) = (|event| json!([event, id, null]), |event| json!([event, id, "scout"]));
    let expected = json!([
        root("SessionStart"),
        root("UserPromptSubmit"),
        child("SubagentStart"),
        child("SubagentStop"),
        child("SubagentStop"),
        root("Stop"),
        root("SessionEnd"),
    ]);
    assert_eq!(rig.heard(&["hook_event_name", "session_id", "agent_type"]), expected);
}

#[tokio::test]
async fn a_cancel_ends_a_hook_that_hangs() {
    for event in ["SessionStart", "UserPromptSubmit", "Stop"] {
        let rig = Rig::new();
        let pipe = rig.path("pipe");
        assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let hook = format!("echo > {}; sleep 600", pipe.display());
        let probe = Probe::new(rig.agent(&answers(&["Done."]), rig.hooks(&[(event, &hook)])));
        let turn = probe.thread().start("Go");
        tokio::task::spawn_blocking(|| std::fs::read(pipe)).await.unwrap().unwrap();
        turn.cancel();
        assert_eq!(
            (turn.finish().await, outcomes(&probe)),
            (Err(TurnError::Cancelled), vec![HookOutcome::Failed])
        );
        assert_eq!(probe.thread().history().is_empty(), event == "UserPromptSubmit");
    }
}

#[tokio::test]
async fn the_end_waits_only_so_long() {
    let probe =
        Probe::new(Agent::builder(answers(&["Done."])).extension(hooks("SessionEnd", &["sleep 600"; 2])));
    probe.thread().run("Go").await.unwrap();
    tokio::time::pause();
    let start = tokio::time::Instant::now();
    probe.thread().clone().close().await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 5);
    assert_eq!(warnings(&probe), ["the hook `sleep` timed out after 5s"; 2]);
}

#[test]
fn a_matcher_is_checked_against_its_event_s_words() {
    let read = |event: &str, matcher: &str| {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": "true"}]});
        let hooks = CommandHooks::new().events(&json!({event: [group]}), "the test");
        hooks.map(|hooks| (hooks.warnings().concat(), hooks.names_tools())).map_err(|error| error.to_string())
    };
    for (event, matcher) in
        [("SessionStart", "startup|resume|fork"), ("PreCompact", "^auto$"), ("SubagentStop", "Plan")]
    {
        assert_eq!(read(event, matcher), Ok((String::new(), false)));
    }
    assert!(read("SessionStart", "resume|Startup").unwrap_err().ends_with("write `startup`"));
    assert!(read("PermissionRequest", "bash").unwrap_err().ends_with("write `Bash`"));
    assert!(read("SessionEnd", "logout").unwrap().0.contains("matches none of `other`"));
    assert!(read("UserPromptSubmit", "deploy").unwrap().0.contains("always run"));
}
