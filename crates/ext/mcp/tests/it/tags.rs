//! What a call of a server's tool leaves in a trace.

use std::fmt::Debug;
use std::sync::Mutex;

use serde_json::json;
use toolyard_testkit::Probe;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::support::{HTTP, STDIO, alone, builder, succeeds};

static TAGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.name() == "tool_call"
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "tags" {
                TAGS.lock().unwrap().push(format!("{value:?}").replace('"', ""));
            }
        });
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn a_span_names_the_server_and_its_origin_without_the_path() {
    // Alone, because a subscriber is the whole process's.
    alone(&[], async {
        tracing::subscriber::set_global_default(Recorder).unwrap();
        let (_child, near) = STDIO.serve("near", json!({"tools": ["echo"]}));
        let (script, far) = HTTP.serve("far-off", json!({"tools": ["echo"]}));
        let probe = Probe::of(builder([near, far]).build().unwrap());
        succeeds(&probe, "mcp__near.echo").await;
        succeeds(&probe, "mcp__far_off.echo").await;
        let url = script.url();
        let (origin, _path) = url.rsplit_once('/').unwrap();
        let far = format!("mcp_server=far-off mcp_server_origin={origin}");
        assert_eq!(*TAGS.lock().unwrap(), ["mcp_server=near mcp_server_origin=stdio", &far]);
    })
    .await;
}
