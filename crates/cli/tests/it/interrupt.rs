use std::io::{BufRead, BufReader, Read};
use std::process::Child;

use serde_json::{Value, json};
use toolyard_testkit::Reply;

use crate::support::{Ran, Yard, signal};

const SLEEP: &str = "features.current_time_reminder={enabled=true, sleep_tool=true}";

fn interrupt(child: &Child) {
    signal("INT", child);
}

#[test]
fn ctrl_c_aborts_the_running_call_and_finishes_the_turn() {
    let (yard, server) = Yard::serving([Reply::call("clock.sleep", json!({"duration_ms": 3_600_000}))]);
    let mut child = yard.command(&["run", "--json", "Wait", "-c", SLEEP]).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    events.find(|event| event["type"] == "call_started").unwrap();

    interrupt(&child);
    let endings: Vec<_> =
        events.filter_map(|event| Some(json!([event["type"], event.get("outcome")?]))).collect();
    assert_eq!(endings, [json!(["call_finished", "aborted"]), json!(["turn_finished", "cancelled"])]);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn each_signal_ends_a_wait_for_the_model() {
    for name in ["INT", "TERM", "HUP"] {
        let (yard, server) = Yard::serving([Reply::hang()]);
        let child = yard.command(&["run", "Go"]).spawn().unwrap();
        server.wait_for_request(0).await;
        signal(name, &child);
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert_eq!((ran.status, &*ran.stderr), (Some(130), "Cancelled.\n"));
    }
}

#[test]
fn a_second_ctrl_c_exits_while_the_first_cannot_finish() {
    // More than a pipe holds, so the program is stuck in a write.
    let yard = Yard::new();
    yard.script(json!([{"items": [{"text": "x".repeat(4 << 20)}], "stop": "hang"}]));
    let mut child = yard.command(&["run", "--script", "script.json", "Go"]).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

    // Signals that come close together count as one, so it may take more than two.
    let ended = (0..10_000).find_map(|_| {
        interrupt(&child);
        child.try_wait().unwrap()
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(ended.and_then(|status| status.code()), Some(130));
}
