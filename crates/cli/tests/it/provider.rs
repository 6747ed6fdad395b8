use serde_json::json;
use toolyard_testkit::{Reply, ScriptedServer};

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
