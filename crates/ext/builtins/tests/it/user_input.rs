use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use toolyard_builtins::{Builtins, DEFAULT_MODE_REQUEST_USER_INPUT};
use toolyard_testkit::serde_json::Value;
use toolyard_testkit::{
    Agent, AgentBuilder, Answers, CollaborationMode, EventKind, Limits, Probe, Question, Reply, Role,
    ScriptedModel, ToolError, ToolExposure, ToolInvocation, UserInput, async_trait, json,
};

const TOOL: &str = "request_user_input";
const ANSWERED: &str = r#"{"answers":{"db":{"answers":["SQLite"]}}}"#;
const HOUR: Duration = Duration::from_secs(3600);

/// Thinks for so long, and picks the first option of the first question.
struct Person(Duration);

#[async_trait]
impl UserInput for Person {
    async fn ask(&self, _: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        sleep(self.0).await;
        Ok(Answers::from_iter([(&questions[0].id, &questions[0].options[0].label)]))
    }
}

fn planning(model: &ScriptedModel, thought: Duration) -> AgentBuilder {
    let agent = Agent::builder(model.clone()).extension(Builtins::new());
    agent.capability::<dyn UserInput>(Arc::new(Person(thought))).collaboration_mode(CollaborationMode::Plan)
}

fn question(id: &str) -> Value {
    let options = json!([{"label": "SQLite", "description": "One file."}]);
    json!({"id": id, "header": "Storage", "question": "Which database?", "options": options})
}

fn questions() -> Value {
    json!({"questions": [question("db"), question("skipped")]})
}

#[tokio::test(start_paused = true)]
async fn the_wait_outlasts_a_time_out_and_holds_back_the_token_count() {
    let model =
        ScriptedModel::new([Reply::call(TOOL, questions()).id("ask").usage(100, 10), Reply::text("Done.")]);
    let mut limits = Limits::default();
    limits.call_timeout = Some(Duration::from_secs(1));
    let agent = planning(&model, HOUR).limits(limits).build().unwrap();
    let ((send, counts), start) = (mpsc::channel(), Instant::now());
    let thread = agent.thread_options().on_event(move |event| {
        if let EventKind::TokenCount(_) = event.kind {
            send.send(start.elapsed()).unwrap();
        }
    });
    thread.start().run("Go").await.unwrap();
    assert_eq!(model.request(1).output("ask"), ANSWERED);
    assert_eq!(counts.try_recv(), Ok(HOUR));
}

#[tokio::test(start_paused = true)]
async fn a_limited_wait_ends_unanswered_and_its_limit_is_kept_in_range() {
    for (ms, thought, waited) in [(90_000.0, 80, 80), (90_000.0, 999, 90), (-1.0, 999, 60), (1e300, 999, 240)]
    {
        let probe = Probe::new(planning(&ScriptedModel::default(), Duration::from_secs(thought)));
        let start = Instant::now();
        let text =
            probe.call(TOOL, json!({"questions": [question("db")], "autoResolutionMs": ms})).await.text();
        assert_eq!(start.elapsed().as_secs(), waited);
        let unanswered = r#"{"answers":{},"note":"The user did not answer in time."#;
        assert!(text.starts_with(if thought == waited { ANSWERED } else { unanswered }), "{text}");
    }
}

#[tokio::test]
async fn the_plan_says_why_it_is_hidden() {
    let agent = || planning(&ScriptedModel::default(), Duration::ZERO);
    for (agent, reason) in [
        (agent().collaboration_mode(CollaborationMode::Default), "`collaboration_mode` is not `plan`"),
        (agent().role(Role::new("worker").with_depth(1)), "only the root thread"),
    ] {
        let plan = Probe::new(agent).plan().await;
        assert!(plan.why(TOOL).contains(reason), "{plan}");
    }
}

#[tokio::test]
async fn it_is_offered_only_where_it_works() {
    let agent = || planning(&ScriptedModel::default(), Duration::ZERO);
    let acting = || agent().collaboration_mode(CollaborationMode::Default);
    for (agent, exposure, text) in [
        (agent(), ToolExposure::DirectModelOnly, ANSWERED),
        (acting().feature(DEFAULT_MODE_REQUEST_USER_INPUT, true), ToolExposure::DirectModelOnly, ANSWERED),
        (acting(), ToolExposure::Hidden, "request_user_input is unavailable in Default mode"),
        (
            agent().role(Role::new("worker").with_depth(1)),
            ToolExposure::Hidden,
            "request_user_input can only be used by the root thread",
        ),
    ] {
        let probe = Probe::new(agent);
        assert_eq!(probe.plan().await.tool(TOOL).exposure(), exposure);
        assert_eq!(probe.call(TOOL, questions()).await.text(), text);
    }
    let alone = Probe::agent().extension(Builtins::new()).collaboration_mode(CollaborationMode::Plan);
    assert_eq!(Probe::new(alone).plan().await.registered(), ["update_plan"]);
}

#[tokio::test]
async fn bad_questions_are_refused_and_the_contract_is_kept() {
    let probe = Probe::new(planning(&ScriptedModel::default(), Duration::ZERO));
    let mut open = question("db");
    open["options"] = json!([]);
    for (questions, need) in [
        (json!([]), "at least one question"),
        (json!([open]), "non-empty options for every question"),
        (json!([question("db"), question("db")]), "a different id for every question, but `db` is repeated"),
    ] {
        let report = probe.call(TOOL, json!({"questions": questions})).await;
        assert_eq!(report.text(), format!("request_user_input requires {need}"));
    }
    probe.check_contract(TOOL, [questions()]).await.unwrap();
}
