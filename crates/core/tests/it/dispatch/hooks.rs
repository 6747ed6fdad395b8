//! Hooks and observers around a call.

use std::time::Duration;

use serde_json::Value;
use toolyard_core::Planner;
use toolyard_extension_api::*;

use super::rig::*;

/// The model's text, and the points that the call passed, with its outcome last.
async fn pass_through(guard: Guard, input: Value) -> (String, String) {
    let mut rig = Rig::new(tools().hook(guard));
    let answer = rig.answer(call("a", "serial", input)).await;
    let lines = rig.log.lines();
    let points = lines.iter().filter(|line| !line.starts_with("saw") && !line.starts_with("view"));
    (answer, points.map(|line| line.replacen(" a", "", 1)).collect::<Vec<_>>().join(" "))
}

#[tokio::test(start_paused = true)]
async fn a_call_passes_the_hook_points_in_order_and_a_broken_guard_fails_closed() {
    let (whole, blocked) = ("start pre run post finish completed", "start pre finish blocked");
    let failed = "start pre run failed finish failed";
    let withheld = |fault| format!("The call ran, but its result is withheld: the hook `Guard` {fault}");
    for (input, answer, points) in [
        (json!({}), "done a", whole),
        (json!({"pre": "block"}), "Blocked: not today.", blocked),
        (json!({"pre": "mute"}), "Tool call blocked: the hook `Guard` refused it", blocked),
        (json!({"pre": "panic"}), "Tool call blocked: the hook `Guard` panicked", blocked),
        (json!({"pre": "hang"}), "Tool call blocked: the hook `Guard` timed out after 60s", blocked),
        (json!({"pre": "error"}), "Tool call blocked: the hook `Guard` failed: nonsense", blocked),
        (json!({"pre": {"then": "refuse"}}), "No such order. Send another id.", failed),
        (json!({"post": "replace"}), "redacted", whole),
        (json!({"post": "block"}), "Withheld: it holds a secret.", whole),
        (json!({"post": "panic"}), &withheld("panicked"), whole),
        (json!({"post": "hang"}), &withheld("timed out after 60s"), whole),
        (json!({"then": "unsuccessful"}), "Tool call failed: no rows", failed),
        (json!({"then": "error", "failed": "replace"}), "It failed; the cause is redacted.", failed),
        (json!({"then": "error", "failed": "panic"}), "Tool call failed: disk full", failed),
        (json!({"then": "error", "failed": "hang"}), "Tool call failed: disk full", failed),
    ] {
        assert_eq!(pass_through(Guard::default(), input).await, (answer.into(), points.into()));
    }
}

#[tokio::test(start_paused = true)]
async fn an_advisory_hook_fails_open_and_its_decisions_count() {
    for point in ["pre", "post"] {
        for fault in ["panic", "hang", "error"] {
            assert_eq!(pass_through(Guard { advisory: true }, json!({point: fault})).await.0, "done a");
        }
    }
    assert_eq!(
        pass_through(Guard { advisory: true }, json!({"pre": "block"})).await.0,
        "Blocked: not today."
    );
}

