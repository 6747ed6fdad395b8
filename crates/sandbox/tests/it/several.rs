//! More than one environment in an agent.

use toolyard_extension_api::{ApprovalPolicy, Environments, NoArguments, json, tool_fn};
use toolyard_testkit::Probe;

use crate::approvals::Folders;

#[tokio::test]
async fn environments_add_up() {
    let local = |folders: &Folders, id| folders.environment(ApprovalPolicy::Never).id(id);
    let folders = Folders::new();
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let list = tool_fn("list", "Lists environments.", move |_: NoArguments, call| {
        sender.send(call.capability::<Environments>().unwrap().infos()).unwrap();
        async { Ok(0) }
    });
    let agent = Probe::agent().extension(local(&folders, "a")).extension(local(&folders, "b")).tool(list);
    drop(Probe::new(agent).call("list", json!({})).await);
    let ids: Vec<_> = receiver.try_recv().unwrap().into_iter().map(|info| info.id).collect();
    assert_eq!(ids, ["a", "b"]);
}

#[tokio::test]
async fn two_with_one_id_fail_the_turn() {
    let folders = Folders::new();
    let local = || folders.environment(ApprovalPolicy::Never);
    let agent = Probe::agent().extension(local()).extension(local()).build().unwrap();
    let error = agent.thread().run("Hello").await.unwrap_err().to_string();
    assert!(error.contains("two environments have the id `local`"), "{error}");
}
