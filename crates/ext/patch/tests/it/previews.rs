use std::sync::mpsc;
use std::time::Duration;

use toolyard_extension_api::{ArgumentDelta, EventKind, ModelEvent, ToolName, json, serde_json};
use toolyard_testkit::{Agent, Pause, Reply, ScriptedModel};

use crate::Project;

#[tokio::test(start_paused = true)]
async fn previews_come_every_half_second_and_at_the_end_and_change_nothing() {
    let pieces = ["*** Begin Patch\n*** Add File: f\n+1\n", "+2\n", "+3\n", "+4\n*** End Patch"];
    let delta = |index: usize| {
        Reply::event(ModelEvent::ArgumentDelta(ArgumentDelta::new(
            "p",
            ToolName::plain("apply_patch"),
            pieces[index],
        )))
    };
    let pauses = [Pause::new(), Pause::new(), Pause::new()];
    let reply = (0..3).map(|index| delta(index).and(Reply::pause(&pauses[index]))).collect::<Reply>();
    let reply = reply.and(delta(3)).and(Reply::custom_call("apply_patch", pieces.concat()).id("p"));
    let project = Project::new(&[]);
    let agent =
        project.equip(Agent::builder(ScriptedModel::new([reply, Reply::text("Done.")]))).build().unwrap();
    let (send, events) = mpsc::channel();
    let options = agent.thread_options().on_event(move |event| {
        if let EventKind::PatchPreview(preview) = &event.kind {
            send.send(serde_json::to_value(preview).unwrap()).unwrap();
        }
    });
    let thread = options.start();
    let clock = async {
        for (pause, milliseconds) in pauses.iter().zip([499, 1, 0]) {
            pause.reached().await;
            assert!(project.files().is_empty());
            tokio::time::advance(Duration::from_millis(milliseconds)).await;
            pause.release();
        }
    };
    tokio::join!(async { thread.run("Go").await.unwrap() }, clock);
    let wanted = [1, 3, 4]
        .map(|added| json!({"files": [{"path": "f", "action": "add", "added": added, "removed": 0}]}));
    assert_eq!(events.try_iter().collect::<Vec<_>>(), wanted);
    assert_eq!(project.read("f"), "1\n2\n3\n4\n");
}
