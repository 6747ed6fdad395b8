use super::*;

fn share(peer: &Peer, model: &str, body: &Value) -> f64 {
    peer.takes(model, body);
    peer.server.last_request().cached_share()
}

fn opening(api: Api) -> Value {
    json!({"tools": [api.plain_tool("f")], "messages": [user("word ".repeat(2000))]})
}

/// With two more messages for each turn.
fn longer(body: &Value, turns: usize) -> Value {
    let mut body = body.clone();
    for message in vec![[assistant("Hello."), user("More")]; turns].concat() {
        push(&mut body, "messages", message);
    }
    body
}

#[test]
fn an_unchanged_prefix_is_served_for_its_own_model() {
    for (peer, model) in [(Api::Chat.peer(), "m"), (Api::Responses.peer(), "gpt-5.6")] {
        let first = opening(peer.api);
        assert_eq!(share(&peer, model, &first), 0.0);
        assert!(share(&peer, model, &longer(&first, 1)) > 0.95);
        assert_eq!(share(&peer, "other", &first), 0.0);
        assert_eq!(share(&peer, model, &changed(&first, "/tools/0", peer.api.plain_tool("g"))), 0.0);
    }
}

#[test]
fn claude_stores_only_at_markers_and_looks_twenty_blocks_back() {
    for peer in [Api::Messages.peer(), Api::Chat.peer()] {
        let unmarked = opening(peer.api);
        let marked = changed(&unmarked, "/cache_control", json!({"type": "ephemeral"}));
        assert_eq!(
            [&unmarked, &marked, &unmarked, &marked].map(|it| share(&peer, OPUS, it)),
            [0.0, 0.0, 0.0, 1.0]
        );
        assert!(share(&peer, OPUS, &longer(&marked, 10)) > 0.9);
        assert_eq!(share(&peer, OPUS, &longer(&marked, 21)), 0.0);
    }
}

#[test]
fn a_deferred_tool_keeps_the_cache_and_a_plain_one_voids_it() {
    let peer = Api::Messages.peer();
    let marked = json!([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]);
    let offering = |tools: &[Value]| json!({"tools": tools, "messages": [user(marked.clone())]});
    let [f, g] = ["f", "g"].map(|name| peer.api.plain_tool(name));
    assert_eq!(share(&peer, OPUS, &offering(std::slice::from_ref(&f))), 0.0);
    assert_eq!(share(&peer, OPUS, &offering(&[f.clone(), deferred("g")])), 1.0);
    assert_eq!(share(&peer, OPUS, &offering(&[f, g])), 0.0);
}

#[test]
fn a_refused_request_stores_nothing() {
    let peer = Api::Chat.playing([Reply::status(400, "no"), Reply::text("Hello.")]);
    assert!(peer.ask("m", &json!({})).is_err());
    assert_eq!(share(&peer, "m", &json!({})), 0.0);
}

#[test]
fn measured_usage_has_reads_and_writes_unless_the_script_has_its_own() {
    let fields = json!({"cache_control": {"type": "ephemeral"}, "stream_options": {"include_usage": true}});
    for (api, model, [place, read, written]) in [
        (Api::Messages, OPUS, ["/message/usage", "cache_read_input_tokens", "cache_creation_input_tokens"]),
        (Api::Chat, OPUS, ["/usage/prompt_tokens_details", "cached_tokens", "cache_write_tokens"]),
        (
            Api::Responses,
            "gpt-5.6",
            ["/response/usage/input_tokens_details", "cached_tokens", "cache_write_tokens"],
        ),
    ] {
        let usage = |peer: &Peer| {
            peer.takes(model, &fields)
                .iter()
                .find_map(|it| it.pointer(place))
                .map(|it| json!([it[read], it[written]]))
        };
        assert_eq!(usage(&api.peer()), None);
        let replies = [Reply::text("One."), Reply::text("Two."), Reply::text("Three.").usage(7, 1)];
        let peer = api.playing(replies).with(ScriptedServer::with_measured_usage);
        let reported = [(); 3].map(|()| usage(&peer).unwrap());
        let tokens = peer.server.request(0).input_tokens();
        assert!(tokens > 0);
        assert_eq!(json!(reported), json!([[0, tokens], [tokens, 0], [0, 0]]));
    }
}
