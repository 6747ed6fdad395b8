//! What a call leaves in a trace.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, Once};

use toolyard_extension_api::json;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use super::nested::scripting;
use super::rig::*;

type Fields = BTreeMap<&'static str, String>;

static SPANS: Mutex<Vec<Fields>> = Mutex::new(Vec::new());

/// Global, because one that is set for a thread races with other tests over what each call site has cached.
struct Recorder;

fn writer(fields: &mut Fields) -> impl FnMut(&Field, &dyn Debug) {
    |field, value| _ = fields.insert(field.name(), format!("{value:?}").replace('"', ""))
}

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.target().starts_with("toolyard")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut fields = Fields::from([("name", span.metadata().name().into())]);
        span.record(&mut writer(&mut fields));
        let mut spans = SPANS.lock().unwrap();
        spans.push(fields);
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, span: &Id, values: &Record<'_>) {
        values.record(&mut writer(&mut SPANS.lock().unwrap()[span.into_u64() as usize - 1]));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// Every rig calls this first, so that no call site is met while the recorder is being set.
pub(super) fn record() {
    static SET: Once = Once::new();
    SET.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_span_has_ids_tags_and_durations_and_a_nested_one_no_timing() {
    let mut rig = Rig::new(scripting().hook(Guard::default()));
    let mut calls = rig
        .submit([
            call("a", "relay", json!({"calls": [["serial", {"ms": 30}]]})),
            call("b", "serial", json!({"pre": "slow", "then": "hang"})),
            call("c", "serial", "{}"),
        ])
        .await;
    pass(200).await;
    rig.cancel.cancel();
    let _ = drain(&mut calls).await;

    let mut spans = SPANS.lock().unwrap().clone();
    spans.retain(|span| span.get("turn_id").is_some_and(|turn| turn == rig.turn.id()));
    assert!(spans.iter().all(|span| span["thread_id"] == rig.turn.thread().id()));
    assert!(spans.iter().all(|span| span["tags"] == "sandbox=none server=toy"));
    let shown =
        ["name", "call_id", "tool", "source", "started", "aborted", "queue_ms", "handler_ms", "total_ms"];
    let row = |span: &Fields| shown.map(|field| span.get(field).map_or("-", String::as_str)).join(" ");
    assert_eq!(
        spans.iter().map(row).collect::<Vec<_>>(),
        [
            "tool_call a relay direct true false 0.0 30.0 30.0",
            "tool_call b serial direct true true 30.0 70.0 200.0",
            "tool_call c serial direct false true 200.0 0.0 200.0",
            "nested_tool_call a/1 serial nested true false - - -",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_span_follows_the_conventions_and_holds_no_content() {
    let mut rig = Rig::new(tools());
    let made_up = "x".repeat(10_000);
    let items = [
        call("a", "serial", json!({"note": "marmalade"})),
        call("b", "serial", "marmalade"),
        call("c", &made_up, "{}"),
    ];
    let _ = drain(&mut rig.submit(items).await).await;

    let mut spans = SPANS.lock().unwrap().clone();
    spans.retain(|span| span.get("turn_id").is_some_and(|turn| turn == rig.turn.id()));
    let shown =
        ["otel.name", "gen_ai.tool.call.id", "error.type", "otel.status_code", "otel.status_description"];
    let row = |span: &Fields| shown.map(|field| span.get(field).map_or("-", String::as_str)).join(" ");
    assert_eq!(
        spans.iter().map(row).collect::<Vec<_>>(),
        [
            "execute_tool serial a - - -",
            "execute_tool serial b tool_error error -",
            "execute_tool _OTHER c tool_error error -",
        ]
    );
    assert!(
        spans.iter().flat_map(Fields::values).all(|value| value.len() < 400 && !value.contains("marmalade"))
    );
}
