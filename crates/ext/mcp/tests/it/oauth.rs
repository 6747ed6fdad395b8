//! Logins: how they begin, last and end, and where their tokens go.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use futures::FutureExt;
use futures::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use toolyard_mcp::{Credential, LoginFolder, LoginState, Mcp, McpServer, OAuth};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::{Pause, Probe};
use tracing::field::Field;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::guarded::{Guarded, query};
use crate::support::*;

const WHOAMI: &str = "mcp__s.whoami";

/// Like a process of its own, it shares only the folder with others.
fn host(server: McpServer, home: &Path) -> Mcp {
    let builder =
        builder([server]).login_store(LoginFolder::new(home.join("logins"))).cache_dir(home.join("cache"));
    builder.login_advice(|name| format!("run `log-in {name}`")).build().unwrap()
}

async fn logged_in() -> (Guarded, tempfile::TempDir, Mcp) {
    let (guarded, home) = (Guarded::start(), tempfile::tempdir().unwrap());
    let mcp = host(guarded.server(), home.path());
    guarded.log_in(&mcp).await;
    (guarded, home, mcp)
}

fn record(home: &Path) -> PathBuf {
    let mut files = fs::read_dir(home.join("logins")).unwrap().map(|file| file.unwrap().path());
    files.find(|path| path.extension().is_some_and(|extension| extension == "json")).unwrap()
}

#[tokio::test]
async fn a_running_host_follows_a_login_and_a_logout_in_another() {
    let (guarded, home) = (Guarded::start(), tempfile::tempdir().unwrap());
    let [running, other] = [(); 2].map(|()| host(guarded.server(), home.path()));
    let probe = Probe::of(running.clone());
    assert_says(&diagnostics(&probe).await, &["`s`", "needs an OAuth login", "run `log-in s`"]);
    assert_eq!(other.login_state("s").await, Ok(LoginState::Needed));

    let asked = guarded.log_in(&other).await;
    assert_eq!([&asked["scope"], &asked["resource"]], ["read", &guarded.url()]);
    assert_eq!(running.login_state("s").await, Ok(LoginState::LoggedIn));
    assert_eq!(tools(&probe).await, [WHOAMI]);
    assert_says(&succeeds(&probe, WHOAMI).await, &["you are [masked secret]"]);

    assert_eq!(other.logout("s").await, Ok(true));
    assert!(guarded.world().refresh.is_empty(), "it is revoked");
    assert_says(&fails(&probe, WHOAMI).await, &["run `log-in s`"]);
    assert_eq!(other.logout("s").await, Ok(false));
    guarded.log_in(&other).await;
    succeeds(&probe, WHOAMI).await;
}

