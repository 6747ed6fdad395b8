use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use toolyard_testkit::json;
use toolyard_web::{Brave, SearchBackend, SearchHit, SearchQuery, Searxng};

const KEY: &str = "BSA-secret-token";

/// Answers one request on a loopback port. The handle gives the request's head.
fn serve(status: &'static str, body: impl ToString) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, body) = (format!("http://{}", listener.local_addr().unwrap()), body.to_string());
    let handle = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|l| !l.is_empty()).collect();
        let length = body.len();
        let _ = write!(
            stream,
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        head
    });
    (url, handle)
}

#[tokio::test]
async fn searxng_is_asked_in_its_format_and_other_domains_are_dropped() {
    let results = json!({"query": "q", "unresponsive_engines": [["bing", "timeout"]], "results": [
        {"url": "https://a.example.org/1", "title": "One", "content": "First", "publishedDate": "2026-01-02T00:00:00"},
        {"url": "https://notexample.org/", "title": "Other", "content": ""},
        {"url": null, "title": "No address"},
        {"url": "https://b.example/", "title": "Two", "publishedDate": null},
    ]});
    let (url, request) = serve("200 OK", results);
    let query =
        SearchQuery::new("rust").with_recency_days(7).with_domains(["Example.org", "https://b.example/"]);
    let hits = Searxng::new(format!("{url}/searx/")).search(&query).await.unwrap();
    let one = SearchHit::new("One", "https://a.example.org/1").with_snippet("First");
    assert_eq!(
        hits,
        [one.with_published("2026-01-02T00:00:00"), SearchHit::new("Two", "https://b.example/")]
    );
    assert_eq!(
        request.join().unwrap()[0],
        "GET /searx/search?q=rust+site%3Aexample.org+OR+site%3Ab.example&format=json&time_range=month HTTP/1.1"
    );
}

#[tokio::test]
async fn a_query_stays_text() {
    let (url, request) = serve("200 OK", json!({"results": []}));
    assert_eq!(Searxng::new(url).search(&SearchQuery::new("!!g a&format=csv#\r\n:fr é")).await, Ok(vec![]));
    assert_eq!(
        request.join().unwrap()[0],
        "GET /search?q=%22%21%21g%22+a%26format%3Dcsv%23+%22%3Afr%22+%C3%A9&format=json HTTP/1.1"
    );
}

#[tokio::test]
async fn searxng_failures_name_their_cause() {
    let engines = json!({"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}).to_string();
    for (status, body, cause) in [
        ("403 Forbidden", String::new(), "`json` under `search.formats`"),
        ("200 OK", "<html>".into(), "did not answer with search results"),
        ("200 OK", engines, "bing: CAPTCHA"),
        ("200 OK", " ".repeat((10 << 20) + 1), "limit of 10485760 bytes"),
    ] {
        let error = Searxng::new(serve(status, body).0).search(&SearchQuery::new("q")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn brave_is_asked_in_its_format() {
    let found = json!({"title": "One", "url": "https://example.org/", "description": "First", "page_age": "2026-01-02"});
    let (url, request) =
        serve("200 OK", json!({"type": "search", "web": {"type": "search", "results": [found]}}));
    let hits =
        Brave::new(KEY).base_url(url).search(&SearchQuery::new("a&b").with_recency_days(7)).await.unwrap();
    assert_eq!(
        hits,
        [SearchHit::new("One", "https://example.org/").with_snippet("First").with_published("2026-01-02")]
    );
    let head = request.join().unwrap();
    assert_eq!(
        head[0],
        "GET /web/search?q=a%26b&result_filter=web&text_decorations=false&freshness=pw HTTP/1.1"
    );
    assert!(head.contains(&format!("x-subscription-token: {KEY}")));

    let (url, _) = serve("200 OK", json!({"type": "search"}));
    assert_eq!(Brave::new(KEY).base_url(url).search(&SearchQuery::new("q")).await, Ok(vec![]));
}

#[tokio::test]
async fn brave_failures_name_their_cause_and_never_the_key() {
    for (status, cause) in [
        ("401 Unauthorized", "check the key"),
        ("429 Too Many Requests", "fewer searches"),
        ("302 Found\r\nlocation: /elsewhere", "redirects are not followed"),
        ("200 OK", "did not answer with search results"),
    ] {
        let brave = Brave::new(KEY).base_url(serve(status, json!({"web": KEY})).0);
        let error = brave.search(&SearchQuery::new("q")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!format!("{brave:?} {error:?}").contains(KEY));
    }
}

#[tokio::test]
async fn bad_input_is_refused_before_any_request() {
    let q = || SearchQuery::new("q");
    for (key, query, cause) in [
        (KEY, q().with_domains(["a.example OR b"]), "is not a domain"),
        (KEY, SearchQuery::new("word ".repeat(51)), "50 words"),
        ("two\nlines", q(), "not one line"),
        (KEY, q(), "not an http(s) URL"),
    ] {
        let error = Brave::new(key).base_url("nowhere").search(&query).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
