//! What a server states of its model, and what a response costs.

use serde_json::{Value, json};
use toolyard_extension_api::*;
use toolyard_providers::{Client, Provider};
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::{Pause, Quirk, Reply, ScriptedServer};

use crate::{ask, hello};

async fn completion(client: &Client, prompt: &Prompt) -> Completion {
    match ask(client, prompt).await {
        (events, None) => match events.last() {
            Some(ModelEvent::Completed(completion)) => completion.clone(),
            other => panic!("{other:?}"),
        },
        other => panic!("{other:?}"),
    }
}

fn at(provider: Provider, server: &ScriptedServer, model: impl Into<ModelInfo>) -> Client {
    provider.base_url(server.base_url()).api_key("key").client(model).unwrap()
}

/// Says "Hi." to each POST, having read the next number of tokens, and answers each GET so.
fn chat(listing: impl Fn() -> Response + Send + Sync + 'static, inputs: &[u64]) -> Server {
    let inputs = std::sync::Mutex::new(Vec::from(inputs).into_iter());
    let answer = move |request: &toolyard_testkit::loopback::Request| {
        if request.method() == "GET" {
            return listing();
        }
        let usage = json!({"prompt_tokens": inputs.lock().unwrap().next().unwrap(), "completion_tokens": 1});
        let choice = json!({"index": 0, "delta": {"content": "Hi."}, "finish_reason": "stop"});
        Response::events([json!({"choices": [choice], "usage": usage}).to_string(), "[DONE]".into()])
    };
    Server::start(answer).unwrap()
}

fn listing(body: Value) -> impl Fn() -> Response + Send + Sync {
    move || Response::json(200, &body)
}

fn local(provider: Provider, server: &Server) -> Client {
    provider.base_url(format!("{}/v1/", server.url())).api_key("key").client("small").unwrap()
}

fn thread(texts: &[&str]) -> Prompt {
    let mut prompt = Prompt::new(
        texts.iter().map(|text| ResponseItem::user(*text)).collect::<History>(),
        ToolList::default(),
    );
    prompt.cache_key = Some("thread".into());
    prompt
}

#[tokio::test]
async fn each_server_is_asked_in_its_own_way_and_only_after_the_request() {
    let other = json!({"id": "other", "name": "other", "context_length": 1, "max_model_len": 1});
    let instance = json!({"id": "small:2", "config": {"context_length": 50_000}});
    for (provider, path, body) in [
        (
            Provider::openrouter(),
            "/v1/models",
            json!({"data": [other, {"id": "small", "context_length": 50_000}]}),
        ),
        (Provider::vllm(), "/v1/models", json!({"data": [other, {"id": "small", "max_model_len": 50_000}]})),
        (Provider::llama_cpp(), "/props", json!({"default_generation_settings": {"id": 0, "n_ctx": 50_000}})),
        (
            Provider::ollama(),
            "/api/ps",
            json!({"models": [other, {"name": "Small:latest", "context_length": 50_000}]}),
        ),
        (
            Provider::lm_studio(),
            "/api/v1/models",
            json!({"models": [{"key": "small", "loaded_instances": [instance]}]}),
        ),
    ] {
        let server = chat(listing(body), &[10]);
        assert_eq!(
            completion(&local(provider, &server), &hello()).await.context_window,
            Some(50_000),
            "{path}"
        );
        let paths: Vec<_> = server.requests().iter().map(|request| request.path().to_owned()).collect();
        assert_eq!(paths, ["/v1/chat/completions", path]);
    }
}

#[tokio::test]
async fn anthropic_is_asked_once_and_not_at_all_if_the_host_has_chosen() {
    let server =
        ScriptedServer::messages([Reply::text("Hi.").repeated()]).unwrap().with_context_window("new", 70_000);
    let client = at(Provider::anthropic(), &server, "new");
    for _ in 0..2 {
        assert_eq!(completion(&client, &hello()).await.context_window, Some(70_000));
    }
    let mut chosen = ModelInfo::new("new");
    chosen.context_window = Some(9000);
    assert_eq!(completion(&at(Provider::anthropic(), &server, chosen), &hello()).await.context_window, None);
    assert_eq!(server.lookups(), ["/v1/models/new"]);
}

