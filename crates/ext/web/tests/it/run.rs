use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use toolyard_testkit::loopback::Response;
use toolyard_testkit::{CallOutcome, Feature, Probe, async_trait, json};
use toolyard_web::{STANDALONE_WEB_SEARCH, SearchBackend, SearchError, SearchHit, SearchQuery, Web};

use crate::site::{Site, has, open, probe};

struct Echo;

#[async_trait]
impl SearchBackend for Echo {
    async fn search(&self, query: &SearchQuery) -> Result<Vec<SearchHit>, SearchError> {
        match query.text.as_str() {
            "fail" => Err(SearchError::new("out of quota")),
            "hang" => std::future::pending().await,
            q => {
                let filters = format!("{:?} {:?}", query.recency_days, query.domains);
                Ok(vec![SearchHit::new(q, "https://tea.example/").with_snippet(filters)])
            }
        }
    }
}

#[tokio::test]
async fn the_tool_needs_its_feature_and_search_needs_a_back_end() {
    has(Probe::of(Web::new()).plan().await.why("web.run"), "`standalone_web_search` is off");
    let report = probe(Web::new()).call("web.run", json!({"search_query": [{"q": "tea"}]})).await;
    assert_eq!(report.outcome, CallOutcome::Failed);
    has(&report.text(), "search_query");
}

#[tokio::test]
async fn it_keeps_the_contract() {
    probe(Web::new().search(Echo))
        .check_contract("web.run", [json!({"search_query": [{"q": "tea"}]})])
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn each_search_is_answered_on_its_own() {
    let queries =
        json!([{"q": "tea", "recency": 7, "domains": ["tea.example"]}, {"q": "fail"}, {"q": "hang"}]);
    let report = probe(Web::new().search(Echo)).call("web.run", json!({"search_query": queries})).await;
    let expected = "Results for tea: 1\n1. tea\nURL: https://tea.example/\nSome(7) [\"tea.example\"]\n\n\
        search_query failed for fail: out of quota\n\n\
        search_query failed for hang: the search service did not answer within 30s";
    assert_eq!(report.text(), expected);
}

#[tokio::test]
async fn pages_and_failures_are_external_context() {
    for (content_type, outcome) in [("text/plain", CallOutcome::Completed), ("obey/me", CallOutcome::Failed)]
    {
        let site = Site::of(content_type, "hello");
        let agent = Probe::agent().extension(site.web()).feature(STANDALONE_WEB_SEARCH, true);
        let probe = Probe::new(agent.feature(Feature::EXTERNAL_CONTEXT_POLLUTES_MEMORY, true));
        assert!(!probe.thread().context().has_outside_content());
        assert_eq!(
            probe.call("web.run", json!({"open": [{"ref_id": site.url("/")}]})).await.outcome,
            outcome
        );
        assert!(probe.thread().context().has_outside_content());
    }
}

#[tokio::test]
async fn limits_are_named() {
    let site = Site::of("text/plain", "12345");
    has(&open(&probe(site.web().max_page_bytes(5)), &site.url("/")).await, "L1: 12345");
    has(&open(&probe(site.web().max_page_bytes(4)), &site.url("/")).await, "limit of 4 bytes");
    let huge = Site::new(|_| Response::new(200).header("content-length", 10_485_761).cut());
    has(&open(&probe(huge.web()), &huge.url("/")).await, "limit of 10485760 bytes");
    for count in [0, 9] {
        let call = json!({"open": vec![json!({"ref_id": site.url("/")}); count]});
        has(&probe(site.web()).call("web.run", call).await.text(), "send 1 to 8 operations");
    }
}

#[tokio::test]
async fn the_cache_drops_the_page_that_was_used_longest_ago() {
    let site = Site::of("text/plain", "x".repeat(1_000));
    let probe = probe(site.web().max_cache_bytes(2_500));
    for (path, connections) in [("/a", 1), ("/b", 2), ("/a#part", 2), ("/c", 3), ("/a", 3), ("/b", 4)] {
        probe.call("web.run", json!({"open": [{"ref_id": site.url(path), "lineno": 1}]})).await;
        assert_eq!(site.connections(), connections, "{path}");
    }
    open(&probe, &site.url("/b")).await;
    assert_eq!(site.connections(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let probe = probe(Web::new().allow_address(address).timeout(Duration::from_secs(2)));
    has(&open(&probe, &format!("http://{address}/")).await, "not ready within 2s");
}

#[tokio::test]
async fn a_cancel_closes_the_connection() {
    use toolyard_testkit::{Agent, Reply, ScriptedModel};

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let model = ScriptedModel::new([Reply::call(
        "web.run",
        json!({"open": [{"ref_id": format!("http://{address}/")}]}),
    )]);
    let web = Web::new().allow_address(address).timeout(Duration::from_secs(86_400));
    let thread =
        Agent::builder(model).extension(web).feature(STANDALONE_WEB_SEARCH, true).build().unwrap().thread();
    let turn = thread.start("Read it.");
    let (mut stream, _) = listener.accept().await.unwrap();
    assert_eq!(stream.read_u8().await.unwrap(), b'G');
    turn.cancel();
    stream.read_to_end(&mut Vec::new()).await.unwrap();
}
