//! `run` into a pipe that nobody reads.

use std::io::Read;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolyard_testkit::{Reply, Request, ScriptedServer};

use crate::support::{Yard, signal};

/// Gives the number of requests once none has come for a second.
fn paused_after(server: &ScriptedServer) -> usize {
    let mut seen = 0;
    loop {
        std::thread::sleep(Duration::from_secs(1));
        let now = server.requests().len();
        if now > 0 && std::mem::replace(&mut seen, now) == now {
            return now;
        }
    }
}

fn ends_on_one_signal(mut child: Child, yard: &Yard) {
    signal("TERM", &child);
    let deadline = Instant::now() + Duration::from_secs(30);
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(yard.run(&["threads", "list", "--json"]).ok().json()[0]["status"], "cancelled");
}

/// Half a megabyte of events that the history does not keep, and a call that leads to the next request.
fn chatter() -> Reply {
    let delta = || Reply::event(toolyard::ModelEvent::TextDelta("x".repeat(8 << 10)));
    (0..64).fold(Reply::text("Hm."), |reply, _| reply.and(delta())).and(Reply::call("get_goal", json!({})))
}

#[test]
fn the_turn_pauses_and_one_signal_ends_it() {
    let (yard, server) = Yard::serving([chatter().repeated()]);
    let (_reader, writer) = std::io::pipe().unwrap();
    let mut command = yard.command(&["run", "--json", "Go", "-c", "limits.max_steps=40"]);
    let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    let requests = paused_after(&server);
    ends_on_one_signal(child, &yard);
    assert!(requests < 15, "{requests}");
}

#[test]
fn a_late_reader_loses_nothing() {
    let (yard, server) = Yard::serving((0..14).map(|_| chatter()).chain([Reply::text("Done.")]));
    let mut child = yard.command(&["run", "--json", "Go"]).spawn().unwrap();
    assert!(paused_after(&server) < 15);
    let mut output = String::new();
    child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(output.matches(r#""type":"call_finished""#).count(), 14);
}

#[test]
fn a_child_agent_pauses_too() {
    let reply = |request: &Request| match (&*request.user_text(), &request.outputs()[..]) {
        ("Dig", _) => {
            (0..50).map(|_| Reply::call("get_goal", json!({}))).fold(Reply::text("Hm."), Reply::and)
        }
        (_, []) => Reply::call("multi_agent_v1.spawn_agent", json!({"message": "Dig"})),
        (_, [spawned, ..]) => {
            let spawned: Value = spawned.parse().unwrap();
            Reply::call("multi_agent_v1.wait_agent", json!({"targets": [spawned["agent_id"]]}))
        }
    };
    let (yard, server) = Yard::serving([Reply::from_fn(reply).repeated()]);
    yard.configure("model_info.supports_search_tool = false\nlimits = { max_steps = 30, max_repeated_failures = 9999 }\n");
    let child = yard.command(&["run", "--json", "Go"]).spawn().unwrap();
    let requests = paused_after(&server);
    ends_on_one_signal(child, &yard);
    assert!(requests < 15, "{requests}");
}
