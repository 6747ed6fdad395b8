//! The proxy, with servers on this machine's loopback.

use std::sync::Arc;

use toolyard_extension_api::{Access, ApprovalPolicy, Decision, Environment, Permissions, SandboxMode};
use toolyard_sandbox::{Domain, LocalEnvironment};
use toolyard_testkit::loopback::{Response, Server};

use crate::approvals::Person;
use crate::running::Machine;

fn server() -> Server {
    Server::start(|request| Response::new(200).body([b"got ", request.body()].concat())).unwrap()
}

fn allowing(server: &Server) -> impl Fn(LocalEnvironment) -> LocalEnvironment {
    |local| local.allow_domain(server.address().to_string().parse().unwrap())
}

/// A script that posts to a URL through the proxy, even if it is on loopback.
fn post(url: &str) -> String {
    format!(
        "no_proxy=none python3 -c \"import urllib.request as u; print(u.urlopen('{url}', b'it').read().decode())\""
    )
}

#[tokio::test]
async fn a_listed_host_is_reached_plainly_and_through_a_tunnel() {
    let server = server();
    let machine = Machine::with(allowing(&server)).await;
    assert_eq!(machine.succeeds(&post(&format!("{}/a?b=c", server.url()))).await, "got it\n");
    let request = &server.requests()[0];
    assert_eq!((request.target(), request.header("host")), ("/a?b=c", Some(&*server.address().to_string())));

    let tunnel = format!(
        "python3 -c \"import http.client as h, os
c = h.HTTPConnection(os.environ['HTTPS_PROXY'][7:]); c.set_tunnel('{}')
for _ in 'ab': c.request('POST', '/', 'x' * 300000); print(len(c.getresponse().read()))\"",
        server.address()
    );
    assert_eq!(machine.succeeds(&tunnel).await, "300004\n300004\n");
}

#[tokio::test]
async fn only_a_listed_port_of_the_machines_loopback_is_reached_directly() {
    let (listed, other) = (server(), server());
    let machine = Machine::with(allowing(&listed)).await;
    let direct = |server: &Server| post(&server.url()).replace("no_proxy=none ", "");
    assert_eq!(machine.succeeds(&direct(&listed)).await, "got it\n");
    assert!(machine.note(&direct(&other)).await.contains("session of its own"));
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn another_host_is_a_question_for_the_call_or_the_thread() {
    let (listed, other) = (server(), server());
    let twice = format!("{0} && {0}", post(&other.url()));
    for (decision, questions) in [(Decision::Allow, 2), (Decision::AllowForThread, 1)] {
        let person = Person::saying(decision);
        let mut machine = Machine::asking(Some(&person), allowing(&listed)).await;
        for _ in 0..2 {
            machine.succeeds(&twice).await;
            machine.next_call().await;
        }
        let asked = person.asked();
        assert_eq!(
            (asked.len(), &asked[0].1),
            (questions, &Some(format!("connections to {}", other.address())))
        );
    }
}

#[tokio::test]
async fn a_refused_host_hears_nothing_and_the_model_is_told() {
    let (listed, other) = (server(), server());
    let [no, yes]: [Arc<Person>; 2] =
        [Decision::Deny("Not that one.".into()), Decision::Allow].map(Person::saying);
    let never = |local: LocalEnvironment| allowing(&listed)(local.approval_policy(ApprovalPolicy::Never));
    for (machine, cause) in [
        (Machine::asking(Some(&no), allowing(&listed)).await, "Not that one."),
        (Machine::asking(Some(&yes), never).await, "sandbox.allowed_domains"),
        (Machine::with(allowing(&listed)).await, "no approver"),
    ] {
        let note = machine.note(&post(&other.url())).await;
        assert!(
            note.contains(&format!("stopped a connection to {}", other.address())) && note.contains(cause),
            "{note}"
        );
    }
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_name_that_leads_to_a_private_address_needs_that_address_listed_too() {
    let server = server();
    // The system reads this name as 127.0.0.1, with no lookup.
    let name = format!("0x7f.1:{}", server.address().port());
    let named = |local: LocalEnvironment| local.allow_domain(name.parse().unwrap());
    let script = post(&format!("http://{name}/"));
    assert!(Machine::with(named).await.note(&script).await.contains("private address"));
    assert_eq!(server.connections(), 0);
    Machine::with(|local| allowing(&server)(named(local))).await.succeeds(&script).await;
}

#[tokio::test]
async fn a_connection_marks_the_thread_and_a_refused_or_unused_one_does_not() {
    let (listed, other) = (server(), server());
    let direct = post(&listed.url()).replace("no_proxy=none ", "");
    for (script, marks) in
        [(post(&listed.url()), true), (direct, true), (post(&other.url()), false), ("true".into(), false)]
    {
        let machine = Machine::with(allowing(&listed)).await;
        machine.run(&script).await;
        assert_eq!(machine.call.thread().has_outside_content(), marks, "{script}");
    }
}

#[tokio::test]
async fn a_command_that_has_the_whole_network_marks_the_thread() {
    let mut network = Permissions::default();
    network.network = true;
    let (confined, open) = (SandboxMode::WorkspaceWrite, SandboxMode::DangerFullAccess);
    for (mode, configured, access, decision, marks) in [
        (confined, false, Access::Default, Decision::Allow, false),
        (confined, true, Access::Default, Decision::Allow, true),
        (open, false, Access::Default, Decision::Allow, true),
        (confined, false, Access::Additional(network), Decision::Allow, true),
        (confined, false, Access::Escalated, Decision::Allow, true),
        (confined, false, Access::Escalated, Decision::Deny(String::new()), false),
    ] {
        let person = Person::saying(decision);
        let machine =
            Machine::asking(Some(&person), |local| local.sandbox_mode(mode).network(configured)).await;
        let mut command = machine.command("true", false);
        command.access = access.clone();
        drop(machine.local.spawn(&machine.call, command).await);
        assert_eq!(machine.call.thread().has_outside_content(), marks, "{mode:?}, {access:?}");
    }
}

#[test]
fn a_domain_is_read_strictly() {
    for (text, read) in
        [("Crates.IO.", "crates.io"), ("*.pypi.org:8443", "*.pypi.org:8443"), ("[::1]:80", "[::1]:80")]
    {
        assert_eq!(text.parse::<Domain>().unwrap().to_string(), read);
    }
    for text in
        ["", "*", "https://crates.io", "crates.io/x", "a..b", "a*.b", "a:b", "a:99999", "user@a", "::1"]
    {
        assert!(text.parse::<Domain>().unwrap_err().to_string().contains("write it like"), "{text}");
    }
}
