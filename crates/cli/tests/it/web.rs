use serde_json::{Value, json};
use toolyard_testkit::loopback::{Response, Server};

use crate::support::{Ran, Yard};

#[test]
fn web_run_is_off_until_it_is_switched_on() {
    Yard::new().run(&["call", "web.run"]).refused(1, &["`standalone_web_search` is off"]);
}

#[test]
fn only_an_allowed_address_is_read_and_never_through_a_proxy() {
    let page = |_: &_| Response::new(200).header("content-type", "text/html").body("<h1>Tea</h1>");
    let [site, proxy] = [(); 2].map(|()| Server::start(page).unwrap());
    let address = site.address();
    let yard = Yard::with_config("features.standalone_web_search = true\nlimits.web_timeout_ms = 20000");
    let open = format!(r#"{{"open": [{{"ref_id": "http://{address}/"}}]}}"#);
    let refused = yard.run(&["call", "web.run", &open]).refused(1, &["web.run failed"]);
    assert!(refused.stdout.contains("is not a public address"), "{refused:#?}");

    let allow = format!(r#"web.allowed_addresses=["{address}"]"#);
    let mut command = yard.command(&["call", "web.run", &open, "-c", &allow]);
    for name in ["http_proxy", "HTTP_PROXY", "ALL_PROXY"] {
        command.env(name, proxy.url());
    }
    let ran = Ran::of(command.env_remove("no_proxy").env_remove("NO_PROXY")).ok();
    assert!(ran.stdout.contains("L1: # Tea") && ran.stderr.is_empty(), "{ran:#?}");
    assert_eq!((site.connections(), proxy.connections()), (1, 0));
}

#[test]
fn the_users_own_call_needs_no_question() {
    let site =
        Server::start(|_| Response::new(200).header("content-type", "text/plain").body("Tea")).unwrap();
    let yard = Yard::with_config(format!("{ON}web.allow_private_addresses = true"));
    let ran = yard.run(&["call", "web.run", &json!({"open": [{"ref_id": site.url()}]}).to_string()]).ok();
    assert!(ran.stdout.contains("L1: Tea"), "{ran:#?}");
}

const ON: &str = "features.standalone_web_search = true\n";
const SEARCH: &str = r#"{"search_query": [{"q": "tea"}]}"#;

/// A search service, and its address.
fn service(answer: Value) -> (String, Server) {
    let server = Server::start(move |_| Response::json(200, &answer)).unwrap();
    (server.url(), server)
}

fn offers_search(ran: &Ran) -> bool {
    ran.json()["tools"][0]["spec"].to_string().contains("search_query")
}

#[test]
fn searxng_answers_search_query_which_is_otherwise_not_offered() {
    let (url, server) = service(json!({"results": [{"title": "Tea", "url": "https://tea.example/"}]}));
    let why = ["tools", "--json", "--why", "web.run"];
    assert!(!offers_search(&Yard::with_config(ON).run(&why).ok()));
    let yard = Yard::with_config(format!("{ON}[web]\nsearch = 'searxng'\nsearxng.base_url = '{url}'"));
    assert!(offers_search(&yard.run(&why).ok()));
    let ran = yard.run(&["call", "web.run", SEARCH]).ok();
    assert!(ran.stdout.contains("1. Tea\nURL: https://tea.example/"), "{ran:#?}");
    assert_eq!(server.requests()[0].target(), "/search?q=tea&format=json");
}

#[test]
fn brave_gets_its_key_and_without_one_there_is_a_warning_and_no_search() {
    let (url, server) = service(json!({"type": "search"}));
    let yard = Yard::with_config(format!("{ON}[web]\nsearch = 'brave'\nbrave.base_url = '{url}'"));
    let keyless = yard.run(&["tools", "--json", "--why", "web.run"]).ok().says(&["BRAVE_API_KEY"]);
    assert!(!offers_search(&keyless));
    Ran::of(yard.command(&["call", "web.run", SEARCH]).env("BRAVE_API_KEY", "token")).ok();
    assert_eq!(server.requests()[0].header("x-subscription-token"), Some("token"));
}

#[test]
fn a_search_setting_that_cannot_be_used_is_named() {
    for (setting, parts) in [
        ("web.search=searxng", ["`web.searxng.base_url`", "it is missing"]),
        ("web.search=other", ["`web.search`", "`searxng` or `brave`"]),
        ("web.searxng.base_url=searx.example", ["`web.searxng.base_url`", "http:// or https://"]),
        ("web_search=on", ["`web_search`", "`cached`"]),
    ] {
        Yard::new().run(&["tools", "-c", setting]).refused(2, &parts);
    }
}

#[test]
fn hosted_search_gives_way_to_web_run_only_while_that_is_planned() {
    let live = "web_search = 'live'\n";
    for (config, reason) in [
        (String::new(), "`web_search` is `disabled`"),
        (live.into(), "is in the plan"),
        (format!("{live}model_provider = 'ollama'"), "cannot carry hosted tools"),
        (format!("{live}{ON}"), "`web.run` is planned"),
        (format!("{live}{ON}tools.'web.run'.enabled = false"), "is in the plan"),
    ] {
        let ran = Yard::with_config(&config).run(&["tools", "--why", "web_search"]).ok();
        assert!(ran.stdout.contains(reason), "{config}: {ran:#?}");
    }
}
