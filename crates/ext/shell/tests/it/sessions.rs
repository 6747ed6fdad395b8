use std::time::Duration;

use toolyard_extension_api::CallOutcome;
use toolyard_testkit::{Agent, Limits, Reply, ScriptedModel};

use crate::fake::pass;
use crate::*;

async fn start(probe: &Probe, cmd: &str, tty: bool) -> Value {
    field(&probe.call("exec_command", json!({"cmd": cmd, "tty": tty})).await, "session_id").clone()
}

async fn write(probe: &Probe, id: &Value, chars: &str) -> CallReport {
    probe.call("write_stdin", json!({"session_id": id, "chars": chars})).await
}

#[tokio::test(start_paused = true)]
async fn waits_have_defaults_and_clamps() {
    let (_, probe) = rig();
    let id = start(&probe, "read;read;read;hang", true).await;
    for (tool, input, seconds) in [
        ("exec_command", json!({"cmd": "say a"}), 0.0),
        ("exec_command", json!({"cmd": "hang"}), 10.0),
        ("exec_command", json!({"cmd": "hang", "yield_time_ms": 1}), 0.25),
        ("exec_command", json!({"cmd": "hang", "yield_time_ms": 1e9}), 30.0),
        ("write_stdin", json!({"session_id": id}), 5.0),
        ("write_stdin", json!({"session_id": id, "yield_time_ms": 1}), 5.0),
        ("write_stdin", json!({"session_id": id, "yield_time_ms": 1e9}), 300.0),
        ("write_stdin", json!({"session_id": id, "chars": "a"}), 0.25),
        ("write_stdin", json!({"session_id": id, "chars": "a", "yield_time_ms": 1e9}), 30.0),
        ("shell_command", json!({"command": "hang"}), 10.0),
    ] {
        assert_eq!(field(&probe.call(tool, input.clone()).await, "wall_time_seconds"), seconds, "{input}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_session_outlives_its_turn_and_ends_with_its_thread() {
    let fake = Fake::new("box");
    let call = Reply::call("exec_command", json!({"cmd": "say one;sleep 11000;say two;hang"}));
    let model = ScriptedModel::new([call, Reply::text("Started.")]);
    let agent =
        Agent::builder(model.clone()).extension(Environments::of(fake.clone())).extension(Shell::new());
    let agent = agent.build().unwrap();
    let [owner, other] = [(); 2].map(|()| Probe::of_thread(agent.thread_options()));
    owner.thread().run("Go").await.unwrap();
    let request = model.request(1);
    let text = request.output("call_1");
    let line = text.lines().find_map(|line| line.strip_prefix("Process running with session ID ")).unwrap();
    let id = json!(line.parse::<u32>().unwrap());

    let unknown = format!("write_stdin failed: Unknown process id {id}. No session is running.");
    assert_eq!(write(&other, &id, "\u{3}").await.text(), unknown);
    assert_eq!(body(&write(&owner, &id, "").await), "two");
    drop(other);
    assert_eq!(fake.alive(), 1);
    drop(owner);
    assert_eq!(fake.alive(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_exit_between_calls_is_reported_once() {
    let (fake, probe) = rig();
    let id = start(&probe, "sleep 11000;lines 100;exit 4", false).await;
    pass(2000).await;
    assert_eq!(fake.alive(), 0, "it is read and released while no call waits");
    let report = write(&probe, &id, "").await;
    assert_eq!((field(&report, "exit_code"), body(&report).len()), (&json!(4), 800));
    assert!(write(&probe, &id, "").await.text().starts_with("write_stdin failed: Unknown process id"));
}

#[tokio::test(start_paused = true)]
async fn without_a_terminal_only_an_interrupt_is_taken() {
    let (_, probe) = rig();
    let id = start(&probe, "hang", false).await;
    assert_eq!(
        write(&probe, &id, "a").await.text(),
        "write_stdin failed: stdin is closed for this session; rerun exec_command with tty=true to keep stdin open"
    );
    assert_eq!(field(&write(&probe, &id, "\u{3}").await, "exit_code"), 130);
}

#[tokio::test(start_paused = true)]
async fn input_that_nobody_reads_does_not_hang_the_call() {
    let (_, probe) = rig();
    let id = start(&probe, "read;hang", true).await;
    assert_eq!(body(&write(&probe, &id, "read").await), "read");
    assert_eq!(body(&write(&probe, &id, "buffered").await), "");
    let stuck = write(&probe, &id, "stuck").await;
    assert_eq!(body(&stuck), "[Not all of the input was written: the command is not reading it.]");
}

#[tokio::test(start_paused = true)]
async fn the_limit_on_live_processes_names_them() {
    let (fake, probe) = rig();
    let first = start(&probe, "hang;first", false).await;
    for _ in 1..64 {
        start(&probe, "hang", false).await;
    }
    let refusal = exec(&probe, "say a").await.text();
    assert!(refusal.starts_with("exec_command failed: this thread is at its limit of 64 live processes."));
    assert!(refusal.contains(&format!("Running sessions:\n{first}: hang;first\n")), "{refusal}");
    assert_eq!(fake.commands().len(), 64);
    write(&probe, &first, "\u{3}").await;
    assert_eq!(body(&exec(&probe, "say a").await), "a");
}

#[tokio::test(start_paused = true)]
async fn parallel_calls_cannot_pass_the_limit_together() {
    let fake = Fake::new("box");
    let calls = (0..3).map(|_| Reply::call("exec_command", json!({"cmd": "hang", "justification": "slow"})));
    let model = ScriptedModel::new([calls.collect(), Reply::text("Done.")]);
    let agent = Agent::builder(model.clone()).extension(Environments::of(fake.clone()));
    agent.extension(Shell::new().max_processes(2)).build().unwrap().thread().run("Go").await.unwrap();
    assert_eq!(fake.commands().len(), 2);
    assert!(model.request(1).output("call_3").contains("limit of 2"));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_the_command_and_keeps_its_output() {
    let (fake, probe) = rig();
    let id = start(&probe, "sleep 10500;say so far;hang", false).await;
    for (tool, input) in [
        ("write_stdin", json!({"session_id": id})),
        ("exec_command", json!({"cmd": "say so far;hang"})),
        ("shell_command", json!({"command": "say so far;hang"})),
    ] {
        let report = cancelled(&probe, tool, input, pass(1500)).await;
        assert_eq!(report.text(), "Wall time: 1.5 seconds\naborted by user\nOutput:\nso far");
        assert_eq!((report.outcome, fake.alive()), (CallOutcome::Aborted, 0));
    }
    let waiting =
        cancelled(&probe, "exec_command", json!({"cmd": "", "justification": "slow"}), pass(100)).await;
    assert_eq!(waiting.text(), "Wall time: 0.1 seconds\naborted by user");
    assert_eq!(fake.commands().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_time_out_ends_the_command_and_keeps_its_output() {
    let fake = Fake::new("box");
    let probe = Probe::new(agent_with(&fake, Shell::new().default_timeout(Duration::from_millis(700))));
    let report = probe.call("shell_command", json!({"command": "say so far;hang"})).await;
    assert_eq!(
        report.text(),
        "Exit code: 124\nWall time: 0.7 seconds\nOutput:\ncommand timed out after 700 milliseconds\nso far"
    );
    let value = json!({"exit_code": 124, "wall_time_seconds": 0.7, "timed_out": true, "output": "so far"});
    assert_eq!((report.value, report.outcome, fake.alive()), (Some(value), CallOutcome::Failed, 0));
}

#[tokio::test(start_paused = true)]
async fn approval_is_neither_wall_time_nor_time_out() {
    let mut limits = Limits::default();
    limits.call_timeout = Some(Duration::from_secs(5));
    let probe = Probe::new(agent(&Fake::new("box")).limits(limits));
    for (tool, key) in [("shell_command", "command"), ("exec_command", "cmd")] {
        let report = probe.call(tool, json!({key: "sleep 500", "justification": "slow"})).await;
        assert_eq!(
            [field(&report, "exit_code"), field(&report, "wall_time_seconds")],
            [&json!(0), &json!(0.5)]
        );
    }
}

#[tokio::test]
async fn what_cannot_start_says_why_and_takes_no_place() {
    let probe = Probe::new(agent_with(&Fake::new("box"), Shell::new().max_processes(1)));
    for (input, why) in [
        (json!({"cmd": "", "justification": "none"}), "the user said no"),
        (json!({"cmd": "", "workdir": "missing"}), "`/project/missing` does not exist."),
        (json!({"cmd": "", "workdir": "file"}), "`/project/file` is not a folder."),
    ] {
        assert!(
            probe
                .call("exec_command", input)
                .await
                .text()
                .starts_with(&format!("exec_command failed: {why}"))
        );
    }
    let lost = exec(&probe, "say a;break").await;
    assert_eq!(body(&lost), "a\n[The command's exit code is unknown: the link is down.]");
    assert!(lost.entry.failed);
}

#[tokio::test(start_paused = true)]
async fn the_hosts_longest_wait_bounds_only_a_call_that_types_nothing() {
    for (most, waits) in [(20, [5.0, 20.0, 30.0]), (2, [2.0, 2.0, 30.0])] {
        let shell = Shell::new().max_wait(Duration::from_secs(most));
        let probe = Probe::new(agent_with(&Fake::new("box"), shell));
        let id = start(&probe, "read;hang", true).await;
        let inputs = [
            json!({"session_id": id}),
            json!({"session_id": id, "yield_time_ms": 1e9}),
            json!({"session_id": id, "chars": "a", "yield_time_ms": 1e9}),
        ];
        for (input, seconds) in inputs.into_iter().zip(waits) {
            let report = probe.call("write_stdin", input.clone()).await;
            assert_eq!(field(&report, "wall_time_seconds"), seconds, "{input}");
        }
    }
}
