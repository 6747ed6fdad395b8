//! All that can happen to a thread, with only a provider and a model named, against servers as strict as the real ones.

use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Pause, Quirk, Reply, Request, ScriptedServer};

use crate::support::{Ran, Yard};

const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// Takes the next step for which the history holds no trace, so it need not know when the late server is ready.
fn model(late: Arc<ScriptedMcp>, end: Pause) -> Reply {
    let step = move |request: &Request| {
        let has = |text: &str| request.body().to_string().contains(text);
        match () {
            () if request.tool_names().is_empty() => Reply::text("So far: a photo and a forecast."),
            () if has("Go on.") && has("Sold.") => Reply::text("Done."),
            () if has("Go on.") => Reply::call("mcp__shop.sell", json!({})),
            () if has("So far:") => Reply::pause(&end),
            () if has("Sunny.") => Reply::call("get_goal", json!({})).usage(2_000_000, 1),
            () if has("The forecast tool.") => Reply::call("mcp__weather.forecast", json!({})),
            () if has("A photo.") => {
                late.release("tools/list");
                Reply::search(json!({"query": "forecast"}))
            }
            () if has("The photo tool.") => Reply::call("mcp__shop.photo", json!({})),
            () => Reply::search(json!({"query": "photo sell"})),
        }
    };
    Reply::from_fn(step).repeated()
}

async fn whole_thread(provider: &str, name: &str, serve: impl Fn(Reply) -> ScriptedServer) -> Vec<Request> {
    let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
    let content = json!([{"type": "text", "text": "A photo."}, image(PIXEL), image(&PIXEL[..48])]);
    let tools =
        [tool("photo", json!({"result": {"content": content}})), tool("sell", json!({"text": "Sold."}))];
    let shop = ScriptedMcp::http(json!({"tools": tools}));
    let forecast = tool("forecast", json!({"text": "Sunny."}));
    let late = Arc::new(ScriptedMcp::http(json!({"tools": [forecast], "hold": ["tools/list"]})));
    let end = Pause::new();
    let server =
        serve(model(Arc::clone(&late), end.clone())).with_measured_usage().with_context_window(name, 200_000);
    let yard = Yard::with_config(format!(
        "model_provider = '{provider}'\nmodel = '{name}'\nmodel_providers.{provider}.base_url = '{}'\n\
         mcp_servers.shop = {{ url = '{}', required = true }}\nmcp_servers.weather.url = '{}'",
        server.base_url(),
        shop.url(),
        late.url()
    ));
    let key = format!("{}_API_KEY", provider.to_uppercase());

    let mut child = yard.command(&["run", "Take a photo."]).env(&key, "sesame").spawn().unwrap();
    let reached = tokio::time::timeout(std::time::Duration::from_secs(60), end.reached()).await;
    child.kill().unwrap();
    let killed = Ran::from(child.wait_with_output().unwrap());
    assert!(reached.is_ok(), "{killed:#?}");
    killed.says(&["compacted"]);

    let elsewhere = TempDir::new().unwrap();
    let id = yard.logs()[0].file_stem().unwrap().to_str().unwrap().to_owned();
    let mut resumed = yard.command(&["run", "--resume", &id, "Go on."]);
    assert_eq!(Ran::of(resumed.current_dir(&elsewhere).env(&key, "sesame")).ok().stdout, "Done.\n");
    let folder = elsewhere.path().file_name().unwrap().to_str().unwrap();
    assert!(server.last_request().body().to_string().contains(folder));
    assert_eq!(server.refusals(), Vec::<String>::new());
    let requests = server.requests();
    assert!(requests.iter().any(|request| request.body().to_string().contains(PIXEL)));
    let told = |request: &Request| {
        request.outline().iter().any(|line| line.contains("<tool_update>") && line.contains("weather"))
    };
    assert!(!told(&requests[0]) && requests.iter().any(told));
    requests
}

/// Up to the compaction, each request reads all of the one before from the cache.
fn assert_no_cache_miss(requests: &[Request]) {
    let steps: Vec<_> = requests.iter().take_while(|request| !request.tool_names().is_empty()).collect();
    assert!(steps.len() >= 5);
    for (place, pair) in steps.windows(2).enumerate() {
        let cached = pair[1].cached_share() * pair[1].input_tokens() as f64;
        assert_eq!(cached.round() as u64, pair[0].input_tokens(), "after request {place}");
    }
}

#[tokio::test]
async fn on_messages() {
    let serve = |model| ScriptedServer::messages([model]).unwrap();
    assert_no_cache_miss(&whole_thread("anthropic", "claude-opus-5-6", serve).await);
}

#[tokio::test]
async fn on_responses() {
    let serve = |model| ScriptedServer::responses([model]).unwrap();
    assert_no_cache_miss(&whole_thread("openai", "gpt-5.6", serve).await);
    whole_thread("openai", "gpt-5.2", serve).await;
}

#[tokio::test]
async fn on_chat_completions() {
    let serve = |model| ScriptedServer::chat([model]).unwrap().with_quirk(Quirk::RolesAlternate);
    whole_thread("vllm", "tiny", serve).await;
    whole_thread("openrouter", "anthropic/claude-opus-5.6", serve).await;
}
