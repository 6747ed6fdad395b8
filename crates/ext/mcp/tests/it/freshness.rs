//! Listings that go stale, from a server that never says so.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use toolyard_mcp::McpServer;
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::{Pause, Probe};

use crate::support::*;

/// What `tools/list` gives, and what it waits for first.
type Page = (Value, Option<Pause>);

struct Quiet {
    server: Server,
    page: Arc<Mutex<Page>>,
    probe: Probe,
    /// How many tools the host's filter has seen. It sees each whenever the offer is replaced.
    converted: Arc<AtomicUsize>,
}

fn page(names: &[&str], ttl: &Value) -> Value {
    let tools: Vec<_> = names.iter().map(|name| toolyard_testkit::mcp::tool(name, Value::Null)).collect();
    json!({"tools": tools, "ttlMs": ttl})
}

impl Quiet {
    async fn start(ttl: &Value) -> Self {
        let page = Arc::new(Mutex::new((page(&["a", "b"], ttl), None::<Pause>)));
        let served = Arc::clone(&page);
        let server = Server::start(move |request| {
            let request = request.json();
            let (result, pause) = match request["method"].as_str() {
                Some("tools/list") => served.lock().unwrap().clone(),
                Some("server/discover") => {
                    (json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}), None)
                }
                _ => (json!({"content": []}), None),
            };
            let response =
                Response::json(200, &json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
            pause.iter().fold(response, Response::after)
        })
        .unwrap();
        let converted = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&converted);
        let mcp = builder([McpServer::http("s", server.url()).startup_timeout(LONG)]).filter(move |_| {
            counter.fetch_add(1, SeqCst);
            true
        });
        let probe = Probe::of(mcp.build().unwrap());
        assert_eq!(tools(&probe).await, ["mcp__s.a", "mcp__s.b"]);
        Self { server, page, probe, converted }
    }

    fn listings(&self) -> usize {
        self.server.requests().iter().filter(|request| request.json()["method"] == "tools/list").count()
    }

    /// Two steps with a round trip each, so that a listing which the first began has reached the server.
    async fn steps(&self) {
        for _ in 0..2 {
            succeeds(&self.probe, "mcp__s.a").await;
        }
    }
}

#[tokio::test]
async fn a_stale_listing_is_read_again_at_a_step_that_does_not_wait_for_it() {
    let ttl = json!(3_600_000);
    let quiet = Quiet::start(&ttl).await;
    let pause = Pause::new();
    *quiet.page.lock().unwrap() = (page(&["a", "new"], &ttl), Some(pause.clone()));
    skip(Duration::from_secs(3000)).await;
    quiet.steps().await;
    assert_eq!(quiet.listings(), 1);

    skip(Duration::from_secs(600)).await;
    assert_eq!(tools(&quiet.probe).await, ["mcp__s.a", "mcp__s.b"]);
    eventually("it is listed again", async || quiet.listings() == 2).await;
    quiet.steps().await;
    pause.release();
    eventually("the new list is offered", async || tools(&quiet.probe).await == ["mcp__s.a", "mcp__s.new"])
        .await;
    assert_eq!(quiet.listings(), 2);
}

#[tokio::test]
async fn no_lifetime_is_so_short_that_every_step_lists() {
    for (ttl, kept) in [(json!(0), 5), (json!(-1), 5), (json!(null), 60), (json!("soon"), 60)] {
        let started = Instant::now();
        let quiet = Quiet::start(&ttl).await;
        for _ in 0..5 {
            quiet.steps().await;
        }
        let listings = quiet.listings();
        assert!(listings as u64 <= 1 + started.elapsed().as_secs() / kept, "{ttl}");
        skip(Duration::from_secs(kept)).await;
        eventually("it is listed again", async || {
            quiet.steps().await;
            quiet.listings() > listings
        })
        .await;
    }
}

#[tokio::test]
async fn the_same_tools_in_another_order_replace_nothing_and_a_failure_keeps_them() {
    let ttl = json!(600_000);
    let quiet = Quiet::start(&ttl).await;
    let list_until = async |page: Value, warned: bool| {
        quiet.page.lock().unwrap().0 = page;
        skip(Duration::from_secs(600)).await;
        eventually("the listing has ended", async || {
            quiet.probe.plan().await.diagnostics().concat().contains("could not be listed again") == warned
        })
        .await;
        assert_eq!(tools(&quiet.probe).await, ["mcp__s.a", "mcp__s.b"]);
    };
    list_until(json!({"resultType": "task"}), true).await;
    list_until(page(&["b", "a"], &json!(1e300)), false).await;
    assert_eq!((quiet.listings(), quiet.converted.load(SeqCst)), (3, 2));
}
