//! What a script leaves in a trace.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, Once};

use toolyard_testkit::Probe;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::*;

type Fields = BTreeMap<&'static str, String>;

static SPANS: Mutex<Vec<Fields>> = Mutex::new(Vec::new());

struct Recorder;

fn writer(fields: &mut Fields) -> impl FnMut(&Field, &dyn Debug) {
    |field, value| _ = fields.insert(field.name(), format!("{value:?}").replace('"', ""))
}

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.name().ends_with("tool_call")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let mut fields = Fields::new();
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

/// Called before any tool runs, so that no call site is met while the recorder is being set.
pub(crate) fn record() {
    static SET: Once = Once::new();
    SET.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
}

#[tokio::test]
async fn a_nested_call_has_a_span_but_no_timing_of_its_own() {
    let probe = Probe::of_thread(agent().build().unwrap().thread_options().id("traced"));
    printed(&probe, "await tools.ping()").await;
    let mut spans = SPANS.lock().unwrap().clone();
    spans.retain(|span| span.get("thread_id").is_some_and(|id| id == "traced"));
    let rows: Vec<_> =
        spans.iter().map(|span| (&*span["tool"], &*span["source"], span.contains_key("total_ms"))).collect();
    assert_eq!(rows, [("exec", "direct", true), ("ping", "nested", false)]);
}
