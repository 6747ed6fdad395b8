//! The far side judges, and the host asks.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolyard::remote::Allowance;
use toolyard::{AgentBuilder, ApprovalRequest, Approver, Decision, ToolInvocation, async_trait};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::{Probe, Reply};

use super::{Far, adding, agent, escalated, exec, has, there};
use crate::support::Yard;

/// The probe, and the reasons that its approver is given.
fn asking(agent: AgentBuilder, decision: Decision) -> (Probe, Arc<Mutex<Vec<String>>>) {
    struct Person(Decision, Arc<Mutex<Vec<String>>>);

    #[async_trait]
    impl Approver for Person {
        async fn approve(&self, _: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
            assert_eq!(request.environment_id.as_deref(), Some("box"));
            self.1.lock().unwrap().push(request.reason.clone());
            self.0.clone()
        }
    }
    let asked = Arc::default();
    (Probe::new(agent.capability::<dyn Approver>(Arc::new(Person(decision, Arc::clone(&asked))))), asked)
}

#[tokio::test]
async fn a_call_asks_once_and_a_no_is_worded_as_it_is_locally() {
    let far = Far::new("approval_policy = 'untrusted'");
    let remote = far.builder().build().unwrap();
    let (probe, asked) = asking(agent(&remote), Decision::Allow);
    probe.call("exec_command", escalated("touch command")).await;
    probe.call("exec_command", exec(&adding("patch"))).await;
    assert!(far.path("command").exists() && far.path("patch").exists());
    assert_eq!(
        *asked.lock().unwrap(),
        [
            "in the environment `box`, the command asks to run outside the sandbox",
            "in the environment `box`, the approval policy trusts no change to a file"
        ]
    );

    let (probe, _) = asking(agent(&remote), Decision::Deny("not today".into()));
    let text = probe.call("exec_command", escalated("touch denied")).await.text();
    has(&text, &["exec_command failed: command rejected: approval was denied (not today). Do not try"]);
    has(
        &Probe::new(agent(&remote)).call("exec_command", escalated("touch denied")).await.text(),
        &["no approver"],
    );
    assert!(!far.path("denied").exists());
}

#[tokio::test]
async fn a_standing_approval_outlasts_the_link_and_stays_with_its_thread() {
    let far = Far::new("");
    let remote = far.builder().build().unwrap();
    let touch = |name: &str| {
        let mut arguments = escalated(&format!("touch {name}"));
        arguments["prefix_rule"] = json!(["touch"]);
        arguments
    };
    let (probe, asked) = asking(agent(&remote), Decision::AllowForThread);
    probe.call("exec_command", touch("first")).await;
    remote.close().await;
    probe.call("exec_command", escalated("touch second")).await;
    assert_eq!((asked.lock().unwrap().len(), far.links().len()), (1, 2));

    Probe::new(agent(&remote)).call("exec_command", touch("other")).await;
    assert_eq!(["first", "second", "other"].map(|name| far.path(name).exists()), [true, true, false]);
}

#[tokio::test]
async fn granted_permissions_hold_there() {
    let (far, outside) = (Far::new(""), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let agent = agent(&far.builder().build().unwrap()).extension(toolyard::builtins::Builtins::new());
    let (probe, asked) =
        asking(agent.feature(toolyard::builtins::REQUEST_PERMISSIONS_TOOL, true), Decision::AllowForThread);
    let file = outside.path().join("made");
    let touch = exec(&format!("touch '{}'", file.display()));
    probe.call("exec_command", touch.clone()).await;
    assert!(!file.exists());
    probe
        .call("request_permissions", json!({"permissions": {"file_system": {"write": [outside.path()]}}}))
        .await;
    probe.call("exec_command", touch).await;
    assert_eq!((file.exists(), asked.lock().unwrap().len()), (true, 1));
}

#[tokio::test]
async fn a_running_command_asks_about_a_host_and_marks_the_thread() {
    let servers = [(); 2].map(|()| Server::start(|_| Response::new(200).body("served")).unwrap());
    let far = Far::new(&format!("sandbox.allowed_domains = ['{}']", servers[0].address()));
    let mut allowance = Allowance::default();
    allowance.network = true;
    let (probe, asked) = asking(agent(&far.builder().allowance(allowance).build().unwrap()), Decision::Allow);
    let script = format!(
        "no_proxy=none python3 -c \"import urllib.request as u; print(u.urlopen('{}').read())\"",
        servers[1].url()
    );
    let mut outside = Vec::new();
    for script in ["true", &script] {
        probe.call("exec_command", exec(script)).await;
        outside.push(probe.thread().context().has_outside_content());
    }
    assert_eq!((servers[1].requests().len(), outside), (1, vec![false, true]));
    has(&asked.lock().unwrap().concat(), &["`box`, the command connects to 127.0.0.1"]);
}

#[test]
fn an_approval_waits_for_another_process_and_ends_if_a_far_link_moves() {
    for is_moved in [false, true] {
        let far = Far::new("approval_policy = 'untrusted'");
        let call = Reply::call("exec_command", there(exec(&adding("link/new")))).id("a");
        let (yard, server) = Yard::serving([call, Reply::text("Done.")]);
        yard.configure(&far.key());
        let point = |target| {
            std::fs::create_dir(far.path(target)).unwrap();
            _ = std::fs::remove_file(far.path("link"));
            std::os::unix::fs::symlink(target, far.path("link")).unwrap();
        };
        point("shown");
        let ran = yard.run(&["run", "--suspend", "Go"]).says(&["`box`", "shown/new"]);
        assert_eq!(ran.status, Some(3));
        if is_moved {
            point("other");
        }
        yard.run(&["run", "--resume", &ran.thread.unwrap(), "--approve", "a"]).ok();
        has(
            &server.request(1).output("a"),
            &[if is_moved { "has changed since approval" } else { "Success" }],
        );
        assert_eq!(far.path("link/new").exists(), !is_moved);
    }
}
