//! A name that means a tenant's server never comes to mean another.

use std::fs;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::*;

/// An agent whose own server has this name.
fn sharing(crm: &Crm, name: &str, folder: &TempDir) -> AgentBuilder {
    let defaults = Defaults::new().mcp(crm.mcp(name, "host").build().unwrap());
    Agent::builder(asking_model()).extension(defaults).thread_store(FileStore::new(folder.path()))
}

/// The id of a closed thread that has had a turn.
async fn finished(options: ThreadOptions) -> String {
    let thread = options.start();
    thread.run("Who?").await.unwrap();
    let id = thread.id().to_owned();
    thread.close().await.unwrap();
    id
}

#[tokio::test]
async fn a_tenants_server_wholly_replaces_a_shared_one_of_its_name_or_namespace() {
    for shared in ["crm", "crm."] {
        let (crm, folder) = (Crm::start(), TempDir::new().unwrap());
        let agent = sharing(&crm, shared, &folder).strict_names().build().unwrap();
        let probe = probe(&agent, &crm.tenant("acme"));
        assert_eq!(
            mcp_tools(probe.thread()).await,
            ["mcp__crm.only_acme", "mcp__crm.refund", "mcp__crm.whoami"]
        );
        has(
            &probe.plan().await.diagnostics().concat(),
            &format!("server `{shared}` is left out of this thread"),
        );
        has(&told(probe.thread(), "list_mcp_resources", json!({})).await, "crm://acme");
        assert_eq!([crm.callers("initialize"), crm.callers("resources/list")], [["acme"], ["acme"]]);

        has(&agent.thread().run("Who?").await.unwrap().text, "I am host");
        has(&probe.thread().run("Who?").await.unwrap().text, "I am acme");
    }
}

#[tokio::test]
async fn a_thread_and_its_fork_resume_only_for_their_tenant() {
    let (crm, folder) = (Crm::start(), TempDir::new().unwrap());
    let agent = sharing(&crm, "crm", &folder).build().unwrap();
    let (threads, of) = (agent.threads().unwrap(), |who| agent.thread_options().tenant(crm.tenant(who)));
    let (owned, free) = (finished(of("acme")).await, finished(agent.thread_options()).await);
    let fork = threads.fork(&owned, Some(0)).await.unwrap();
    for id in [&owned, &fork] {
        assert_eq!(threads.tenant(id).await.unwrap().as_deref(), Some("acme"));
        for options in [of("zeta"), agent.thread_options()] {
            assert!(matches!(options.resume(id).await, Err(LogError::WrongTenant(_))));
        }
        has(&of("acme").resume(id).await.unwrap().run("Who?").await.unwrap().text, "I am acme");
    }
    assert_eq!(threads.tenant(&free).await.unwrap(), None);
    assert!(matches!(of("acme").resume(&free).await, Err(LogError::WrongTenant(_))));
}