#[tokio::test]
async fn the_browser_comes_back_to_a_port_that_heeds_only_its_own_login() {
    let guarded = Guarded::start();
    let mcp = builder([guarded.server()]).build().unwrap();
    let login = mcp.login("s").await.unwrap();
    let address = guarded.agree(login.url());
    let (place, target) = address.trim_start_matches("http://").split_once('/').unwrap();
    let get = async |target: &str| {
        let (mut stream, mut page) = (TcpStream::connect(place).await.unwrap(), String::new());
        stream.write_all(format!("GET /{target} HTTP/1.1\r\nhost: x\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_to_string(&mut page).await.unwrap();
        page
    };
    let browser = async {
        let _silent = TcpStream::connect(place).await.unwrap();
        assert_says(&get("callback?code=x&state=another").await, &["404"]);
        assert_says(&get(target).await, &["200 OK"]);
    };
    let ((), heard) = tokio::join!(browser, login.redirected());
    login.finish(&heard).await.unwrap();
    succeeds(&Probe::of(mcp), WHOAMI).await;
}

#[tokio::test]
async fn an_answer_with_another_state_or_issuer_is_not_traded() {
    let guarded = Guarded::start();
    let mcp = builder([guarded.server()]).build().unwrap();
    for (from, to, cause) in [
        ("state=", "state=x", "`state` is another"),
        ("iss=", "iss=x", "issuer mismatch"),
        ("iss=", "other=", "missing required issuer"),
        ("code=", "error=access_denied&x=", "refused: access_denied"),
    ] {
        let login = mcp.login_with_redirect("s", "https://host.example/back").await.unwrap();
        let address = guarded.agree(login.url()).replace(from, to);
        assert_says(&login.finish(&address).await.unwrap_err().to_string(), &[cause]);
    }
    assert!(guarded.world().token_requests.is_empty());
}

#[tokio::test]
async fn hosts_that_share_a_store_refresh_once_between_them() {
    let (guarded, home, _) = logged_in().await;
    let probes = [(); 4].map(|()| Probe::of(host(guarded.server(), home.path())));
    for round in 0..3 {
        join_all(probes.iter().map(|probe| succeeds(probe, WHOAMI))).await;
        assert_eq!(guarded.refreshes(), round);
        guarded.world().access.clear();
    }
}

#[tokio::test]
async fn a_cancelled_call_does_not_lose_the_rotated_token() {
    let (guarded, _home, mcp) = logged_in().await;
    let (probe, pause) = (Probe::of(mcp), Pause::new());
    succeeds(&probe, WHOAMI).await;
    guarded.world().access.clear();
    guarded.world().token_pause = Some(pause.clone());
    tokio::select! {
        text = succeeds(&probe, WHOAMI) => unreachable!("{text}"),
        () = eventually("it refreshes", async || guarded.refreshes() == 1) => pause.release(),
    }
    succeeds(&probe, WHOAMI).await;
    assert_eq!(guarded.refreshes(), 1);
}

#[tokio::test]
async fn a_shutdown_waits_for_a_slow_refresh_and_saves_its_token() {
    let (guarded, home, mcp) = logged_in().await;
    let (probe, pause) = (Probe::of(mcp.clone()), Pause::new());
    succeeds(&probe, WHOAMI).await;
    guarded.world().access.clear();
    guarded.world().token_pause = Some(pause.clone());
    tokio::select! {
        text = succeeds(&probe, WHOAMI) => unreachable!("{text}"),
        () = eventually("it refreshes", async || guarded.refreshes() == 1) => {}
    }
    let mut shutdown = std::pin::pin!(mcp.shutdown());
    for _ in 0..15 {
        assert!(shutdown.as_mut().now_or_never().is_none());
        skip(std::time::Duration::from_secs(1)).await;
    }
    pause.release();
    shutdown.await;
    assert_says(&fs::read_to_string(record(home.path())).unwrap(), &["secret-refresh-token-2"]);
    succeeds(&Probe::of(host(guarded.server(), home.path())), WHOAMI).await;
    assert_eq!(guarded.refreshes(), 1);
}

#[tokio::test]
async fn an_outage_keeps_the_login_and_a_rejection_ends_it() {
    let (guarded, _home, mcp) = logged_in().await;
    let probe = Probe::of(mcp.clone());
    succeeds(&probe, WHOAMI).await;
    guarded.world().access.clear();
    let said = json!({"error": "temporarily_unavailable", "error_description": "for secret-refresh-token-1"});
    guarded.world().token_answer = Some(Response::json(503, &said));
    assert_says(&fails(&probe, WHOAMI).await, &["temporarily_unavailable", "for [hidden]"]);
    skip(std::time::Duration::from_secs(6)).await;
    succeeds(&probe, WHOAMI).await;

    guarded.world().access.clear();
    guarded.world().refresh.clear();
    assert_says(&fails(&probe, WHOAMI).await, &["login has ended", "run `log-in s`"]);
    assert_eq!(mcp.login_state("s").await, Ok(LoginState::Needed));
}

#[tokio::test]
async fn a_token_answer_in_a_loose_form_loses_no_login() {
    let (guarded, _home, mcp) = logged_in().await;
    let probe = Probe::of(mcp.clone());
    let answer_with = |mut answer: serde_json::Value, token: &str| {
        answer["access_token"] = token.into();
        let mut world = guarded.world();
        world.access = [(token.into(), "read".into())].into();
        world.token_answer = Some(Response::json(200, &answer));
    };
    answer_with(json!({"token_type": "Bearer", "expires_in": "3600", "scope": ["read"]}), "quoted-number");
    succeeds(&probe, WHOAMI).await;
    answer_with(json!({"expires_in": 3599.5, "refresh_token": ""}), "empty-refresh");
    succeeds(&probe, WHOAMI).await;
    guarded.world().access.clear();
    succeeds(&probe, WHOAMI).await;
    assert_eq!(guarded.refreshes(), 3);

    guarded.world().access.clear();
    guarded.world().token_answer = Some(Response::json(200, &json!({"error": "bad_refresh_token"})));
    assert_says(&fails(&probe, WHOAMI).await, &["bad_refresh_token", "if that lasts, run `log-in s`"]);
    answer_with(json!({"expires_in": "3600"}), "of-a-new-login");
    guarded.log_in(&mcp).await;
    succeeds(&probe, WHOAMI).await;
}

#[tokio::test]
async fn a_logout_that_cannot_revoke_deletes_the_login_and_says_so() {
    let (guarded, _home, mcp) = logged_in().await;
    guarded.world().refresh.clear();
    assert_says(&mcp.logout("s").await.unwrap_err().to_string(), &["deleted here", "not revoked", "400"]);
    assert_eq!(mcp.login_state("s").await, Ok(LoginState::None));
}

#[tokio::test]
async fn a_scope_that_the_authorization_server_refuses_bars_no_later_login() {
    let (guarded, _home, mcp) = logged_in().await;
    guarded.world().call_scope = Some("unheard-of");
    fails(&Probe::of(mcp.clone()), WHOAMI).await;
    let login = mcp.login("s").await.unwrap();
    let address = guarded.agree(login.url()).replace("code=", "error=invalid_scope&x=");
    assert_says(&login.finish(&address).await.unwrap_err().to_string(), &["invalid_scope"]);
    assert_eq!(guarded.log_in(&mcp).await["scope"], "read");
}

#[tokio::test]
async fn a_stored_token_does_not_stand_in_for_another_identity_or_scope() {
    let (guarded, home) = (Guarded::start(), tempfile::tempdir().unwrap());
    for (identity, scope, requests) in
        [("ada", "admin", 1), ("ada", "admin", 1), ("bob", "admin", 2), ("bob", "read", 3)]
    {
        let oauth = OAuth::new().issuer(guarded.issuer.url()).scopes([scope]);
        let server = guarded.server().oauth(oauth.workload_identity(Credential::text(identity)));
        succeeds(&Probe::of(host(server, home.path())), WHOAMI).await;
        let asked = guarded.world().token_requests.clone();
        assert_eq!(asked.len(), requests);
        assert_eq!(["assertion", "scope"].map(|name| &asked[requests - 1][name]), [identity, scope]);
    }
}

#[tokio::test]
async fn a_missing_scope_is_added_by_the_next_login_and_asked_for_only_once() {
    let (guarded, home, mcp) = logged_in().await;
    let probe = Probe::of(mcp);
    guarded.world().call_scope = Some("write");
    assert_says(&fails(&probe, WHOAMI).await, &["the scope `write`", "run `log-in s`"]);
    assert_eq!(guarded.log_in(&host(guarded.server(), home.path())).await["scope"], "read write");
    succeeds(&probe, WHOAMI).await;

    guarded.world().call_scope = Some("admin");
    guarded.world().withheld = Some("admin");
    fails(&probe, WHOAMI).await;
    assert_eq!(guarded.log_in(&host(guarded.server(), home.path())).await["scope"], "read write admin");
    let text = fails(&probe, WHOAMI).await;
    assert!(text.contains("is not granted") && !text.contains("log-in"), "{text}");
}

#[tokio::test]
async fn a_token_goes_to_no_other_url_tenant_or_redirect() {
    let (guarded, home, mcp) = logged_in().await;
    let elsewhere = Server::start(|_| Response::new(401)).unwrap();
    let probe = Probe::of(mcp);
    succeeds(&probe, WHOAMI).await;
    guarded.world().call_answer = Some(Response::new(307).header("location", elsewhere.url()));
    assert_says(&fails(&probe, WHOAMI).await, &["307"]);
    guarded.world().access.clear();
    guarded.world().token_answer = Some(Response::new(307).header("location", elsewhere.url()));
    fails(&probe, WHOAMI).await;
    assert!(elsewhere.requests().is_empty());

    host(McpServer::http("s", format!("{}/mcp", elsewhere.url())), home.path()).settled().await;
    assert!(elsewhere.wait_for_request(0).await.header("authorization").is_none());
    let tenant = Probe::of(builder([guarded.server()]).cache_dir(home.path().join("cache")).build().unwrap());
    assert!(tools(&tenant).await.is_empty(), "not even the cached listing is shared");
}

#[tokio::test]
async fn an_authorization_server_gets_none_of_the_servers_keys() {
    let guarded = Guarded::start();
    let server =
        McpServer::http("s", guarded.url() + "?key=key-in-the-address").header("x-key", "key-in-a-header");
    let asked = guarded.log_in(&builder([server]).build().unwrap()).await;
    assert_eq!(asked["resource"], guarded.url());
    assert!(guarded.issuer.requests().iter().all(|request| request.header("x-key").is_none()));
}

#[tokio::test]
async fn metadata_cannot_send_the_browser_or_a_request_just_anywhere() {
    let guarded = Guarded::start();
    let mcp = builder([guarded.server()]).build().unwrap();
    // Without the guard, this address would still reach only our own listener.
    let bystander = Server::start(|_| Response::new(404)).unwrap();
    let private = format!("https://0.0.0.0:{}/register", bystander.address().port());
    for (field, value, cause) in [
        ("authorization_endpoint", json!("javascript:alert(1)"), "not an https URL"),
        ("authorization_endpoint", json!("file:///tmp/page"), "not an https URL"),
        ("authorization_endpoint", json!("http://login.invalid/"), "not encrypted"),
        ("registration_endpoint", json!(private), "private address"),
        ("registration_endpoint", json!(null), "`client_id`"),
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("issuer", json!("https://other.invalid"), "issuer mismatch"),
        ("padding", json!("x".repeat(2 << 20)), "larger than the limit"),
    ] {
        guarded.world().metadata = vec![(field, value)];
        assert_says(&mcp.login("s").await.unwrap_err().to_string(), &["`s`", cause]);
    }
    assert_eq!(bystander.connections(), 0);
}

#[tokio::test]
async fn settings_choose_the_client_scopes_and_resource_and_the_client_stays_with_its_issuer() {
    let (guarded, home) = (Guarded::start(), tempfile::tempdir().unwrap());
    let client = OAuth::new().client_id("ours").client_secret(Credential::text("the-client-secret"));
    let client = client.callback_url("http://localhost/back");
    let mcp = host(guarded.server().oauth(client.scopes(["a", "b"]).resource("api://shop")), home.path());
    let asked = guarded.log_in(&mcp).await;
    assert_eq!(["client_id", "scope", "resource"].map(|name| &asked[name]), ["ours", "a b", "api://shop"]);
    assert_says(&asked["redirect_uri"], &["http://localhost:", "/back"]);
    guarded.world().access.clear();
    succeeds(&Probe::of(mcp.clone()), WHOAMI).await;
    assert_eq!(guarded.world().token_requests[1]["resource"], "api://shop");
    assert!(!fs::read_to_string(record(home.path())).unwrap().contains("the-client-secret"));

    let other = Guarded::start();
    guarded.world().issuer = Some(other.issuer.url());
    assert_says(&mcp.login("s").await.unwrap_err().to_string(), &["now names", "`issuer`"]);
}

#[tokio::test]
async fn a_client_with_credentials_gets_and_widens_its_own_tokens() {
    let guarded = Guarded::start();
    let client = OAuth::new().client_id("ours").client_secret(Credential::text("the-client-secret"));
    let probe = probe(guarded.server().oauth(client.client_credentials()));
    succeeds(&probe, WHOAMI).await;
    guarded.world().call_scope = Some("write");
    succeeds(&probe, WHOAMI).await;
    guarded.world().call_scope = Some("admin");
    guarded.world().withheld = Some("admin");
    for _ in 0..3 {
        assert_says(&fails(&probe, WHOAMI).await, &["`admin`", "is not granted"]);
    }
    let scopes: Vec<_> = guarded.world().token_requests.iter().map(|form| form["scope"].clone()).collect();
    assert_eq!(scopes, ["read", "read write", "read write admin"]);
}

#[tokio::test]
async fn the_stored_format_is_private_and_read_by_its_version() {
    let (guarded, home, mcp) = logged_in().await;
    let path = record(home.path());
    #[cfg(unix)]
    for (path, mode) in [(&*path, 0o600), (path.parent().unwrap(), 0o700)] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, mode);
    }
    fs::write(&path, include_str!("../fixtures/login-v1.json").replace("$ISSUER", &guarded.issuer.url()))
        .unwrap();
    guarded.world().refresh.insert("a-stored-refresh-token".into(), "read".into());
    succeeds(&Probe::of(mcp.clone()), WHOAMI).await;
    assert_eq!(guarded.world().token_requests[1]["resource"], "https://example.com");
    let sent = guarded.mcp.requests();
    assert!(
        sent.iter().all(|request| request.header("authorization") != Some("Bearer an-expired-access-token"))
    );

    fs::write(&path, r#"{"version":2}"#).unwrap();
    assert_says(&mcp.login("s").await.unwrap_err().to_string(), &["version 2", "version 1"]);
    fs::write(&path, b"{\"version\":1,\xff").unwrap();
    guarded.log_in(&mcp).await;
    assert_eq!(mcp.login_state("s").await, Ok(LoginState::LoggedIn));
}

#[tokio::test]
async fn no_code_or_token_is_logged() {
    static LOG: Mutex<String> = Mutex::new(String::new());
    struct Recorder;
    impl<S: tracing::Subscriber> Layer<S> for Recorder {
        fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
            event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| {
                *LOG.lock().unwrap() += &format!("{value:?}\n")
            });
        }
    }
    alone(&[], async {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Recorder)).unwrap();
        let (guarded, _home, mcp) = logged_in().await;
        guarded.world().access.clear();
        succeeds(&Probe::of(mcp.clone()), WHOAMI).await;
        let login = mcp.login("s").await.unwrap();
        let log = format!("{} {mcp:?} {login:?}", LOG.lock().unwrap());
        assert!(
            log.contains("discovery failed")
                && !log.contains("secret-")
                && !log.contains(&query(login.url())["state"]),
            "{log}"
        );
    })
    .await;
}

