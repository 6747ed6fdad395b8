use toolyard_testkit::{
    Agent, Feature, NoArguments, Probe, Reply, ScriptedModel, ToolExecutor, ToolShapes, json, policy_fn,
    serde_json, tool_fn,
};
use toolyard_web::HostedSearch;

fn model(shapes: ToolShapes) -> ScriptedModel {
    ScriptedModel::new([]).with_tool_shapes(shapes)
}

fn web_run() -> impl ToolExecutor {
    tool_fn("web.run", "Read the web.", |_: NoArguments, _| async { Ok("page") })
}

#[tokio::test]
async fn the_mode_decides_whether_pages_are_live() {
    for (mode, live) in [(HostedSearch::Cached, false), (HostedSearch::Live, true)] {
        let plan = Probe::new(Agent::builder(model(ToolShapes::Native)).extension(mode)).plan().await;
        let expected = json!([{"type": "web_search", "external_web_access": live}]);
        assert_eq!(json!(plan.router().model_visible_specs()), expected);
        assert!(plan.registered().is_empty());
    }
}

#[tokio::test]
async fn each_gate_gives_its_reason() {
    let agent = |shapes| Agent::builder(model(shapes));
    for (agent, reason) in [
        (agent(ToolShapes::Native).extension(HostedSearch::Disabled), "is `disabled`"),
        (agent(ToolShapes::Lowered).extension(HostedSearch::Live), "cannot carry hosted tools"),
        (agent(ToolShapes::Native).extension(HostedSearch::Live).tool(web_run()), "`web.run` is planned"),
    ] {
        let plan = Probe::new(agent).plan().await;
        assert!(plan.why("web_search").contains(reason), "{}", plan.why("web_search"));
        assert!(!plan.visible().contains(&"web_search".to_owned()));
        assert!(plan.diagnostics().is_empty());
    }
}

#[tokio::test]
async fn it_stays_when_the_host_removes_web_run() {
    let remove = policy_fn(|_, catalog| catalog.remove("no", |tool| !tool.is_hosted()));
    let agent = Agent::builder(model(ToolShapes::Native)).tool(web_run()).policy(remove);
    assert_eq!(Probe::new(agent.extension(HostedSearch::Live)).plan().await.visible(), ["web_search"]);
}

#[tokio::test]
async fn a_hosted_search_counts_as_outside_text_from_the_next_step() {
    let search = serde_json::from_value(json!({"type": "web_search_call", "status": "completed"})).unwrap();
    let replies = [Reply::text("Hi."), Reply::item(search).and(Reply::text("Found.")), Reply::text("Bye.")];
    let agent = Agent::builder(ScriptedModel::new(replies).with_tool_shapes(ToolShapes::Native))
        .extension(HostedSearch::Live)
        .feature(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY, true)
        .tool(tool_fn("marked", "Say.", |_: NoArguments, call| async move {
            Ok(call.thread().has_outside_content())
        }));
    let probe = Probe::new(agent);
    probe.thread().run("Hi").await.unwrap();
    assert_eq!(probe.call("marked", json!({})).await.text(), "false");
    probe.thread().run("Search").await.unwrap();
    probe.thread().run("Bye").await.unwrap();
    assert_eq!(probe.call("marked", json!({})).await.text(), "true");
}
