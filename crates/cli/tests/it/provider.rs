use serde_json::json;
use toolyard::providers::Provider;
use toolyard_testkit::{Quirk, Reply, ScriptedServer};

use crate::support::{CLOCK, Ran, Yard};

const KEY: &str = "model_providers.local.env_key=LOCAL_KEY";

#[test]
fn the_configuration_reaches_the_request() {
    let (yard, server) = Yard::serving([Reply::text("Hello.")]);
    let mut command = yard.command(&["run", "Hi", "--model", "other"]);
    for assignment in [
        KEY,
        "instructions=Be brief.",
        "tools.enabled_tools=[]",
        "temperature=0",
        "model_reasoning_effort=low",
        "max_output_tokens=64",
        "model_info.supports_parallel_tool_calls=false",
        "model_providers.local.http_headers.X-Team=blue",
        "model_providers.local.env_http_headers.X-Project=PROJECT",
    ] {
        command.args(["-c", assignment]);
    }
    assert_eq!(Ran::of(command.env("LOCAL_KEY", "sesame").env("PROJECT", "yard")).ok().stderr, "");

    let request = server.request(0);
    let body = request.body();
    assert_eq!(
        json!([body["model"], body["instructions"], body["temperature"], body["reasoning"]["effort"]]),
        json!(["other", "Be brief.", 0.0, "low"])
    );
    assert_eq!(json!([body["max_output_tokens"], body["parallel_tool_calls"]]), json!([64, false]));
    let headers = ["authorization", "x-team", "x-project"].map(|name| request.header(name));
    assert_eq!(headers, [Some("Bearer sesame"), Some("blue"), Some("yard")]);
}

#[test]
fn openai_is_at_the_address_in_its_variable_unless_one_is_configured() {
    let (yard, configured) = Yard::serving([Reply::text("From the setting.")]);
    let named = ScriptedServer::responses([Reply::text("From the variable.")]).unwrap();
    let ask = |setting: &str| {
        let mut command = yard.command(&["run", "Hi", "-c", "model_provider=openai", "-c", setting]);
        // With the proxy, a request that ignores the variable still stays on this machine.
        command.env("OPENAI_BASE_URL", named.base_url()).env("HTTPS_PROXY", named.base_url());
        Ran::of(command.env("OPENAI_API_KEY", "sesame")).ok().stdout
    };
    assert_eq!(ask("temperature=0").trim(), "From the variable.");
    let setting = format!("model_providers.openai.base_url={}", configured.base_url());
    assert_eq!(ask(&setting).trim(), "From the setting.");
}

#[test]
fn tools_are_lowered_unless_the_provider_is_native() {
    let (yard, server) = Yard::serving([Reply::text("Hello.").repeated()]);
    yard.run(&["run", "Hi", "-c", CLOCK]).ok();
    yard.run(&["run", "Hi", "-c", CLOCK, "-c", "model_providers.local.native_tools=true"]).ok();
    assert!(server.request(0).offers("clock__curr_time"));
    assert!(server.request(1).offers("clock.curr_time"));
}

