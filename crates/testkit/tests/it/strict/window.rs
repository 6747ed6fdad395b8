use super::*;

fn of_tokens(tokens: usize) -> Value {
    user("four".repeat(tokens))
}

#[test]
fn a_request_over_the_window_gets_the_apis_own_error() {
    let causes =
        ["exceeds the context window", "maximum context length is 1000 tokens", "tokens > 1000 maximum"];
    for (api, cause) in APIS.into_iter().zip(causes) {
        let peer = api.peer().with(|server| server.with_context_window("small", 1000));
        peer.takes("small", &json!({"messages": [of_tokens(950)]}));
        peer.divides(json!({"messages": [of_tokens(1000)]}), cause, &["small"], &["other"]);
    }
}

#[test]
fn listings_state_the_window_and_are_no_requests() {
    for (api, field) in APIS.into_iter().zip(["context_length", "max_model_len", "max_input_tokens"]) {
        let peer = api.playing([Reply::text("Hello.")]);
        assert_eq!(peer.get("/v1/models"), None);
        let peer = peer.with(|server| server.with_context_window("maker/small", 1000));
        assert_eq!(peer.get("/v1/models?limit=9").unwrap()["data"][0][field], 1000);
        assert_eq!(peer.get("/v1/models/maker/small").unwrap()[field], 1000);
        assert_eq!(peer.get("/props").unwrap()["default_generation_settings"]["n_ctx"], 1000);
        assert_eq!((peer.get("/v1/models/other"), peer.get("/api/ps")), (None, None));
        let server = &peer.server;
        assert_eq!((server.remaining(), server.requests().len(), server.refusals().len()), (1, 0, 0));
        assert_eq!(server.lookups()[..2], ["/v1/models", "/v1/models"]);
    }
}

#[test]
fn old_messages_are_dropped_in_silence_and_only_the_loaded_model_tells_its_window() {
    let peer = Api::Chat.peer();
    let peer =
        peer.with(|server| server.with_context_window("qwen3", 1000).with_quirk(Quirk::DropsOldMessages));
    assert_eq!(peer.get("/api/ps"), Some(json!({"models": []})));
    assert!(!peer.get("/v1/models").unwrap().to_string().contains("1000"));
    let system = json!({"role": "system", "content": "four".repeat(300)});
    let mut body = json!({"messages": [system, of_tokens(300), assistant("Yes."), of_tokens(300)]});
    peer.takes("qwen3", &body);
    push(&mut body, "messages", of_tokens(300));
    peer.takes("qwen3", &body);
    push(&mut body, "messages", of_tokens(2000));
    peer.takes("qwen3", &body);

    let read = peer.server.requests().into_iter().map(|it| (it.dropped_messages(), it.input_tokens() / 100));
    assert_eq!(Vec::from_iter(read), [(0, 9), (1, 9), (4, 23)]);
    let loaded = json!({"name": "qwen3:latest", "model": "qwen3:latest", "context_length": 1000});
    assert_eq!(peer.get("/api/ps"), Some(json!({"models": [loaded]})));
}
