//! When the command exports, and what a bad collector costs. `cargo xtask traces` checks what it exports.

use std::collections::BTreeSet;
use std::net::TcpListener;

use serde_json::json;
use toolyard_testkit::Pause;
use toolyard_testkit::loopback::{Response, Server};
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::support::{Ran, Yard};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const KEY: &str = "collector-key-0123456789";

/// Runs a turn, which must succeed whatever the variables are.
fn turn(variables: &[(&str, &str)]) -> Ran {
    let yard = Yard::new();
    yard.script(json!([{"items": [{"text": "Hello."}]}]));
    let ran =
        Ran::of(yard.command(&["run", "--script", "script.json", "Go."]).envs(variables.iter().copied()))
            .ok();
    assert_eq!(ran.stdout, "Hello.\n");
    assert!(!ran.stderr.contains(KEY), "{ran:?}");
    ran
}

#[test]
fn the_variables_choose_the_signals() {
    let reached = |more: &[(&str, &str)]| {
        let collector = Server::start(|_| Response::new(200)).unwrap();
        turn(&[&[(ENDPOINT, &*format!("{}/otlp/", collector.url()))], more].concat());
        let paths: BTreeSet<_> =
            collector.requests().iter().map(|request| request.path().to_owned()).collect();
        Vec::from_iter(paths)
    };
    assert_eq!(reached(&[("OTEL_SDK_DISABLED", "false")]), ["/otlp/v1/metrics", "/otlp/v1/traces"]);
    assert_eq!(reached(&[("OTEL_METRICS_EXPORTER", "none")]), ["/otlp/v1/traces"]);
    assert_eq!(reached(&[("OTEL_TRACES_EXPORTER", "none")]), ["/otlp/v1/metrics"]);
    assert_eq!(reached(&[("OTEL_SDK_DISABLED", "TRUE")]), [""; 0]);
}

#[test]
fn a_dead_refusing_or_hanging_collector_costs_one_warning() {
    let dead = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let refusing = Server::start(|_| Response::new(401).body(KEY)).unwrap();
    let never = Pause::new();
    let hanging = Server::start(move |_| Response::new(200).after(&never)).unwrap();
    let cases = [
        (dead, "cannot reach the collector"),
        (refusing.url(), "HTTP 401"),
        (hanging.url(), "did not answer within 1 s"),
    ];
    for (url, cause) in cases {
        let (url, header) = (format!("{url}?key={KEY}"), format!("x-key={KEY}"));
        let ran = turn(&[(ENDPOINT, &url), (HEADERS, &header), ("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000")]);
        assert_eq!(ran.says(&[cause]).stderr.matches("telemetry").count(), 1);
    }
}

#[test]
fn a_bad_setting_is_named_and_never_quoted() {
    let collector = Server::start(|_| Response::new(200)).unwrap();
    let cases = [
        (ENDPOINT, KEY),
        (HEADERS, KEY),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", KEY),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "18446744073709551615"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "0"),
    ];
    for (variable, value) in cases {
        let ran = turn(&[(ENDPOINT, &collector.url()), (variable, value)]);
        assert_eq!(ran.stderr.matches(variable).count(), 1, "{ran:?}");
    }
    assert_eq!(collector.connections(), 0);
}

#[cfg(unix)]
#[test]
fn with_no_exporter_children_get_neither_the_hosts_parent_nor_its_headers() {
    let names = [HEADERS, "OTEL_EXPORTER_OTLP_TRACES_HEADERS", "TRACEPARENT", "TRACESTATE"];
    let shop = ScriptedMcp::stdio(json!({"tools": [tool("env", json!({"env": names}))]}));
    let yard = Yard::with_config(format!(
        "sandbox_mode = 'danger-full-access'\nmcp_servers.shop = {{command = {}, args = {}}}\n\
         hooks.PreToolUse = [{{matcher = 'Bash', hooks = [{{type = 'command', command = 'env > hook.env'}}]}}]",
        json!(shop.command()),
        json!(shop.args()),
    ));
    let call = |tool, arguments| {
        Ran::of(yard.command(&["call", tool, arguments]).envs(names.map(|name| (name, "a=planted")))).ok()
    };
    let command = call("exec_command", r#"{"cmd": "env"}"#).stdout;
    let hook = std::fs::read_to_string(yard.work().join("hook.env")).unwrap();
    assert!(command.contains("TOOLYARD_HOME=") && hook.contains("TOOLYARD_HOME="));
    for seen in [command, hook, call("mcp__shop.env", "{}").stdout] {
        assert!(!seen.contains("planted"), "{seen}");
    }
    assert!(shop.received("tools/call")[0]["params"]["_meta"].get("traceparent").is_none());
}

#[test]
fn a_stateless_http_server_gets_the_calls_own_span_as_its_parent() {
    let (trace, caller) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let collector = Server::start(|_| Response::new(200)).unwrap();
    let shop = ScriptedMcp::http(json!({"protocol": "2026-07-28", "tools": ["stock"]}));
    let yard = Yard::with_config(format!("mcp_servers.shop.url = '{}'", shop.url()));
    let variables = [(ENDPOINT, collector.url()), ("TRACEPARENT", format!("00-{trace}-{caller}-01"))];
    Ran::of(yard.command(&["call", "mcp__shop.stock", "{}"]).envs(variables)).ok();

    let meta = shop.received("tools/call")[0]["params"]["_meta"].clone();
    let parent = meta["traceparent"].as_str().unwrap();
    assert!(parent.starts_with(&format!("00-{trace}-")) && !parent.contains(caller), "{meta}");
    assert_eq!(
        (meta.get("tracestate"), &meta["io.modelcontextprotocol/protocolVersion"]),
        (None, &json!("2026-07-28"))
    );
    let traces = collector.requests().into_iter().filter(|request| request.path() == "/v1/traces");
    let exported: String =
        traces.map(|request| String::from_utf8_lossy(request.body()).into_owned()).collect();
    assert!(
        exported.contains("server/discover")
            && exported.contains("tcp")
            && !exported.contains("subscriptions/listen")
    );
}
