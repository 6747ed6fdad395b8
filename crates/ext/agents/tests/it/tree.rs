use std::time::Duration;

use tokio::runtime::Handle;
use toolyard_agent::Limits;
use toolyard_agents::Agents;
use toolyard_testkit::{Agent, Probe, Reply, ScriptedModel, json};

use crate::support::{Team, model, parse};

const DELEGATE: &str = r#"call collaboration.spawn_agent {"task_name":"b","message":"hang"}"#;

/// Paused time moves only once every task is idle.
async fn settle() {
    tokio::time::sleep(Duration::from_secs(1)).await;
}

async fn three_generations(agents: Agents) -> Team {
    let team = Team::v2(agents.max_depth(2));
    team.json("spawn_agent", json!({"task_name": "a", "message": DELEGATE})).await;
    settle().await;
    team
}

async fn statuses(team: &Team) -> Vec<String> {
    let listed = team.json("list_agents", json!({"path_prefix": "a"})).await;
    let agents = listed["agents"].as_array().unwrap().iter();
    agents.map(|agent| agent["agent_status"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_turn_stops_all_descendants_and_a_finished_one_does_not() {
    let team = three_generations(Agents::new()).await;
    team.probe.thread().run("Hi").await.unwrap();
    assert_eq!(statuses(&team).await, ["running", "running"]);
    let turn = team.probe.thread().start("hang");
    settle().await;
    drop(turn);
    settle().await;
    assert_eq!(statuses(&team).await, ["interrupted", "interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_root_leaves_no_task_and_no_thread() {
    let team = three_generations(Agents::new()).await;
    let session = team.probe.thread().context().session_data();
    let witness = std::sync::Arc::downgrade(&session.get_or_default::<u8>());
    assert!(Handle::current().metrics().num_alive_tasks() >= 2);
    drop(team);
    settle().await;
    assert_eq!((Handle::current().metrics().num_alive_tasks(), witness.strong_count()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn the_cap_covers_the_whole_tree() {
    let team = three_generations(Agents::new().max_threads(1)).await;
    assert!(team.model.last_request().output("call_1").contains("`agents.max_threads`, is 1"));
    assert_eq!(statuses(&team).await, ["running"]);
}

#[tokio::test(start_paused = true)]
async fn the_deepest_agent_gets_no_agent_tools() {
    let team = three_generations(Agents::new()).await;
    let offered = |task: &str| {
        let request = team.model.requests().into_iter().find(|request| request.user_text().contains(task));
        request.unwrap().offers("collaboration.spawn_agent")
    };
    assert_eq!([offered("name: /root/a\n"), offered("name: /root/a/b\n")], [true, false]);
}

#[tokio::test(start_paused = true)]
async fn waits_overlap_and_outlast_the_call_time_out() {
    crate::recorder::record();
    let mut limits = Limits::default();
    limits.call_timeout = Some(Duration::from_secs(1));
    let model = ScriptedModel::new([Reply::hang()]);
    let probe = Probe::new(Agent::builder(model.clone()).limits(limits).extension(Agents::new()));
    let id = parse(&probe.call("multi_agent_v1.spawn_agent", json!({"message": "go"})).await.text());
    model.wait_for_request(0).await;
    let wait = || Reply::call("multi_agent_v1.wait_agent", json!({"targets": [id["agent_id"]]}));
    model.extend([wait().and(wait()), Reply::text("Slow.")]);
    let start = tokio::time::Instant::now();
    probe.thread().run("Wait").await.unwrap();
    assert_eq!(model.last_request().outputs(), [r#"{"status":{},"timed_out":true}"#; 2]);
    assert_eq!(start.elapsed(), Duration::from_secs(30));
}

#[tokio::test]
async fn the_plan_says_why_a_family_is_withheld() {
    let plan = |agents, feature: &'static str, on| async move {
        Probe::new(Agent::builder(model()).extension(agents).feature(feature, on)).plan().await
    };
    let v1 = "multi_agent_v1.spawn_agent";
    assert!(plan(Agents::new(), "multi_agent", false).await.why(v1).contains("`multi_agent` is off"));
    assert!(plan(Agents::new(), "multi_agent_v2", true).await.why(v1).contains("`multi_agent_v2` is on"));
    assert!(
        plan(Agents::new().max_depth(0), "multi_agent", true)
            .await
            .why(v1)
            .contains("`agents.max_depth` is 0")
    );
}
