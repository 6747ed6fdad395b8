//! `PermissionRequest`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use toolyard_agent::{Agent, AgentBuilder};
use toolyard_extension_api::{
    Action, ActionPolicy, ApprovalRequest, Approver, Decision, ToolInvocation, Verdict, async_trait,
};
use toolyard_testkit::{Reply, ScriptedModel};

use crate::*;

/// Asks about "ask", and denies "never".
struct Policy;

impl ActionPolicy for Policy {
    fn judge(&self, call: &ToolInvocation, _: Action<'_>) -> Verdict {
        match call.payload().text() {
            text if text.contains("never") => Verdict::Deny("It is forbidden.".into()),
            text if text.contains("ask") => Verdict::ask("it is risky"),
            _ => Verdict::Allow,
        }
    }
}

#[derive(Default)]
struct Person(AtomicUsize);

#[async_trait]
impl Approver for Person {
    async fn approve(&self, _: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
        self.0.fetch_add(1, Ordering::SeqCst);
        Decision::Deny("the person said no".into())
    }
}

fn decides(decision: Value) -> String {
    prints(json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}))
}

fn allow() -> String {
    decides(json!({"behavior": "allow"}))
}

fn guarded(agent: AgentBuilder, commands: &[&str]) -> AgentBuilder {
    agent.tool(echo()).action_policy(Policy).extension(hooks("PermissionRequest", commands))
}

#[tokio::test]
async fn a_hook_answers_for_the_person_and_only_a_clean_yes_allows() {
    let deny = decides(json!({"behavior": "deny", "message": "not today", "interrupt": true}));
    let same = decides(json!({"behavior": "allow", "updatedInput": {"text": "ask"}}));
    let other = decides(json!({"behavior": "allow", "updatedInput": {"text": "safe"}}));
    let (allow, misspelt) = (allow(), decides(json!({"behavior": "Allow"})));
    let crashing = format!("{allow}; exit 1");
    let refused = |why| format!("Tool call not run: it was not approved: {why}");
    for (commands, expected, asked) in [
        (vec![&*allow], "ask".to_owned(), 0),
        (vec!["true", &same], "ask".to_owned(), 0),
        (vec![&allow, &deny], refused("not today"), 0),
        (vec!["echo no >&2; exit 2", &allow], refused("no"), 0),
        (vec!["true"], refused("the person said no"), 1),
        (vec![&other], refused("the person said no"), 1),
        (vec![&misspelt], refused("the person said no"), 1),
        (vec![&crashing], refused("the person said no"), 1),
        (vec!["exit 1", &allow], refused("the person said no"), 1),
    ] {
        // A model's call has a slot in the log, and a host's has none.
        let person = Arc::new(Person::default());
        let model = ScriptedModel::new([Reply::call("echo", json!({"text": "ask"})), Reply::text("Done.")]);
        let agent =
            guarded(Agent::builder(model.clone()), &commands).capability::<dyn Approver>(person.clone());
        let probe = Probe::new(agent);
        probe.thread().run("Go").await.unwrap();
        let read = probe.thread().history().get(2).unwrap().output_text();
        assert_eq!([read, say(&probe, "ask").await], [&*expected; 2], "{commands:?}");
        assert_eq!(person.0.load(Ordering::SeqCst), 2 * asked, "{commands:?}");
    }
}

#[tokio::test]
async fn it_hears_only_of_what_a_person_would_be_asked() {
    let probe = Probe::new(
        guarded(Probe::agent(), &[&allow()]).capability::<dyn Approver>(Arc::new(Person::default())),
    );
    assert_eq!(say(&probe, "hi").await, "hi");
    assert!(say(&probe, "ask, never").await.contains("It is forbidden."));
    assert_eq!(outcomes(&probe), []);

    let alone = Probe::new(guarded(Probe::agent(), &[&allow()]));
    assert!(say(&alone, "ask").await.contains("nobody to ask"));
    assert_eq!(outcomes(&alone), []);
}

#[tokio::test]
async fn a_turn_that_would_wait_goes_on_with_its_answer_and_a_question_passes_it_once() {
    let replies = || [Reply::call("echo", json!({"text": "ask"})), Reply::text("Done.")];
    let rig = |command: &str| {
        Probe::new(guarded(Agent::builder(ScriptedModel::new(replies())), &[command]).wait_for_answers())
    };
    assert_eq!(rig(&allow()).thread().run("Go").await.unwrap().text, "Done.");

    let probe = rig(r#"grep -q '"tool_name":"echo".*"reason":"it is risky"'"#);
    probe.thread().run("Go").await.unwrap_err();
    probe.thread().answer("call_1", Decision::Allow).await.unwrap();
    assert_eq!(probe.thread().go_on().finish().await.unwrap().text, "Done.");
    assert_eq!(outcomes(&probe), [HookOutcome::Passed]);
}
