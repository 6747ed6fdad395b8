//! Links that do not start, die, hang or lie.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toolyard::environments::FileChange;
use toolyard::remote::RemoteEnvironment;
use toolyard::{
    ApprovalRequest, Approver, CancellationToken, Decision, Environment, ToolInvocation, async_trait,
};
use toolyard_testkit::Probe;

use super::{Far, HOLD, SERVE, agent, exec, has, in_call, there};
use crate::support::{Yard, signal};

const FACTS: &str = r#"{"Ok": {"cwd": {"Text": "/far"}, "never_asks": false, "fixed_shell": false, "login_shell": false,
    "secrets": [], "allowance": {"sandbox_mode": "workspace-write", "approval_policy": "on-request", "network": false,
    "allowed_domains": [], "approved_prefixes": [], "unconfined_prefixes": [],
    "commands": "Open", "file_changes": "Open"}}}"#;

fn scripted(script: &str) -> toolyard::remote::RemoteBuilder {
    RemoteEnvironment::builder("box", ["sh", "-c", script])
}

/// A script that greets with these facts, and goes on.
fn greeting(facts: &str, rest: &str) -> String {
    format!("echo toolyard-environment 3; echo '{}'; {rest}", facts.replace('\n', ""))
}

#[tokio::test]
async fn a_link_that_does_not_start_says_why() {
    let looser = greeting(&FACTS.replace("workspace-write", "danger-full-access"), "cat > /dev/null");
    for (script, cause) in [
        (
            "echo 'Permission denied (publickey).' >&2; exit 255",
            "255 (standard error: Permission denied (publickey).)",
        ),
        ("echo 'This account is not available.'", "code 0 (standard output: This account is not available.)"),
        ("yes", "no greeting of Toolyard's"),
        (
            "echo toolyard-environment 7; cat > /dev/null",
            "speaks version 7 of the protocol, and this one version 3",
        ),
        (r"printf 'toolyard-environment 3\r\n'; cat > /dev/null", "leave out `-t`"),
        ("echo toolyard-environment 3; echo '[]'", "greeting is malformed"),
        (&looser, "would allow more than this host"),
    ] {
        let error = scripted(script).build().unwrap().ready().await.unwrap_err().to_string();
        has(&error, &["cannot connect to the environment `box`", cause]);
    }
    let echo = scripted("cat").connect_timeout(Duration::from_millis(50)).build().unwrap();
    has(&echo.ready().await.unwrap_err().to_string(), &["no `toolyard environment` answered within 50ms"]);
}

#[tokio::test]
async fn a_banner_and_a_flood_on_standard_error_do_no_harm() {
    let far = Far::new("");
    let script = format!(r"printf 'Welcome!\n\377 no line end'; head -c 3000000 /dev/zero >&2; {SERVE}");
    let remote = RemoteEnvironment::builder("box", far.command(&script)).build().unwrap();
    assert_eq!(remote.cwd(), ".");
    remote.ready().await.unwrap();
    assert_eq!(remote.cwd(), far.0.work());
}

#[tokio::test]
async fn a_peer_that_breaks_the_protocol_loses_its_link() {
    // Frames on the first request's channel, once its first byte has come: a kind, the channel, and a length.
    let after_request =
        |frames: &str| format!("read a; read b; read c; head -c 40 > /dev/null; {frames}; cat > /dev/null");
    let head = r"\0\0\0\0\0\0\0\1";
    for (frames, cause) in [
        ("echo You have mail.".to_owned(), "not of the protocol"),
        (format!(r"printf '\373{head}\377\377\377\377'"), "not of the protocol"),
        (format!(r"printf '\373{head}\0\0\0\1xmail\377\377\377\376'"), "not of the protocol"),
        (format!(r"printf '\374{head}\0\0\0\0\377\377\377\377'"), "broke the protocol"),
        (format!(r"printf '\373{head}\0\0\0\3abc\377\377\377\374'"), "larger than the limit of 2 bytes"),
        (format!(r"printf '\372{head}\0\0\0\1x\377\377\377\376'"), "does not fit the protocol"),
    ] {
        let remote = scripted(&greeting(FACTS, &after_request(&frames))).build().unwrap();
        has(&remote.read("/far/file".as_ref(), 2).await.unwrap_err().to_string(), &["`box`", cause]);
    }
}