#[tokio::test]
async fn a_listing_that_is_missing_or_nonsense_changes_nothing() {
    let nonsense = json!({"data": [{"id": "small", "max_model_len": "many"}]});
    let zero = json!({"data": [{"id": "small", "max_model_len": 0}]});
    for server in
        [chat(|| Response::new(404), &[10]), chat(listing(nonsense), &[10]), chat(listing(zero), &[10])]
    {
        assert_eq!(completion(&local(Provider::vllm(), &server), &hello()).await.context_window, None);
    }
}

#[tokio::test]
async fn a_known_model_does_not_wait_for_the_listing() {
    let never = Pause::new();
    let server = chat(move || Response::new(200).after(&never), &[10]);
    let provider = Provider::openrouter().base_url(server.url()).api_key("key");
    let client = provider.client("anthropic/claude-haiku-4.5").unwrap();
    assert_eq!(completion(&client, &hello()).await.context_window, None);
    assert_eq!(client.model().context_window, Some(200_000));
}

#[tokio::test]
async fn a_request_that_ollama_would_cut_is_an_overflow_that_names_the_cure() {
    let server = ScriptedServer::chat([Reply::text("Blind.").repeated()]).unwrap();
    let server = server.with_context_window("small", 4096).with_quirk(Quirk::DropsOldMessages);
    let (events, error) =
        ask(&at(Provider::ollama(), &server, "small"), &thread(&[&"word ".repeat(4000)])).await;
    let error = error.unwrap();
    assert_eq!(error.kind(), ModelErrorKind::ContextOverflow);
    assert!(
        error.to_string().contains("only 4096 tokens of context; start Ollama with OLLAMA_CONTEXT_LENGTH")
    );
    assert!(events.iter().all(|event| matches!(event, ModelEvent::Diagnostic(_))), "{events:?}");
}

#[tokio::test]
async fn a_cut_shows_in_the_usage_when_text_is_dense_or_the_window_unknown() {
    let running = || listing(json!({"models": [{"name": "small", "context_length": 4096}]}));
    for (server, is_cut) in [
        (chat(running(), &[2000, 3000]), false),
        (chat(running(), &[2000, 4095]), true),
        (chat(running(), &[2000, 2300]), true),
        (chat(|| Response::new(404), &[2000, 3000]), false),
        (chat(|| Response::new(404), &[2000, 1900]), true),
    ] {
        let client = local(Provider::ollama(), &server);
        completion(&client, &thread(&["Count."])).await;
        let (events, error) = ask(&client, &thread(&["Count.", &"x y ".repeat(1000)])).await;
        assert_eq!(error.map(|error| error.kind()), is_cut.then_some(ModelErrorKind::ContextOverflow));
        assert_eq!(events.iter().any(|event| matches!(event, ModelEvent::Item(_))), !is_cut);
    }
}

#[tokio::test]
async fn usage_has_the_cost_of_a_known_model_and_none_of_an_unknown_one() {
    let mut usage = TokenUsage::new(100_000, 1000);
    (usage.cached_input_tokens, usage.cache_write_input_tokens) = (80_000, 10_000);
    let server = ScriptedServer::messages([Reply::text("Hi.").token_usage(usage).repeated()]).unwrap();
    for (model, dollars) in [("claude-haiku-4-5", Some(0.0355)), ("unheard-of", None)] {
        let usage = completion(&at(Provider::anthropic(), &server, model), &hello()).await.usage.unwrap();
        assert_eq!((usage.cache_write_input_tokens, usage.cost.map(Cost::dollars)), (10_000, dollars));
    }
}

#[tokio::test]
async fn a_cut_is_noticed_in_a_thread_that_the_client_has_not_seen() {
    let (numbers, words) = ("1234\n".repeat(1000), "word ".repeat(2900));
    for (text, reported, is_cut) in [(&numbers, 2500, true), (&words, 2000, true), (&words, 3000, false)] {
        let server =
            chat(listing(json!({"models": [{"name": "small", "context_length": 4096}]})), &[reported]);
        let (_, error) = ask(&local(Provider::ollama(), &server), &thread(&[text])).await;
        assert_eq!(error.map(|error| error.kind()), is_cut.then_some(ModelErrorKind::ContextOverflow));
    }
}
