//! The listing that stands in for a server while it starts.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolyard_mcp::McpServer;
use toolyard_testkit::Probe;
use toolyard_testkit::mcp::ScriptedMcp;

use crate::support::*;

/// A server that has run once, and now waits for `release("initialize")`.
struct Cached {
    script: ScriptedMcp,
    server: McpServer,
    folder: TempDir,
    file: PathBuf,
    first_offer: String,
}

async fn offer(probe: &Probe) -> String {
    serde_json::to_string(&probe.plan().await.router().model_visible_specs().iter().collect::<Vec<_>>())
        .unwrap()
}

impl Cached {
    async fn new() -> Self {
        let (script, server) = STDIO.serve("s", json!({"tools": ["echo"], "instructions": "Echoes."}));
        let (server, folder) = (server.env("TOKEN", "hunter2"), TempDir::new().unwrap());
        let mcp = builder([server.clone()]).cache_dir(folder.path()).build().unwrap();
        let first_offer = offer(&Probe::of(mcp.clone())).await;
        mcp.shutdown().await;
        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        script.set("hold", json!(["initialize"]));
        Self { script, server, folder, file, first_offer }
    }

    fn start(&self) -> Probe {
        let mcp = builder([self.server.clone()]).cache_dir(self.folder.path()).startup_wait(Duration::ZERO);
        Probe::of(mcp.build().unwrap())
    }
}

#[tokio::test]
async fn a_starting_server_is_offered_as_last_time_and_a_call_waits_for_it() {
    let cached = Cached::new().await;
    let probe = cached.start();
    assert_eq!(offer(&probe).await, cached.first_offer);
    let (text, ()) = tokio::join!(succeeds(&probe, "mcp__s.echo"), async {
        cached.script.wait_for("initialize", 2).await;
        cached.script.release("initialize");
    });
    assert_says(&text, &["echo {}"]);
    assert_eq!(offer(&probe).await, cached.first_offer);
    assert!(!fs::read_to_string(&cached.file).unwrap().contains("hunter2"));
}

#[tokio::test]
async fn the_first_stored_format_is_read_and_then_replaced_by_the_live_listing() {
    let cached = Cached::new().await;
    fs::write(&cached.file, include_str!("../fixtures/listing-v1.json")).unwrap();
    let probe = cached.start();
    assert_eq!(tools(&probe).await, ["mcp__s.remembered"]);
    assert_says(&offer(&probe).await, &["Kept from an earlier run."]);
    cached.script.release("initialize");
    eventually("the live listing is offered", async || tools(&probe).await == ["mcp__s.echo"]).await;
    eventually("it is stored", async || fs::read_to_string(&cached.file).unwrap().contains("echo")).await;
}

#[tokio::test]
async fn a_listing_is_written_in_the_first_stored_format() {
    let stored: Value = include_str!("../fixtures/listing-v1.json").parse().unwrap();
    let (_script, server) =
        STDIO.serve("s", json!({"tools": stored["tools"], "instructions": stored["instructions"]}));
    let folder = TempDir::new().unwrap();
    let mcp = builder([server]).cache_dir(folder.path()).build().unwrap();
    assert_eq!(tools(&Probe::of(mcp.clone())).await, ["mcp__s.remembered"]);
    mcp.shutdown().await;
    let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::read_to_string(file).unwrap().parse::<Value>().unwrap(), stored);
}

#[tokio::test]
async fn an_unusable_file_is_named_and_costs_nothing_once_the_server_is_up() {
    let newer = json!({"version": 2, "tools": {"new": "shape"}}).to_string();
    for (content, cause) in [(r#"{"version":1,"tools":[{"na"#, "damaged"), ("", "damaged"), (&newer, "newer")]
    {
        let cached = Cached::new().await;
        fs::write(&cached.file, content).unwrap();
        let probe = cached.start();
        assert!(tools(&probe).await.is_empty());
        assert_says(&diagnostics(&probe).await, &["`s`", cause]);
        cached.script.release("initialize");
        eventually("the live listing is offered", async || tools(&probe).await == ["mcp__s.echo"]).await;
        let rebuilt = async || fs::read_to_string(&cached.file).unwrap().contains("echo");
        eventually("the file is rebuilt", rebuilt).await;
    }
}

#[tokio::test]
async fn a_server_with_other_settings_does_not_get_the_listing() {
    let mut cached = Cached::new().await;
    cached.server = cached.server.clone().env("ACCOUNT", "other");
    assert!(tools(&cached.start()).await.is_empty());
}

#[tokio::test]
async fn todays_filters_apply_to_a_stored_listing() {
    let mut cached = Cached::new().await;
    cached.server = cached.server.clone().disabled_tools(["echo"]);
    assert!(tools(&cached.start()).await.is_empty());
}

#[tokio::test]
async fn a_folder_that_cannot_be_written_costs_no_tool() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (_script, server) = STDIO.serve("s", json!({"tools": ["echo"]}));
    succeeds(&Probe::of(builder([server]).cache_dir(file.path()).build().unwrap()), "mcp__s.echo").await;
}

#[tokio::test]
async fn a_server_of_another_project_does_not_get_the_listing() {
    let cached = Cached::new().await;
    let mcp = builder([cached.server.clone()]).cache_dir(cached.folder.path()).project(cached.folder.path());
    assert!(tools(&Probe::of(mcp.startup_wait(Duration::ZERO).build().unwrap())).await.is_empty());
}

#[tokio::test]
async fn a_process_with_another_token_in_the_variable_does_not_get_the_listing() {
    if rerun().is_none() {
        let [url, folder, expected] = ["URL", "FOLDER", "EXPECTED"].map(|name| std::env::var(name).unwrap());
        let mcp = builder([McpServer::http("s", url).bearer_token_env_var("TOKEN")]).cache_dir(folder);
        return assert_eq!(tools(&Probe::of(mcp.build().unwrap())).await.concat(), expected);
    }
    let (script, folder) =
        (ScriptedMcp::http(json!({"tools": ["echo"], "bearer": "t-1"})), TempDir::new().unwrap());
    for (token, expected) in [("t-1", "mcp__s.echo"), ("t-2", "")] {
        let (url, folder) = (script.url(), folder.path().to_str().unwrap());
        alone(&[("URL", &url), ("FOLDER", folder), ("TOKEN", token), ("EXPECTED", expected)], async {}).await;
    }
}