#[tokio::test]
async fn settings_and_servers_that_allow_no_login_say_why() {
    let http = || McpServer::http("s", "http://127.0.0.1:1/mcp");
    for (server, cause) in [
        (http().oauth(OAuth::new().client_secret(Credential::text("x"))), "`client_id`"),
        (http().oauth(OAuth::new().client_credentials()), "secret or key"),
        (http().oauth(OAuth::new().scopes(["a b"])), "one word"),
        (http().oauth(OAuth::new().workload_identity(Credential::file("/token"))), "`issuer`"),
        (McpServer::stdio("s", "x").oauth(OAuth::new()), "`oauth`"),
    ] {
        assert_says(&builder([server]).build().unwrap_err().to_string(), &[cause]);
    }
    let open = Server::start(|_| Response::new(404)).unwrap();
    for (server, cause) in [
        (McpServer::stdio("s", "x"), "is a program"),
        (McpServer::stdio("other", "x"), "there are: other"),
        (http().bearer_token("t"), "give it a token"),
        (McpServer::http("s", "http://intranet.invalid/mcp"), "unencrypted"),
        (McpServer::http("s", open.url()), "asks for no login"),
    ] {
        assert_says(&builder([server]).build().unwrap().login("s").await.unwrap_err().to_string(), &[cause]);
    }
}
