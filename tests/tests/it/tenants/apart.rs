//! Everything that an agent's threads have in common.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tempfile::TempDir;
use toolyard::layers::Cache;
use toolyard::memories::{MEMORIES, Memories};
use toolyard::web::{STANDALONE_WEB_SEARCH, Web};

use super::*;

fn all_files(folder: &Path) -> String {
    fs::read_dir(folder).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

#[tokio::test]
async fn each_tenant_plans_finds_scripts_and_reads_only_its_own() {
    const SCRIPT: &str =
        "for (const found of await searchTools('ledger access only')) text(found.declaration);
        text((await tools.mcp__crm__whoami({})).content[0].text);";
    let crm = Crm::start();
    // Beside the empty set of the defaults.
    let agent = agent().extension(crm.mcp("docs", "host").build().unwrap()).strict_names();
    let agent = agent.feature(Feature::CODE_MODE, true).build().unwrap();
    let tenants = [crm.tenant("acme"), crm.tenant("zeta")];
    for tenant in tenants.iter().chain(&tenants) {
        let (who, thread) = (tenant.id(), agent.thread_options().id("same").tenant(tenant.clone()).start());
        let tools = mcp_tools(&thread).await.join(" ");
        has(&tools, "mcp__docs.only_host");
        is_only_of(&tools, who);
        for (tool, input) in [
            ("mcp__crm.whoami", json!({})),
            ("tool_search", json!({"query": "only_acme only_zeta ledger"})),
            ("exec", json!(SCRIPT)),
            ("list_mcp_resources", json!({})),
            ("read_mcp_resource", json!({"server": "crm", "uri": "crm://"})),
        ] {
            is_only_of(&told(&thread, tool, input).await, who);
        }
        has(&told(&thread, "mcp__docs.whoami", json!({})).await, "I am host");

        let stranger = agent.thread();
        assert!(mcp_tools(&stranger).await.iter().all(|tool| tool.starts_with("mcp__docs.")));
        has(&told(&stranger, "mcp__crm.whoami", json!({})).await, "unsupported call");
        has(
            &told(&stranger, "read_mcp_resource", json!({"server": "crm", "uri": "x"})).await,
            "unknown MCP server",
        );
    }
    let mut connections = crm.callers("initialize");
    connections.sort_unstable();
    assert_eq!(connections, ["acme", "host", "zeta"]);
}

#[tokio::test]
async fn equal_listings_share_a_plan_but_not_a_connection() {
    let (crm, agent) = (Crm::start(), agent().build().unwrap());
    let probes = ["acme", "zeta"].map(|who| {
        let mcp = Mcp::builder().server(crm.server("crm", who).enabled_tools(["whoami"])).build().unwrap();
        probe(&agent, &Tenant::new(who).with(mcp))
    });
    for _ in 0..2 {
        let [first, second] = probes.each_ref().map(|probe| probe.call("mcp__crm.whoami", json!({})));
        let (first, second) = tokio::join!(first, second);
        is_only_of(&first.text(), "acme");
        is_only_of(&second.text(), "zeta");
    }
}

#[tokio::test]
async fn a_cached_listing_serves_only_the_token_that_got_it() {
    let (crm, folder, agent) = (Crm::start(), TempDir::new().unwrap(), agent().build().unwrap());
    let optional = |account| {
        let mcp = Mcp::builder().server(crm.server("crm", account).required(false)).cache_dir(folder.path());
        mcp.startup_wait(Duration::from_secs(600)).build().unwrap()
    };
    let mcps = ["acme", "zeta", "refused"].map(optional);
    let tools =
        async |mcp: &Mcp| mcp_tools(probe(&agent, &Tenant::new("t").with(mcp.clone())).thread()).await;
    let later = optional("acme");
    is_only_of(&tools(&mcps[0]).await.concat(), "acme");
    is_only_of(&tools(&mcps[1]).await.concat(), "zeta");
    assert_eq!(tools(&mcps[2]).await, [""; 0]);
    has(mcps[2].servers()[0].error.as_deref().unwrap(), "401");
    drop(crm);
    is_only_of(&tools(&later).await.concat(), "acme");
    assert!(later.servers()[0].cached && !all_files(folder.path()).contains("token-0123"));
}

#[tokio::test]
async fn a_token_that_its_server_quotes_reaches_no_model_event_or_log() {
    let (crm, folder) = (Crm::start(), TempDir::new().unwrap());
    let calls =
        Reply::search(json!({"query": "whoami"})).and(Reply::call("mcp__crm.whoami", json!({})).id("who"));
    let model = ScriptedModel::new([calls, Reply::text("Done.")]);
    let agent = Agent::builder(model.clone()).extension(Defaults::new());
    let agent = agent.thread_store(FileStore::new(folder.path())).build().unwrap();
    let tenant = crm.tenant("acme").with_secrets(["a-password-of-acme's"]);
    let probe = probe(&agent, &tenant);
    probe.thread().run("Go.").await.unwrap();
    has(&model.request(1).output("who"), "I am acme, by [masked secret]");
    let seen = format!("{:?} {:?} {tenant:?}", model.request(1).prompt(), probe.events());
    let log = all_files(folder.path());
    has(&log, "Signed in with [masked secret]");
    assert!(!seen.contains("token-0123") && !log.contains("token-0123"), "{log}");
    assert_eq!(probe.thread().context().secrets().mask("a-password-of-acme's"), Secrets::MASK);
}

#[tokio::test]
async fn a_rule_about_the_source_covers_a_tenants_tools() {
    let (crm, rules) = (Crm::start(), ToolRules::new().remove(ToolSelector::source("Mcp")));
    let probe = probe(&agent().policy(rules).build().unwrap(), &crm.tenant("acme"));
    assert_eq!(mcp_tools(probe.thread()).await, [""; 0]);
    assert!(probe.plan().await.omitted().contains(&"mcp__crm.whoami".into()));
}

#[tokio::test]
async fn a_result_cache_across_threads_stops_at_the_tenant() {
    let runs = AtomicUsize::new(0);
    let count = move |_: NoArguments, _| std::future::ready(Ok(runs.fetch_add(1, Ordering::SeqCst)));
    let agent = Probe::agent().tool(tool_fn("count", "Count.", count).read_only());
    let agent = agent.layer("count", Cache::new(Duration::from_secs(600)).across_threads()).build().unwrap();
    let mut seen = Vec::new();
    for tenant in [Some("acme"), Some("zeta"), None, Some("acme"), None] {
        let options = tenant.map(Tenant::new).into_iter().fold(agent.thread_options(), ThreadOptions::tenant);
        seen.push(told(&options.start(), "count", json!({})).await);
    }
    assert_eq!(seen, ["0", "1", "2", "0", "2"]);
}

#[tokio::test]
async fn memories_are_each_tenants_own_whatever_its_id() {
    let root = TempDir::new().unwrap();
    let agent = Probe::agent().extension(Memories::new(root.path().join("notes"))).feature(MEMORIES, true);
    let agent = agent.build().unwrap();
    let thread = |tenant: Option<&str>| {
        tenant.map(Tenant::new).into_iter().fold(agent.thread_options(), ThreadOptions::tenant).start()
    };
    let tenants = [None, Some("acme"), Some("ACME"), Some(""), Some(".."), Some("../../out"), Some("%2e%2e")];
    let name = |index| format!("2026-03-14T09-30-00-note-{index}.md");
    for (index, tenant) in tenants.into_iter().enumerate() {
        told(&thread(tenant), "memories.add_ad_hoc_note", json!({"filename": name(index), "note": "Tabs."}))
            .await;
    }
    for (index, tenant) in tenants.into_iter().enumerate() {
        let found = told(&thread(tenant), "memories.search", json!({"queries": ["Tabs"]})).await;
        has(&found, &name(index));
        assert_eq!(found.matches("-note-").count(), 1, "{found}");
    }
    has(&told(&thread(None), "memories.list", json!({"path": ".tenants"})).await, "hidden");
    assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
}

#[tokio::test]
async fn a_page_and_its_cookie_stay_with_the_thread_that_opened_it() {
    let site = Server::start(|_| {
        Response::new(200).header("content-type", "text/plain").header("set-cookie", "visit=1").body("Hello")
    });
    let site = site.unwrap();
    let agent = Probe::agent().extension(Web::new().allow_address(site.address()));
    let agent = agent.feature(STANDALONE_WEB_SEARCH, true).build().unwrap();
    for tenant in ["acme", "zeta"] {
        let probe = probe(&agent, &Tenant::new(tenant));
        has(&told(probe.thread(), "web.run", json!({"open": [{"ref_id": site.url()}]})).await, "Hello");
    }
    let cookies: Vec<_> = site.requests().iter().map(|request| request.header("cookie").is_some()).collect();
    assert_eq!(cookies, [false, false]);
}

#[tokio::test]
async fn a_child_has_its_parents_tenant_and_can_be_resumed_for_no_other() {
    let (crm, folder) = (Crm::start(), TempDir::new().unwrap());
    let agent = Agent::builder(asking_model()).extension(Defaults::new());
    let agent = agent.thread_store(FileStore::new(folder.path())).build().unwrap();
    for who in ["acme", "zeta"] {
        let parent = agent.thread_options().tenant(crm.tenant(who)).start();
        let (child, answer) = delegate(&parent, "Who are you?").await;
        has(&answer, &format!("I am {who}, by [masked secret]"));
        parent.close().await.unwrap();
        assert!(matches!(agent.resume(&child).await, Err(LogError::WrongTenant(_))));
    }
    assert_eq!(crm.callers("initialize"), ["acme", "zeta"]);
}

/// Closes its channel when it is dropped.
struct Pool(#[expect(dead_code, reason = "only its end matters")] tokio::sync::oneshot::Sender<()>);

impl TenantPart for Pool {}

#[tokio::test]
async fn nothing_that_a_thread_has_used_keeps_its_tenant_alive() {
    let (crm, (pool, dropped)) = (Crm::start(), tokio::sync::oneshot::channel());
    let agent = Agent::builder(asking_model()).extension(Defaults::new());
    let agent = agent.feature(Feature::CODE_MODE, true).build().unwrap();
    let thread = agent.thread_options().tenant(crm.tenant("acme").with(Pool(pool))).start();
    has(&thread.run("Who?").await.unwrap().text, "I am acme");
    has(&delegate(&thread, "Who?").await.1, "I am acme");
    has(&told(&thread, "exec", json!("text(await tools.mcp__crm__whoami({}))")).await, "I am acme");
    has(&told(&thread, "tool_search", json!({"query": "whoami"})).await, "whoami");
    drop(thread);
    // The deadline only turns a hang into a failure.
    assert!(tokio::time::timeout(Duration::from_secs(60), dropped).await.is_ok());
    assert_eq!(mcp_tools(&agent.thread()).await, [""; 0]);
}
