//! No child outlives its host. These tests read `/proc`.

use std::fs;
use std::process::Command;

use serde_json::json;
use toolyard_mcp::{Mcp, McpServer};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Probe, Tenant};

use crate::support::*;

/// A server that ignores the end of its input, so that only a signal ends it.
fn stubborn() -> ScriptedMcp {
    ScriptedMcp::stdio(json!({"tools": ["echo"], "linger": true}))
}

/// The trailing command keeps the shell from replacing itself, so the server is a grandchild.
fn behind_a_shell(words: impl IntoIterator<Item = String>) -> McpServer {
    McpServer::stdio("s", "sh").args(["-c", r#""$@"; exit"#, "sh"]).args(words)
}

fn words(script: &ScriptedMcp) -> Vec<String> {
    [vec![script.command()], script.args()].concat()
}

fn is_running(pid: u64) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn all_end(script: &ScriptedMcp) {
    eventually("every server ends", async || !script.pids().into_iter().any(is_running)).await;
}

fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

/// Zombies count too.
fn children() -> usize {
    let stats =
        fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read_to_string(it.path().join("stat")));
    let parent = |stat: &str| stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse::<u32>().ok();
    stats.filter(|stat| parent(stat) == Some(std::process::id())).count()
}

#[tokio::test]
async fn fifty_starts_and_drops_leave_no_process_or_descriptor() {
    alone(&[], async {
        let script = stubborn();
        let before = descriptors();
        for _ in 0..50 {
            let server = behind_a_shell(words(&script));
            let host = move || {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
                runtime.block_on(async { succeeds(&probe(server), "mcp__s.echo").await })
            };
            std::thread::spawn(host).join().unwrap();
        }
        assert_eq!(script.pids().len(), 50);
        all_end(&script).await;
        eventually("every child is reaped", async || children() == 0).await;
        eventually("every descriptor is closed", async || descriptors() <= before).await;
    })
    .await;
}

#[tokio::test]
async fn a_host_that_is_killed_leaves_no_child() {
    let Some(mut command) = rerun() else {
        let words: Vec<String> = serde_json::from_str(&std::env::var("SERVER").unwrap()).unwrap();
        let probe = probe(behind_a_shell(words));
        succeeds(&probe, "mcp__s.echo").await;
        return tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    };
    let script = stubborn();
    command.env("SERVER", json!(words(&script)).to_string()).stdout(std::process::Stdio::null());
    let mut host = command.spawn().unwrap();
    script.wait_for("tools/call", 1).await;
    assert!(is_running(script.pids()[0]));
    host.kill().unwrap();
    host.wait().unwrap();
    all_end(&script).await;
}

#[tokio::test]
async fn shutdown_ends_a_server_that_ignores_the_end_of_its_input() {
    let script = stubborn();
    let mcp = builder([behind_a_shell(words(&script))]).build().unwrap();
    let probe = Probe::of(mcp.clone());
    succeeds(&probe, "mcp__s.echo").await;
    mcp.shutdown().await;
    all_end(&script).await;
    fails(&probe, "mcp__s.echo").await;
    assert_eq!(script.pids().len(), 1);
}

#[tokio::test]
async fn a_server_that_never_finishes_starting_is_ended() {
    let script = stubborn();
    script.set("hold", json!(["initialize"]));
    let probe = probe(behind_a_shell(words(&script)));
    tokio::join!(tools(&probe), async {
        script.wait_for("initialize", 1).await;
        skip(std::time::Duration::from_secs(31)).await;
    });
    eventually("the server ends", async || !is_running(script.pids()[0])).await;
}

#[tokio::test]
async fn a_server_that_dies_between_calls_is_restarted_by_the_next() {
    let (script, server) = STDIO.serve("s", json!({"tools": ["echo"]}));
    let probe = probe(server);
    for round in 0..5 {
        succeeds(&probe, "mcp__s.echo").await;
        let pid = script.pids()[round].to_string();
        assert!(Command::new("sh").args(["-c", r#"kill -9 "$0""#, &pid]).status().unwrap().success());
        // The plan's own diagnostics, since the events still hold those of earlier rounds.
        eventually("the host notices", async || probe.plan().await.diagnostics().concat().contains("`s`"))
            .await;
        assert_eq!(tools(&probe).await, ["mcp__s.echo"]);
    }
    assert_eq!(script.calls().len(), 5);
}

/// The waiting request is then the last owner of the extension, and so of its own connection.
#[test]
fn a_host_that_drops_everything_during_a_call_leaves_no_child_and_no_deadlock() {
    let host = async || {
        let script = ScriptedMcp::stdio(json!({"tools": [tool("slow", json!({"hold": "never"}))]}));
        let probe = probe(behind_a_shell(words(&script)));
        tokio::select! {
            report = probe.call("mcp__s.slow", json!({})) => panic!("{}", report.text()),
            _ = script.wait_for("tools/call", 1) => {}
        }
        drop(probe);
        all_end(&script).await;
    };
    let (done, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(host());
        done.send(())
    });
    ended.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
}

#[tokio::test]
async fn a_server_that_hangs_is_ended_when_it_is_replaced() {
    let script = stubborn();
    script.set("hold", json!(["tools/call", "ping"]));
    let probe = probe(behind_a_shell(words(&script)));
    tokio::join!(fails(&probe, "mcp__s.echo"), async {
        script.wait_for("tools/call", 1).await;
        skip(LONG).await;
    });
    tokio::join!(succeeds(&probe, "mcp__s.echo"), async {
        script.wait_for("ping", 1).await;
        skip(std::time::Duration::from_secs(31)).await;
        script.wait_for("tools/call", 2).await;
        script.release("tools/call");
    });
    eventually("the first process ends", async || !is_running(script.pids()[0])).await;
    assert!(is_running(script.pids()[1]));
}

#[tokio::test]
async fn a_tenants_server_ends_with_its_last_thread_while_the_agent_goes_on() {
    let progress = tool("work", json!({"progress": [{"progress": 1}]}));
    let script = ScriptedMcp::stdio(json!({"tools": [progress], "linger": true}));
    let agent = Probe::agent().extension(Mcp::default()).build().unwrap();
    let tenant = Tenant::new("acme").with(builder([behind_a_shell(words(&script))]).build().unwrap());
    let [first, second] =
        [tenant.clone(), tenant].map(|tenant| Probe::of_thread(agent.thread_options().tenant(tenant)));
    succeeds(&first, "mcp__s.work").await;
    drop(first);
    succeeds(&second, "mcp__s.work").await;
    assert_eq!(script.pids().len(), 1);
    drop(second);
    all_end(&script).await;
    assert_eq!(tools(&Probe::of_thread(agent.thread_options())).await, [""; 0]);
}