#[tokio::test]
async fn hooks_see_every_form_of_call_and_every_failure() {
    let mut rig = Rig::new(tools().tool(Toy::actor("mail.send")).hook(Guard::default()));
    let query = json!({"query": "q", "limit": 2});
    let _ = rig.run([call("a", "mail.send", "{}"), custom("b", "shout", "hi"), search("c", query)]).await;
    assert_eq!(
        rig.log.after("saw"),
        ["mail__send {}", r#"shout {"input":"hi"}"#, r#"tool_search {"limit":2,"query":"q"}"#]
    );
    assert_eq!(rig.log.after("post"), ["a", "b", "c"]);
    let _ = rig.run([call("d", "nothing", "{}"), call("e", "serial", "}")]).await;
    assert_eq!(rig.log.after("failed"), ["d", "e"]);
}

#[tokio::test]
async fn a_later_hook_sees_a_rewrite_and_the_history_keeps_the_original() {
    let mut rig = Rig::new(tools().hook(Guard::default()).hook(Guard::default()));
    let input = json!({"pre": {"pre": "block"}});
    assert_eq!(rig.answer(call("a", "serial", &input)).await, "Blocked: not today.");
    assert_eq!(text(rig.history.get(0).unwrap()), input.to_string());
}

#[tokio::test]
async fn a_hooks_message_follows_all_outputs_once() {
    let mut rig = Rig::new(tools().hook(Guard::default()));
    let drained = rig.run([call("a", "serial", json!({"pre": "note"})), call("b", "serial", "{}")]).await;
    assert_eq!(texts(&drained), ["done a", "done b", "Mind the quota."]);
    assert_eq!(drained.entries[2].item, ResponseItem::developer("Mind the quota."));
    assert!(rig.run([]).await.entries.is_empty());
}

/// Overrides its control plane as a shell tool would. Its input names the method that is to panic.
struct Shell;

#[async_trait]
impl ToolExecutor for Shell {
    fn spec(&self) -> ToolSpec {
        freeform("shell").into()
    }

    async fn handle(&self, call: ToolInvocation) -> Handled {
        if call.payload().text() == "wait" {
            call.cancellation().cancelled().await;
        }
        Ok(ToolOutput::text(call.payload().text()))
    }

    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        let command = call.payload().text();
        assert_ne!(command, "hook_input");
        let mut view =
            HookInput::new("Bash", json!({"command": command, "pre": {"command": command.trim()}}));
        view.skip_pre_hooks = command == " poll";
        view
    }

    fn apply_hook_rewrite(&self, _: &ToolInvocation, input: Value) -> Result<ToolPayload, FunctionCallError> {
        assert_ne!(input["command"], "rewrite");
        Ok(ToolPayload::custom(input["command"].as_str().unwrap()))
    }

    fn on_cancel(&self) -> OnCancel {
        OnCancel::CleanUp
    }

    fn aborted_text(&self, elapsed: Duration, partial: Option<&ToolOutput>) -> String {
        format!("Wall time: {}s, after {}\naborted by user", elapsed.as_secs(), partial.unwrap().model_text())
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_can_override_how_hooks_and_a_cancel_treat_it() {
    let mut rig = Rig::new(Planner::builder().tool(Shell).hook(Guard::default()));
    for (input, expected) in [
        (" ls ", "ls"),
        (" poll", " poll"),
        ("hook_input", "Tool call blocked: while it showed its input to hooks, the tool panicked"),
        ("rewrite", "Tool call blocked: while it took a hook's rewrite, the tool panicked"),
    ] {
        assert_eq!(rig.answer(custom(input.trim(), "shell", input)).await, expected);
    }
    assert!(rig.log.after("saw")[0].starts_with(r#"Bash {"command":" ls ""#));
    assert_eq!([rig.log.after("pre"), rig.log.after("post")], [["ls", "rewrite"], ["ls", "poll"]]);

    let mut calls = rig.submit([custom("a", "shell", "wait"), custom("queued", "shell", "ls")]).await;
    pass(2000).await;
    rig.cancel.cancel();
    // The second has no partial output, so its override panics.
    let expected = ["Wall time: 2s, after wait\naborted by user", "aborted by user after 2.0s"];
    assert_eq!(texts(&drain(&mut calls).await), expected);
}

#[tokio::test(start_paused = true)]
async fn a_broken_observer_is_only_a_warning() {
    struct Broken;
    #[async_trait]
    impl Observer for Broken {
        async fn turn_started(&self, _step: &StepContext) -> Result<(), ToolError> {
            std::future::pending().await
        }

        fn call_started(&self, _call: &ToolInvocation) {
            panic!("early");
        }

        fn call_finished(&self, _call: &ToolInvocation, _outcome: CallOutcome) {
            panic!("late");
        }
    }
    let limits = limits(|limits| limits.observer_timeout = Duration::from_secs(3));
    let mut rig = Rig::new(tools().observer(Broken).limits(limits));
    assert_eq!(rig.answer(call("a", "serial", "{}")).await, "done a");
    assert_eq!(rig.log.lines(), ["start a", "run a", "finish a completed"]);
    let faults = ["timed out after 3s", "panicked: early", "panicked: late"];
    assert_eq!(rig.warnings(), faults.map(|fault| format!("the observer `Broken` {fault}")));
}

#[tokio::test]
async fn a_later_hook_sees_an_earlier_ones_replacement() {
    let mut rig = Rig::new(tools().hook(Guard::default()).hook(Guard::default()));
    rig.answer(call("a", "serial", json!({"post": "replace"}))).await;
    assert_eq!(rig.log.after("view"), [r#"{"typed":true}"#, r#""redacted""#]);
}
