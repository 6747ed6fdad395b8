//! Handing a running turn to another process.

use std::path::Path;

use toolyard_agent::{Agent, FileStore, Outcome};
use toolyard_extension_api::{NoArguments, json, tool_fn_with};
use toolyard_testkit::{Pause, Reply, ScriptedModel};

fn agent(folder: &Path, model: &ScriptedModel, pause: &Pause) -> Agent {
    let slow = |name| {
        tool_fn_with(pause.clone(), name, "Takes long.", |pause, _: NoArguments, _call| async move {
            pause.wait().await;
            Ok("finished")
        })
    };
    let agent = Agent::builder(model.clone()).tool(slow("write")).tool(slow("read").safe_to_repeat());
    agent.thread_store(FileStore::new(folder)).build().unwrap()
}

#[tokio::test]
async fn a_paused_turn_finishes_its_calls_and_goes_on_with_input_that_came_twice_once() {
    let (folder, pause) = (tempfile::tempdir().unwrap(), Pause::new());
    let model = ScriptedModel::new([Reply::call("write", json!({})), Reply::text("Done.")]);
    let thread = agent(folder.path(), &model, &pause).thread_options().id("t").start();
    let turn = thread.start("Work.");
    pause.reached().await;
    thread.pause();
    thread.steer_once("hint", "Hurry.").unwrap();
    pause.release();
    assert_eq!(turn.outcome().await, Ok(Outcome::Waiting(Vec::new())));
    thread.close().await.unwrap();

    let thread = agent(folder.path(), &model, &pause).resume("t").await.unwrap();
    let turn = thread.go_on();
    thread.steer_once("hint", "Hurry.").unwrap();
    assert_eq!(turn.finish().await.unwrap().text, "Done.");
    let request = model.last_request();
    assert_eq!(
        (request.outputs(), request.outline().concat().matches("Hurry.").count()),
        (vec!["finished".into()], 1)
    );
}

#[tokio::test]
async fn closing_a_paused_thread_is_to_its_calls_as_a_crash_and_blames_nobody() {
    for (tool, expected) in [("write", "outcome unknown"), ("read", "finished")] {
        let (folder, pause) = (tempfile::tempdir().unwrap(), Pause::new());
        let model = ScriptedModel::new([Reply::call(tool, json!({})), Reply::text("Done.")]);
        let thread = agent(folder.path(), &model, &pause).thread_options().id("t").start();
        let _turn = thread.start("Work.");
        pause.reached().await;
        thread.pause();
        thread.close().await.unwrap();
        pause.release();
        agent(folder.path(), &model, &pause).resume("t").await.unwrap().go_on().finish().await.unwrap();
        let request = model.last_request();
        assert!(
            request.output("call_1").contains(expected) && request.items().len() == 3,
            "{:?}",
            request.outline()
        );
    }
}
