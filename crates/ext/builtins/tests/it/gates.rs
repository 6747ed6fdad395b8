use toolyard_agent::{Agent, AgentBuilder};
use toolyard_builtins::{Builtins, CURRENT_TIME_REMINDER, TOKEN_BUDGET, UPDATE_PLAN};
use toolyard_extension_api::ToolExposure;
use toolyard_testkit::{Probe, Reply, ScriptedModel, TestClock, json};

use crate::with_every_gate_open;

async fn offered(builtins: Builtins, set: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Vec<String> {
    let model = ScriptedModel::new([Reply::text("Hello.")]);
    set(Agent::builder(model.clone()).extension(builtins)).build().unwrap().thread().run("Hi").await.unwrap();
    model.request(0).tool_names()
}

#[tokio::test]
async fn each_gate_opens_its_own_tools() {
    assert_eq!(offered(Builtins::new(), |agent| agent).await, ["update_plan"]);
    assert_eq!(offered(Builtins::new().sleep_tool(true), |agent| agent).await, ["update_plan"]);
    assert_eq!(
        offered(Builtins::new(), |agent| agent.feature(TOKEN_BUDGET, true)).await,
        ["update_plan", "new_context", "get_context_remaining"]
    );
    assert_eq!(
        offered(Builtins::new().sleep_tool(true), |agent| agent.feature(CURRENT_TIME_REMINDER, true)).await,
        ["update_plan", "clock.curr_time", "clock.sleep"]
    );
}

#[tokio::test]
async fn the_clock_can_be_offered_alone() {
    let set = |agent: AgentBuilder| agent.feature(CURRENT_TIME_REMINDER, true).feature(UPDATE_PLAN, false);
    assert_eq!(offered(Builtins::new(), set).await, ["clock.curr_time"]);
}

#[tokio::test]
async fn every_closed_gate_gives_its_reason() {
    let agent =
        Agent::builder(ScriptedModel::default()).extension(Builtins::new()).feature(UPDATE_PLAN, false);
    let router = agent.build().unwrap().thread().plan().await;
    let reasons: Vec<_> =
        router.plan().omitted().iter().map(|tool| format!("{}: {}", tool.name(), tool.reason())).collect();
    assert_eq!(
        reasons,
        [
            "update_plan: the feature `update_plan` is off",
            "wait_for_environment: the feature `deferred_executor` is off",
            "request_user_input: the host lends no `UserInput`, such as a terminal, so nobody could answer",
            "request_permissions: the feature `request_permissions_tool` is off",
            "new_context: the feature `token_budget` is off",
            "get_context_remaining: the feature `token_budget` is off",
            "clock.curr_time: the feature `current_time_reminder` is off",
            "clock.sleep: the feature `current_time_reminder` is off",
            if cfg!(feature = "view-image") {
                "view_image: the thread has no environment"
            } else {
                "view_image: this build lacks the cargo feature `view-image`"
            },
        ]
    );
}

#[tokio::test]
async fn scripts_may_read_the_budget_but_not_reset_the_window() {
    let router = with_every_gate_open(&ScriptedModel::default()).build().unwrap().thread().plan().await;
    let exposure = |name: &str| router.plan().get(name).unwrap().exposure();
    assert_eq!(exposure("get_context_remaining"), ToolExposure::Direct);
    assert_eq!(exposure("new_context"), ToolExposure::DirectModelOnly);
}

#[tokio::test]
async fn every_tool_keeps_the_contract() {
    let agent = with_every_gate_open(&ScriptedModel::default())
        .capability(TestClock::default().skipping_sleeps().shared());
    let probe = Probe::of_thread(agent.build().unwrap().thread_options());
    for (tool, example) in [
        ("update_plan", json!({"plan": [{"step": "Read", "status": "pending"}]})),
        ("new_context", json!({})),
        ("get_context_remaining", json!({})),
        ("clock.curr_time", json!({})),
        ("clock.sleep", json!({"duration_ms": 5})),
    ] {
        probe.check_contract(tool, [example]).await.unwrap();
    }
}
