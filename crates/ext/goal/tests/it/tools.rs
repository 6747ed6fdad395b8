use toolyard_extension_api::{CallOutcome, Role, json};
use toolyard_goal::{GOALS, GoalStatus, Goals};
use toolyard_testkit::{Probe, Reply, ScriptedModel, TestClock};

use crate::{agent, call, start};

#[tokio::test]
async fn a_goal_is_created_read_and_ended() {
    let get = || Reply::call("get_goal", json!({}));
    let calls = get()
        .and(Reply::call("update_goal", json!({"status": "complete"})))
        .and(Reply::call("create_goal", json!({"objective": "Ship it", "token_budget": 500})))
        .and(Reply::call("create_goal", json!({"objective": "Another"})))
        .and(get())
        .and(Reply::call("update_goal", json!({"status": "blocked"})));
    let model = ScriptedModel::new([calls, Reply::text("Done.")]);
    let (thread, _) = start(agent(&Goals::new(), &model).capability(TestClock::at(77).shared()), "t");
    thread.run("Go").await.unwrap();
    let active = r#"{"goal":{"threadId":"t","objective":"Ship it","status":"active","tokenBudget":500,"tokensUsed":0,"timeUsedSeconds":0,"createdAt":77,"updatedAt":77},"remainingTokens":500,"completionBudgetReport":null}"#;
    assert_eq!(
        model.request(1).outputs(),
        [
            r#"{"goal":null,"remainingTokens":null,"completionBudgetReport":null}"#,
            "cannot update goal because this thread has no goal",
            active,
            "cannot create a new goal because this thread has an unfinished goal; go on with that one, or end it with update_goal first",
            active,
            &active.replace("active", "blocked"),
        ]
    );
}

#[tokio::test]
async fn an_ended_goal_makes_way_and_threads_keep_apart() {
    let goals = Goals::new();
    let (thread, _) = start(agent(&goals, &ScriptedModel::default()), "it's mine");
    for (objective, ending) in [("First", "blocked"), ("Fix Bob's \"100%\" 漢字; then rest", "complete")] {
        let created = call(&thread, "create_goal", json!({"objective": objective})).await.value.unwrap();
        assert_eq!(created["goal"]["objective"], objective);
        assert_eq!(created["goal"].get("tokenBudget"), None);
        call(&thread, "update_goal", json!({"status": ending})).await;
    }
    assert_eq!(goals.get("it's mine").await.unwrap().unwrap().status, GoalStatus::Complete);
    assert_eq!(goals.get("another").await.unwrap(), None);
    assert_eq!(
        call(&thread, "create_goal", json!({"objective": "Third"})).await.outcome,
        CallOutcome::Completed
    );
}

#[tokio::test]
async fn a_bad_goal_is_refused_by_name() {
    let goals = Goals::new();
    let (thread, _) = start(agent(&goals, &ScriptedModel::default()), "t");
    for (arguments, named) in [
        (json!({"objective": " \n"}), "objective"),
        (json!({"objective": "x".repeat(4001)}), "4000"),
        (json!({"objective": "x", "token_budget": 0}), "token_budget"),
        (json!({"objective": "x", "token_budget": -3}), "token_budget"),
    ] {
        let report = call(&thread, "create_goal", arguments).await;
        assert!(report.outcome == CallOutcome::Failed && report.text().contains(named), "{}", report.text());
    }
    assert_eq!(goals.get("t").await.unwrap(), None);
}

#[tokio::test]
async fn the_tools_appear_only_where_goals_are_available() {
    let model = ScriptedModel::new([Reply::text("Hi.").repeated()]);
    let agent = agent(&Goals::new(), &model).build().unwrap();
    for (options, reason) in [
        (agent.thread_options(), None),
        (agent.thread_options().feature(GOALS, false), Some("`goals` is off")),
        (agent.thread_options().role(Role::new("worker").with_depth(1)), Some("sub-agent")),
        (agent.thread_options(), None),
    ] {
        let thread = options.start();
        thread.run("Hi").await.unwrap();
        let offered = model.requests().last().unwrap().tool_names();
        let Some(reason) = reason else {
            assert_eq!(offered, ["get_goal", "create_goal", "update_goal"]);
            continue;
        };
        assert!(offered.is_empty());
        let router = thread.plan().await;
        assert_eq!(router.plan().omitted().iter().filter(|tool| tool.reason().contains(reason)).count(), 3);
        assert_eq!(call(&thread, "get_goal", json!({})).await.outcome, CallOutcome::Failed);
    }
}

#[tokio::test]
async fn every_tool_keeps_the_contract() {
    let agent = agent(&Goals::new(), &ScriptedModel::default()).build().unwrap();
    let probe = Probe::of_thread(agent.thread_options());
    for (tool, example) in [
        ("get_goal", json!({})),
        ("create_goal", json!({"objective": "Ship it", "token_budget": 500})),
        ("update_goal", json!({"status": "complete"})),
        ("create_goal", json!({"objective": "Rest"})),
    ] {
        probe.check_contract(tool, [example]).await.unwrap();
    }
}
