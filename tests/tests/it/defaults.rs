use serde_json::json;
use toolyard::builtins::TOKEN_BUDGET;
use toolyard::goal::Goals;
use toolyard::{Defaults, FileStore};
use toolyard_testkit::Reply;

use crate::support::{Wire, agent, bare_agent, serve};

#[tokio::test]
async fn the_default_composition_offers_the_plan_and_goal_tools_and_a_search_for_agents() {
    let server = serve([Reply::text("Hello.")]);
    bare_agent(&server, Wire::Native)
        .extension(Defaults::new())
        .build()
        .unwrap()
        .thread()
        .run("Hi.")
        .await
        .unwrap();
    assert_eq!(
        server.request(0).tool_names(),
        ["update_plan", "get_goal", "create_goal", "update_goal", "tool_search"]
    );
}

#[tokio::test]
async fn the_servers_usage_is_what_the_context_tool_reports() {
    let server = serve([
        Reply::text("Hello.").usage(2_400, 100),
        Reply::call("get_context_remaining", json!({})).usage(2_400, 100),
        Reply::text("Done."),
    ]);
    let thread = agent(&server, Wire::Lowered).feature(TOKEN_BUDGET, true).build().unwrap().thread();
    thread.run("Hi.").await.unwrap();
    assert_eq!(thread.tokens_left(), Some(6_500));
    thread.run("How much is left?").await.unwrap();
    let told: u64 = server.request(2).output("call_1").split(' ').nth(2).unwrap().parse().unwrap();
    // What came after the last report is estimated.
    assert!((6_400..=6_500).contains(&told), "{told}");
}

#[tokio::test]
async fn the_servers_usage_is_charged_to_a_goal_that_outlives_the_agent() {
    let folder = tempfile::tempdir().unwrap();
    let server =
        serve([Reply::call("create_goal", json!({"objective": "Ship"})), Reply::text("Set.").usage(100, 20)]);
    let build = |defaults| {
        let agent = bare_agent(&server, Wire::Native).extension(defaults);
        agent.thread_store(FileStore::new(folder.path())).build().unwrap()
    };
    build(Defaults::new()).thread_options().id("thread").start().run("Set a goal.").await.unwrap();

    let goals = Goals::new();
    let _later = build(Defaults::new().goals(goals.clone()));
    let goal = goals.get("thread").await.unwrap().unwrap();
    assert_eq!((&*goal.objective, goal.tokens_used), ("Ship", 120));
}
