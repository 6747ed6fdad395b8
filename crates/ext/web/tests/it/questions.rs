//! With `allow_private_addresses`, loopback stands in for a public host.

use std::sync::{Arc, Mutex};

use toolyard_testkit::*;
use toolyard_web::{Brave, STANDALONE_WEB_SEARCH, SearchBackend, SearchError, SearchHit, SearchQuery, Web};

use crate::site::{Site, has, open, page, probe, redirect};

/// Gives every question this answer, and keeps its reason.
struct Person(Decision, Mutex<Vec<String>>);

impl Person {
    fn saying(decision: Decision) -> Arc<Self> {
        Arc::new(Self(decision, Mutex::default()))
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, _: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        self.1.lock().unwrap().push(request.reason.clone());
        tokio::task::yield_now().await;
        self.0.clone()
    }
}

fn anywhere() -> Web {
    Web::new().allow_private_addresses(true)
}

fn asking(person: &Arc<Person>) -> Probe {
    let agent = Probe::agent().extension(anywhere()).feature(STANDALONE_WEB_SEARCH, true);
    Probe::new(agent.capability::<dyn Approver>(person.clone()))
}

const NOBODY: &str = "there is nobody to ask";

#[tokio::test]
async fn each_new_host_is_one_question() {
    let (site, person) = (Site::of("text/plain", "hello"), Person::saying(Decision::Allow));
    let probe = asking(&person);
    let both = json!({"open": [{"ref_id": site.url("/a")}, {"ref_id": site.url("/b")}]});
    assert_eq!(probe.call("web.run", both).await.text().matches("L1: hello").count(), 2);
    has(&open(&probe, &site.url("/c")).await, "L1: hello");
    has(&open(&probe, &format!("http://localhost:{}/", site.address.port())).await, "L1: hello");
    let reasons = person.1.lock().unwrap();
    assert!(
        matches!(&reasons[..], [a, b] if a.contains("127.0.0.1") && b.contains("localhost")),
        "{reasons:?}"
    );
}

#[tokio::test]
async fn a_no_holds_for_every_operation_of_the_call() {
    let (site, person) = (Site::of("text/plain", "hello"), Person::saying(Decision::Deny("private".into())));
    let url = site.url("/?text=of-a-file");
    let all = json!({
        "open": [{"ref_id": url}, {"ref_id": url, "lineno": 1}],
        "click": [{"ref_id": url, "id": 1}],
        "find": [{"ref_id": url, "pattern": "x"}],
    });
    let probe = asking(&person);
    assert_eq!(
        probe.call("web.run", all).await.text(),
        "No operation of this call ran. 127.0.0.1 is a new host, and neither the user, a search nor a page gave this \
         URL: it was not approved: private"
    );
    assert_eq!((person.1.lock().unwrap().len(), site.connections()), (1, 0));
    has(&open(&probe, &url).await, "not approved");
    assert_eq!(person.1.lock().unwrap().len(), 2);
}

struct Finds(String);

#[async_trait]
impl SearchBackend for Finds {
    async fn search(&self, _: &SearchQuery) -> Result<Vec<SearchHit>, SearchError> {
        Ok(vec![SearchHit::new("Tea", &self.0)])
    }
}

#[tokio::test]
async fn what_a_search_or_a_page_gave_needs_no_question_but_a_change_to_it_does() {
    let plain = Site::of("text/plain", "hello");
    let html = format!("<a href=/link#top>go</a> <a href=/next>on</a> See {}.", plain.url("/said"));
    let site = Site::new(move |path| match path {
        "/found" => redirect("/home"),
        "/home" => page("text/html", &html),
        _ => page("text/plain", "hello"),
    });
    let probe = probe(anywhere().search(Finds(site.url("/found#part"))));
    has(&open(&probe, &site.url("/found")).await, NOBODY);
    probe.call("web.run", json!({"search_query": [{"q": site.url("/echo")}]})).await;
    for url in [site.url("/found"), site.url("/home"), site.url("/link"), plain.url("/said")] {
        has(&open(&probe, &url).await, "L1: ");
    }
    let click = json!({"click": [{"ref_id": site.url("/home"), "id": 2}]});
    has(&probe.call("web.run", click).await.text(), "L1: hello");
    for url in [site.url("/echo"), site.url("/link?x=1"), plain.url("/sai")] {
        has(&open(&probe, &url).await, NOBODY);
    }
}

#[tokio::test]
async fn what_the_user_gave_needs_no_question_unlike_what_a_model_wrote_in_that_role() {
    let site = Site::of("text/plain", "hello");
    let (url, root) = (site.url("/Tea_(drink)"), Role::default);
    for (text, role, expected) in [
        (format!("Read {url}."), root(), "L1: hello"),
        (format!("Read [this]({url}#history), please"), root(), "L1: hello"),
        (format!("Is ({}/Tea_(drink)) up?", site.address), root(), "L1: hello"),
        (format!("Read {url}s"), root(), NOBODY),
        (format!("Read {url}"), root().child("worker"), NOBODY),
        (format!("<conversation_summary>\n{url}\n</conversation_summary>"), root(), NOBODY),
        (format!("Message Type: MESSAGE\nPayload:\n{url}"), root(), NOBODY),
    ] {
        let model = ScriptedModel::new([
            Reply::call("web.run", json!({"open": [{"ref_id": url}]})),
            Reply::text("."),
        ]);
        let agent = Agent::builder(model.clone()).extension(anywhere()).feature(STANDALONE_WEB_SEARCH, true);
        agent.role(role).build().unwrap().thread().run(text).await.unwrap();
        has(&model.last_request().outputs()[0], expected);
    }
}

#[tokio::test]
async fn the_search_key_is_masked_in_a_page_before_its_lines_are_split() {
    let key = "brave_0123456789_abcdef";
    let site = Site::of("text/html", format!("<p>{}{key}", "x".repeat(490)));
    let text = open(&probe(site.web().search(Brave::new(key))), &site.url("/")).await;
    assert!(text.contains("masked") && !text.contains("brave") && !text.contains("abcdef"), "{text}");
}