#[tokio::test]
async fn a_tenant_in_a_later_format_opens_for_nobody() {
    let (crm, folder) = (Crm::start(), TempDir::new().unwrap());
    let agent = sharing(&crm, "crm", &folder).build().unwrap();
    let id = finished(agent.thread_options().tenant(Tenant::new("acme"))).await;
    let path = folder.path().join(format!("{id}.jsonl"));
    let log = fs::read_to_string(&path).unwrap();
    // The order of the keys depends on serde_json's features.
    let record = log.lines().find(|line| line.contains(r#""key":"agent.tenant""#)).unwrap();
    has(record, r#""version":1"#);
    fs::write(&path, log.replace(record, &record.replace(r#""version":1"#, r#""version":2"#))).unwrap();
    for options in [agent.thread_options(), agent.thread_options().tenant(Tenant::new("acme"))] {
        has(&options.resume(&id).await.unwrap_err().to_string(), "format version 2");
    }
}

#[tokio::test]
async fn a_server_that_the_tenant_no_longer_has_is_not_replaced_by_a_shared_one() {
    let (crm, folder) = (Crm::start(), TempDir::new().unwrap());
    let before = sharing(&crm, "docs", &folder).build().unwrap();
    let id = finished(before.thread_options().tenant(crm.tenant("acme"))).await;

    let agent = sharing(&crm, "crm", &folder).build().unwrap();
    let bare = || agent.thread_options().tenant(Tenant::new("acme"));
    for _ in 0..2 {
        let thread = bare().resume(&id).await.unwrap();
        has(&thread.run("Who?").await.unwrap().text, "unsupported call");
        has(&delegate(&thread, "Who?").await.1, "unsupported call");
        has(&told(&thread, "list_mcp_resources", json!({})).await, "unsupported call");
        thread.close().await.unwrap();
    }
    assert_eq!(crm.callers("tools/call"), ["acme"]);
    has(&bare().start().run("Who?").await.unwrap().text, "I am host");
}

/// Approves for the thread, and keeps the tenant of each question.
#[derive(Default)]
struct Generous(Mutex<Vec<String>>);

#[async_trait]
impl Approver for Generous {
    async fn approve(&self, call: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
        self.0.lock().unwrap().push(Tenant::of(call.thread()).unwrap().id().into());
        Decision::AllowForThread
    }
}

fn refunding(crm: &Crm, folder: &TempDir) -> AgentBuilder {
    let reply = Reply::from_fn(|request| match request.items().last().and_then(ResponseItem::output_kind) {
        None => Reply::call("mcp__crm.refund", json!({})),
        Some(_) => Reply::text(request.outputs().pop().unwrap()),
    });
    let agent = Agent::builder(ScriptedModel::new([reply.repeated()]));
    agent.extension(crm.mcp("crm", "host").build().unwrap()).thread_store(FileStore::new(folder.path()))
}

#[tokio::test]
async fn a_standing_approval_passes_neither_to_another_tenant_nor_to_a_server_that_takes_the_name() {
    let (crm, folder, approver) = (Crm::start(), TempDir::new().unwrap(), Arc::<Generous>::default());
    let agent = refunding(&crm, &folder).capability::<dyn Approver>(approver.clone()).build().unwrap();
    let id = finished(agent.thread_options().tenant(Tenant::new("acme"))).await;
    finished(agent.thread_options().tenant(crm.tenant("zeta"))).await;
    for _ in 0..2 {
        let thread = agent.thread_options().tenant(crm.tenant("acme")).resume(&id).await.unwrap();
        thread.run("Again.").await.unwrap();
    }
    assert_eq!(crm.callers("tools/call"), ["host", "zeta", "acme", "acme"]);
    assert_eq!(*approver.0.lock().unwrap(), ["acme", "zeta", "acme"]);
}

#[tokio::test]
async fn a_waiting_call_runs_only_on_the_server_that_it_was_approved_for() {
    let (crm, folder) = (Crm::start(), TempDir::new().unwrap());
    let agent = refunding(&crm, &folder).wait_for_answers().build().unwrap();
    let (own, bare) = (crm.tenant("acme"), Tenant::new("acme"));
    for (asked, resumed, result) in
        [(&bare, &own, "has changed"), (&own, &bare, "unsupported call"), (&own, &own, "I am acme")]
    {
        let thread = agent.thread_options().tenant(asked.clone()).start();
        assert!(matches!(thread.run("Refund.").await, Err(TurnError::Waiting(_))));
        let (id, call) = (thread.id().to_owned(), thread.questions().remove(0).call_id);
        thread.close().await.unwrap();
        let thread = agent.thread_options().tenant(resumed.clone()).resume(&id).await.unwrap();
        thread.answer(call, Decision::Allow).await.unwrap();
        has(&thread.go_on().finish().await.unwrap().text, result);
    }
    assert_eq!(crm.callers("tools/call"), ["acme"]);
}
