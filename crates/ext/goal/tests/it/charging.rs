use std::time::Duration;

use toolyard_extension_api::{NoArguments, TokenUsage, json, tool_fn};
use toolyard_goal::{GoalStatus, Goals};
use toolyard_testkit::{Pause, Reply, ScriptedModel, TestClock};

use crate::{agent, start};

fn create(budget: u64) -> Reply {
    Reply::call("create_goal", json!({"objective": "Ship it", "token_budget": budget}))
}

fn complete() -> Reply {
    Reply::call("update_goal", json!({"status": "complete"})).id("complete")
}

#[tokio::test]
async fn each_step_that_begins_under_a_goal_is_charged_to_it() {
    let mut cached = TokenUsage::new(1000, 20);
    cached.cached_input_tokens = 900;
    let model = ScriptedModel::new([
        create(500).usage(7000, 7),
        Reply::call("work", json!({})).token_usage(cached),
        Reply::text("More soon.").usage(30, 3),
        complete().usage(40, 4),
        Reply::text("Done.").usage(9000, 9),
    ]);
    let (goals, clock) = (Goals::new(), TestClock::at(1000));
    let ticking = clock.clone();
    let work = tool_fn("work", "Take a while.", move |_: NoArguments, _| {
        ticking.advance(Duration::from_secs(5));
        async { Ok("done") }
    });
    let (thread, warnings) = start(agent(&goals, &model).tool(work).capability(clock.shared()), "t");
    thread.run("Go").await.unwrap();
    clock.advance(Duration::from_secs(3600));
    thread.run("Go on").await.unwrap();

    let report = model.request(4).output_json("complete");
    assert_eq!(report["remainingTokens"], 347);
    assert_eq!(
        report["completionBudgetReport"],
        "The goal took 153 tokens, within its budget of 500, and 5 seconds."
    );
    let goal = goals.get("t").await.unwrap().unwrap();
    assert_eq!(
        (goal.tokens_used, goal.time_used_seconds, goal.created_at, goal.updated_at),
        (197, 5, 1000, 4605)
    );
    assert_eq!(warnings.try_iter().count(), 0);
}

#[tokio::test]
async fn a_goal_over_its_budget_says_so() {
    let get = |id| Reply::call("get_goal", json!({})).id(id);
    let model = ScriptedModel::new([
        create(100),
        get("a").usage(99, 0),
        get("under").usage(1, 0),
        get("spent").usage(50, 0),
        create(5).id("again").and(complete()),
        Reply::text("Done."),
    ]);
    let (thread, warnings) = start(agent(&Goals::new(), &model).capability(TestClock::at(0).shared()), "t");
    thread.run("Go").await.unwrap();
    let last = &model.request(5);
    assert_eq!(last.output_json("under")["goal"]["status"], "active");
    assert_eq!(last.output_json("spent")["goal"]["status"], "budgetLimited");
    assert!(last.failed("again"));
    let report = last.output_json("complete");
    assert_eq!(report["remainingTokens"], 0);
    assert_eq!(
        report["completionBudgetReport"],
        "The goal took 150 tokens, over its budget of 100, and 0 seconds."
    );
    assert_eq!(warnings.try_iter().collect::<Vec<_>>(), ["the goal has spent its budget: 100 of 100 tokens"]);
}

#[tokio::test]
async fn a_new_goal_does_not_pay_for_the_step_that_ended_the_last() {
    let replies = [create(100), complete().and(create(200)).usage(60, 6), Reply::text("Ok.").usage(10, 1)];
    let goals = Goals::new();
    let (thread, _) = start(agent(&goals, &ScriptedModel::new(replies)), "t");
    thread.run("Go").await.unwrap();
    assert_eq!(goals.get("t").await.unwrap().unwrap().remaining_tokens(), Some(189));
}

#[tokio::test]
async fn a_cancelled_step_is_charged_too() {
    let (goals, clock, pause) = (Goals::new(), TestClock::default(), Pause::new());
    let model = ScriptedModel::new([create(100), Reply::pause(&pause)]);
    let (thread, _) = start(agent(&goals, &model).capability(clock.shared()), "t");
    let turn = thread.start("Go");
    let cancel = turn.cancellation();
    let (result, ()) = tokio::join!(turn.finish(), async {
        pause.reached().await;
        clock.advance(Duration::from_secs(9));
        cancel.cancel();
    });
    assert!(result.is_err());
    assert_eq!(goals.get("t").await.unwrap().unwrap().time_used_seconds, 9);
}

#[tokio::test]
async fn absurd_usage_saturates() {
    let huge = Reply::call("get_goal", json!({})).usage(u64::MAX, u64::MAX);
    let model = ScriptedModel::new([create(u64::MAX), huge, Reply::text("Ok.").usage(u64::MAX, 1)]);
    let goals = Goals::new();
    let (thread, _) = start(agent(&goals, &model), "t");
    thread.run("Go").await.unwrap();
    let goal = goals.get("t").await.unwrap().unwrap();
    assert_eq!((goal.tokens_used, goal.status), (u64::MAX, GoalStatus::BudgetLimited));
}
