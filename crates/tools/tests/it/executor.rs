use std::sync::{Arc, Mutex};

use futures::FutureExt;
use serde_json::json;
use toolyard_protocol::*;
use toolyard_tools::*;

use crate::support::{invocation_in, thread};

struct Word(&'static str);

impl toolyard_tools::Capability for Word {}

struct Minimal;

#[async_trait::async_trait]
impl ToolExecutor for Minimal {
    fn spec(&self) -> ToolSpec {
        ToolSpec::function("mail.send", "Send.", Schema::no_parameters())
    }

    async fn handle(&self, _call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::text("sent"))
    }
}

fn custom(input: &str) -> ToolPayload {
    ToolPayload::custom(input)
}

#[test]
fn a_tool_is_direct_serial_and_aborted_on_cancel_by_default() {
    let tool: &dyn ToolExecutor = &Minimal;
    assert_eq!(tool.name(), ToolName::namespaced("mail", "send"));
    assert_eq!(tool.exposure(), ToolExposure::Direct);
    assert_eq!(tool.concurrency(), Concurrency::Serial);
    assert_eq!(tool.on_cancel(), OnCancel::Abort);
    assert_eq!(tool.search_info(), Some(SearchInfo::default()));
    assert_eq!((tool.timeout(), tool.output_limit(), tool.payload_kinds()), (None, None, None));
}

#[test]
fn hooks_see_every_kind_of_payload_and_can_hand_it_back() {
    for (payload, view) in [
        (ToolPayload::function(r#"{"a":1}"#), json!({"a": 1})),
        (ToolPayload::tool_search("q", Some(2)), json!({"query": "q", "limit": 2})),
        (custom("raw"), json!({"input": "raw"})),
    ] {
        let call = invocation_in(thread(), "mail.send", payload.clone());
        assert_eq!(Minimal.hook_input(&call), HookInput::new("mail__send", view.clone()));
        assert_eq!(Minimal.apply_hook_rewrite(&call, view), Ok(payload));
    }
}

#[test]
fn a_rewrite_that_loses_the_input_blocks_the_call() {
    let refusal =
        Minimal.apply_hook_rewrite(&invocation_in(thread(), "patch", custom("raw")), json!({"input": 5}));
    let text = "Tool call blocked: a hook rewrote its input to one without the string `input`.";
    assert_eq!(refusal, Err(FunctionCallError::respond(text)));
}

#[test]
fn an_invocation_holds_its_step_and_its_own_threads_capabilities() {
    let with =
        invocation_in(thread().id("t1").capability::<Word>(Word("lent").into()).data(7_u8), "f", custom(""));
    let without = invocation_in(thread(), "f", custom(""));
    assert_eq!((with.thread().id(), with.call_id(), with.source()), ("t1", "c1", &CallSource::Direct));
    assert_eq!((with.step().model().name.as_str(), with.step().history().len()), ("model", 1));
    assert_eq!(with.capability::<Word>().map(|word| word.0), Some("lent"));
    assert_eq!(with.thread().data().get::<u8>().as_deref(), Some(&7));
    assert_eq!(
        (without.capability::<Word>().map(|word| word.0), without.thread().data().get::<u8>()),
        (None, None)
    );
    assert_ne!(with.turn().id(), without.turn().id());
    let nested = with.call_tool(NestedCall::new("n.g", json!({})).with_cell_id("cell")).now_or_never();
    assert_eq!(nested.unwrap().unwrap().value, json!(["c1", "n.g", {}, "cell"]));
}

#[test]
fn an_event_carries_the_ids_of_its_call_and_survives_a_listener_that_panics() {
    let events = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&events);
    let thread = thread().id("t1").on_event(|_| panic!("broken listener"));
    let call = invocation_in(
        thread.on_event(move |event| sink.lock().unwrap().push(event.clone())),
        "f",
        custom(""),
    );
    call.emit(Diagnostic::warning("careful"));
    let mut expected = Event::new("t1", call.turn().id(), Diagnostic::warning("careful"));
    expected.call_id = Some("c1".into());
    assert_eq!(*events.lock().unwrap(), [expected]);
}

#[test]
fn an_initialiser_may_use_the_store_and_the_first_value_stays() {
    let data = ExtensionData::default();
    let value = data.get_or_init(|| *data.get_or_init(|| 1_u8) + 1);
    assert_eq!((*value, data.remove::<u8>().as_deref(), data.get::<u8>()), (1, Some(&1), None));
}