/// Runs a command that holds on, sends the far side a signal, and gives the call's output.
async fn lose(remote: RemoteEnvironment, far: Far, name: &'static str) -> String {
    let (probe, lifeline) = (Probe::new(agent(&remote)), far.lifeline());
    let ended = tokio::task::spawn_blocking(move || {
        lifeline.ends_after(|| far.signal(name));
        far
    });
    let output = probe.call("exec_command", exec(HOLD)).await.text();
    let far = ended.await.unwrap();
    has(&probe.call("exec_command", exec("echo back")).await.text(), &["code 0", "back"]);
    assert_eq!(far.links().len(), 2);
    output
}

#[tokio::test]
async fn a_killed_link_fails_its_call_ends_its_commands_and_is_made_again() {
    let far = Far::new("");
    let output = lose(far.builder().build().unwrap(), far, "KILL").await;
    has(&output, &["the link to the environment `box` was lost: its program was ended by signal 9"]);
}

#[tokio::test]
async fn so_does_one_that_hangs() {
    let far = Far::new("");
    let output =
        lose(far.builder().silence_timeout(Duration::from_secs(4)).build().unwrap(), far, "STOP").await;
    has(&output, &["was lost: the other side did not answer for 4s"]);
}

#[test]
fn the_far_side_ends_the_commands_of_a_host_that_hangs() {
    let far = Far::new("");
    let (yard, lifeline) =
        (Yard::with_config(far.key() + "environments.box.silence_timeout_ms = 4000"), far.lifeline());
    let host = yard.command(&["call", "exec_command", &there(exec(HOLD)).to_string()]).spawn().unwrap();
    lifeline.ends_after(|| signal("STOP", &host));
    signal("CONT", &host);
    has(&String::from_utf8_lossy(&host.wait_with_output().unwrap().stdout), &["`box` was lost"]);
}

#[tokio::test]
async fn heartbeats_keep_a_quiet_link() {
    let far = Far::new("");
    let remote = far.builder().silence_timeout(Duration::from_secs(3)).build().unwrap();
    has(&Probe::new(agent(&remote)).call("exec_command", exec("sleep 5; echo woke")).await.text(), &["woke"]);
}

#[tokio::test]
async fn a_cancel_ends_the_command_and_keeps_the_link() {
    let far = Far::new("");
    let (probe, lifeline) = (Probe::new(agent(&far.builder().build().unwrap())), far.lifeline());
    let cancellation = CancellationToken::new();
    let canceller = cancellation.clone();
    let ended = tokio::task::spawn_blocking(move || lifeline.ends_after(|| canceller.cancel()));
    probe.thread().call("exec_command", &exec(HOLD).to_string(), cancellation).await.unwrap();
    ended.await.unwrap();
    has(&probe.call("exec_command", json!({"cmd": "echo back"})).await.text(), &["back"]);
    assert_eq!(far.links().len(), 1);
}

#[tokio::test]
async fn a_commit_whose_link_dies_is_in_doubt_and_is_not_sent_again() {
    struct Killer(Arc<Far>);

    #[async_trait]
    impl Approver for Killer {
        async fn approve(&self, _: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
            self.0.signal("KILL");
            std::future::pending().await
        }
    }
    let far = Arc::new(Far::new("approval_policy = 'untrusted'"));
    let (remote, path) = (far.builder().build().unwrap(), far.path("new"));
    let agent = agent(&remote).capability::<dyn Approver>(Arc::new(Killer(Arc::clone(&far))));
    let output = in_call(agent, move |call| {
        let (remote, change) = (remote.clone(), FileChange::Create { path: path.clone(), new: Vec::new() });
        async move { remote.commit(&call, vec![change]).await.unwrap_err().to_string() }
    });
    has(&output.await, &["was lost", "may or may not have been applied"]);
    assert_eq!((far.links().len(), far.path("new").exists()), (1, false));
}

#[tokio::test]
async fn a_link_that_comes_back_in_another_folder_is_refused() {
    let far = Far::new("");
    let remote =
        RemoteEnvironment::builder("box", far.command(r#"mkdir "$1/$$"; exec "$0" environment -C "$1/$$""#));
    let remote = remote.build().unwrap();
    remote.ready().await.unwrap();
    remote.close().await;
    has(&remote.ready().await.unwrap_err().to_string(), &["it now works in"]);
}
