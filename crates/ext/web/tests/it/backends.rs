use toolyard_testkit::json;
use toolyard_testkit::loopback::{Response, Server};
use toolyard_web::{Brave, SearchBackend, SearchHit, SearchQuery, Searxng};

const KEY: &str = "BSA-secret-token";

/// Gives every request this answer.
fn serve(status: u16, body: impl ToString) -> (String, Server) {
    let response = Response::new(status).header("location", "/elsewhere").body(body.to_string());
    let server = Server::start(move |_| response.clone()).unwrap();
    (server.url(), server)
}

#[tokio::test]
async fn searxng_is_asked_in_its_format_and_other_domains_are_dropped() {
    let results = json!({"query": "q", "unresponsive_engines": [["bing", "timeout"]], "results": [
        {"url": "https://a.example.org/1", "title": "One", "content": "First", "publishedDate": "2026-01-02T00:00:00"},
        {"url": "https://notexample.org/", "title": "Other", "content": ""},
        {"url": null, "title": "No address"},
        {"url": "https://b.example/", "title": "Two", "publishedDate": null},
    ]});
    let (url, server) = serve(200, results);
    let query =
        SearchQuery::new("rust").with_recency_days(7).with_domains(["Example.org", "https://b.example/"]);
    let hits = Searxng::new(format!("{url}/searx/")).search(&query).await.unwrap();
    let one = SearchHit::new("One", "https://a.example.org/1").with_snippet("First");
    assert_eq!(
        hits,
        [one.with_published("2026-01-02T00:00:00"), SearchHit::new("Two", "https://b.example/")]
    );
    assert_eq!(
        server.requests()[0].target(),
        "/searx/search?q=rust+site%3Aexample.org+OR+site%3Ab.example&format=json&time_range=month"
    );
}

#[tokio::test]
async fn a_query_stays_text() {
    let (url, server) = serve(200, json!({"results": []}));
    assert_eq!(Searxng::new(url).search(&SearchQuery::new("!!g a&format=csv#\r\n:fr é")).await, Ok(vec![]));
    assert_eq!(
        server.requests()[0].target(),
        "/search?q=%22%21%21g%22+a%26format%3Dcsv%23+%22%3Afr%22+%C3%A9&format=json"
    );
}

#[tokio::test]
async fn searxng_failures_name_their_cause() {
    let engines = json!({"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}).to_string();
    for (status, body, cause) in [
        (403, String::new(), "`json` under `search.formats`"),
        (429, String::new(), "`server.limiter`"),
        (200, "<html>".into(), "did not answer with search results"),
        (200, engines, "bing: CAPTCHA"),
        (200, " ".repeat((10 << 20) + 1), "limit of 10485760 bytes"),
    ] {
        let error =
            Searxng::new(serve(status, body).1.detach()).search(&SearchQuery::new("q")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn brave_is_asked_in_its_format() {
    let found = json!({"title": "One", "url": "https://example.org/", "description": "First", "page_age": "2026-01-02"});
    let (url, server) = serve(200, json!({"type": "search", "web": {"type": "search", "results": [found]}}));
    let hits =
        Brave::new(KEY).base_url(url).search(&SearchQuery::new("a&b").with_recency_days(7)).await.unwrap();
    assert_eq!(
        hits,
        [SearchHit::new("One", "https://example.org/").with_snippet("First").with_published("2026-01-02")]
    );
    let request = &server.requests()[0];
    assert_eq!(request.target(), "/web/search?q=a%26b&result_filter=web&text_decorations=false&freshness=pw");
    assert_eq!((request.method(), request.header("x-subscription-token")), ("GET", Some(KEY)));

    let (url, _server) = serve(200, json!({"type": "search"}));
    assert_eq!(Brave::new(KEY).base_url(url).search(&SearchQuery::new("q")).await, Ok(vec![]));
}

#[tokio::test]
async fn brave_failures_name_their_cause_and_never_the_key() {
    for (status, cause) in [
        (401, "check the key"),
        (429, "fewer searches"),
        (302, "redirects are not followed"),
        (200, "did not answer with search results"),
    ] {
        let brave = Brave::new(KEY).base_url(serve(status, json!({"web": KEY})).1.detach());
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