#[test]
fn a_missing_key_is_named_and_stops_only_run() {
    let (yard, server) = Yard::serving([]);
    let hint = "model_providers.local.env_key_instructions=Ask Kim for one.";
    yard.run(&["run", "Hi", "-c", KEY, "-c", hint]).refused(2, &["LOCAL_KEY", "Ask Kim for one."]);
    yard.run(&["tools", "-c", KEY]).ok();
    yard.run(&["call", "get_goal", "-c", KEY]).ok();
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_refused_key_is_not_printed() {
    let (yard, _server) = Yard::serving([Reply::status(401, "the key sesame-1234567890 is wrong")]);
    let ran = Ran::of(yard.command(&["run", "Hi", "-c", KEY]).env("LOCAL_KEY", "sesame-1234567890"));
    assert!(!ran.refused(1, &["401"]).stderr.contains("sesame"));
}

#[test]
fn an_unreachable_server_is_named() {
    // Bound and not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    Yard::at(&format!("http://{address}/v1")).run(&["run", "Hi"]).refused(1, &[&address, "running"]);
}

#[test]
fn a_broken_stream_is_retried_as_often_as_configured() {
    let (yard, _server) = Yard::serving([Reply::cut(), Reply::cut(), Reply::text("Hello.")]);
    yard.run(&["run", "Hi"]).refused(1, &[]);
    let ran = yard.run(&["run", "Hi", "-c", "model_providers.local.stream_max_retries=1"]).ok();
    assert_eq!(ran.says(&["warning", "retry 1"]).stdout, "Hello.\n");
}

#[test]
fn a_stream_has_the_configured_limits() {
    let (yard, _server) = Yard::serving([Reply::hang(), Reply::text("x".repeat(5000))]);
    yard.run(&["run", "Hi", "-c", "model_providers.local.stream_idle_timeout_ms=200"]).refused(1, &[]);
    yard.run(&["run", "Hi", "-c", "limits.max_event_bytes=4000"]).refused(1, &["4000"]);
}

#[test]
fn a_missing_model_name_follows_the_warning_that_explains_it() {
    let (yard, _server) = Yard::serving([]);
    let ran = yard.run(&["run", "Hi", "-c", "model=", "-c", "modle=tiny"]).says(&["`modle`", "--model NAME"]);
    assert_eq!(ran.status, Some(2));
}

#[test]
fn a_provider_that_cannot_be_used_is_refused() {
    let (yard, _server) = Yard::serving([]);
    yard.run(&["tools", "--provider", "loco"]).refused(2, &["loco", "local", "openai"]);
    let partial = "model_providers.other.native_tools=true";
    yard.run(&["tools", "--provider", "other", "-c", partial])
        .refused(2, &["model_providers.other.base_url"]);
    let smoke = "model_providers.local.wire_api=smoke";
    yard.run(&["run", "Hi", "-c", smoke]).refused(2, &["model_providers.local.wire_api", "responses"]);
    yard.run(&["run", "Hi", "-c", "model_providers.local.base_url=nowhere"]).refused(2, &["URL"]);
}

#[test]
fn built_in_providers_need_no_table() {
    let (yard, _server) = Yard::serving([]);
    for id in ["openai", "anthropic", "ollama", "llama-cpp"] {
        yard.run(&["tools", "--provider", id]).ok();
    }
    yard.run(&["tools", "-c", "model_providers.local.max_tools=many"])
        .refused(2, &["model_providers.local.max_tools"]);
}

#[test]
fn a_provider_that_is_not_chosen_is_not_judged() {
    let (yard, _server) = Yard::serving([]);
    yard.run(&["tools", "-c", "model_providers.other.wire_api=smoke"]).ok();
}

#[test]
fn a_built_in_provider_needs_only_its_key_and_takes_extra_fields() {
    for id in ["openrouter", "gemini", "deepseek", "groq", "mistral", "vllm", "lm-studio"] {
        let server = ScriptedServer::chat([Reply::text("Hello.")]).unwrap();
        let yard = Yard::with_config(format!(
            "[model_providers.{id}]\nbase_url = '{}'\nextra_body = {{ provider = {{ sort = 'price' }} }}",
            server.base_url()
        ));
        let key = Provider::built_in().find(|known| known.info().id == id).unwrap().key_variables().pop();
        let mut command = yard.command(&["run", "Hi", "--provider", id, "--model", "tiny"]);
        assert_eq!(Ran::of(command.envs(key.iter().map(|name| (name, "sesame")))).ok().stderr, "", "{id}");
        assert_eq!(server.request(0).header("authorization"), key.map(|_| "Bearer sesame"), "{id}");
        assert_eq!(server.request(0).body()["provider"], json!({"sort": "price"}), "{id}");
    }
}

#[test]
fn a_fallback_model_answers_when_the_first_cannot() {
    let (yard, _first) = Yard::serving([Reply::status(503, "Busy.")]);
    let second = ScriptedServer::chat([Reply::text("From the second.")]).unwrap();
    let address = format!("model_providers.vllm.base_url={}", second.base_url());
    let chain = "fallback_models=[{provider='vllm', model='spare'}]";
    let ran = yard.run(&["run", "Hi", "-c", &address, "-c", chain]).ok();
    assert_eq!(ran.says(&["`spare` at `vllm` is asked in place of `tiny`"]).stdout, "From the second.\n");
    assert!(std::fs::read_to_string(&yard.logs()[0]).unwrap().contains(r#""provider":"vllm""#));
    let unknown = "fallback_models=[{provider='nobody', model='spare'}]";
    yard.run(&["run", "Hi", "-c", unknown]).refused(2, &["fallback_models", "no provider `nobody`"]);
}

#[test]
fn reasoning_and_the_limit_on_a_response_are_set_by_their_keys() {
    let (yard, server) = Yard::serving([Reply::text("x".repeat(200)).repeated()]);
    yard.run(&["run", "Hi", "-c", "model_reasoning_summary=detailed", "-c", "model_reasoning_effort=2048"])
        .ok();
    assert_eq!(server.request(0).body()["reasoning"], json!({"effort": "2048", "summary": "detailed"}));
    yard.run(&["run", "Hi", "-c", "limits.max_response_bytes=100"]).refused(1, &["max_response_bytes"]);
}

#[test]
fn the_namespaces_that_openai_reserves_get_other_names_on_the_wire() {
    let server = ScriptedServer::responses([Reply::text("Hello.")]).unwrap();
    let yard = Yard::with_config(format!(
        "model = 'gpt-5.6'\nmodel_providers.openai.base_url = '{}'\n\
         features = {{ image_generation = true, multi_agent_v2 = true }}",
        server.base_url()
    ));
    Ran::of(yard.command(&["run", "Hi"]).env("OPENAI_API_KEY", "sesame")).ok();
    assert!(server.request(0).offers("image_gen_tools.imagegen"), "{:?}", server.request(0).tool_names());
}

#[test]
fn ollama_never_answers_without_the_request() {
    let page = json!({"plan": [{"step": "word ".repeat(800), "status": "pending"}]});
    let left = std::sync::atomic::AtomicI32::new(4);
    let model = Reply::from_fn(move |request| match () {
        () if request.tool_names().is_empty() => Reply::text("Some plans were made."),
        () if request.dropped_messages() > 0 => Reply::text("What was the question?"),
        () if left.fetch_sub(1, std::sync::atomic::Ordering::Relaxed) > 0 => {
            Reply::call("update_plan", page.clone())
        }
        () => Reply::text("Planned."),
    });
    let server = ScriptedServer::chat([model.repeated()]).unwrap().with_measured_usage();
    let server = server.with_context_window("tiny", 4096).with_quirk(Quirk::DropsOldMessages);
    let address = format!("model_providers.ollama.base_url={}", server.base_url());
    let ran =
        Yard::new().run(&["run", "Plan.", "--provider", "ollama", "--model", "tiny", "-c", &address]).ok();
    assert_eq!(ran.stderr.matches("OLLAMA_CONTEXT_LENGTH").count(), 1, "{ran:#?}");
    assert_eq!(ran.says(&["compacted"]).stdout, "Planned.\n");
}

#[test]
fn each_message_of_a_response_that_is_held_is_printed_once() {
    for api in ["messages", "responses"] {
        let call = Reply::call("get_goal", json!({}));
        let replies =
            [Reply::text("One.").and(call).and(Reply::text("Two.")).deltas(2), Reply::text("Three.")];
        let server = if api == "messages" {
            ScriptedServer::messages(replies)
        } else {
            ScriptedServer::responses(replies)
        };
        let (server, api) = (server.unwrap(), format!("model_providers.local.wire_api={api}"));
        let ran =
            Yard::at(&server.base_url()).run(&["run", "Go", "-c", &api, "--model", "claude-haiku-4-5"]).ok();
        assert_eq!(ran.stdout, "One.\nTwo.\nThree.\n", "{api}");
    }
}
