use serde_json::json;
use toolyard_protocol::*;
use toolyard_tools::*;

use crate::support::sent;

const ROOMY: TruncationPolicy = TruncationPolicy::Tokens(10_000);

#[test]
fn each_reader_has_a_view_of_its_own() {
    let output = ToolOutput::text("3 rows").with_header("Took 1s\n").with_external_context();
    assert_eq!((output.value(), output.hook_view()), (json!("3 rows"), json!("3 rows")));
    let output = output.with_value(json!({"rows": 3})).with_hook_view(json!("for hooks"));
    assert_eq!((output.value(), output.hook_view()), (json!({"rows": 3}), json!("for hooks")));
    assert_eq!(output.log_preview(), "Took 1s\n3 rows");
    assert!(output.is_success() && output.has_external_context());
    for kind in [PayloadKind::Function, PayloadKind::Custom] {
        let expected = HistoryEntry::new(ResponseItem::output(kind, "c9", "Took 1s\n3 rows"));
        assert_eq!(output.clone().into_entry(kind, "c9", ROOMY, None), expected);
    }
}

#[test]
fn replacing_the_models_text_leaves_the_other_views() {
    let output =
        ToolOutput::text("secret").with_header("Header\n").with_hook_view(json!(1)).with_external_context();
    let output = output.with_model_text("redacted");
    assert_eq!(
        (output.value(), output.hook_view(), output.has_external_context()),
        (json!("secret"), json!(1), true)
    );
    assert_eq!(sent(output, ROOMY), "redacted");
}

#[test]
fn a_failure_has_one_marker_whatever_the_order_of_the_builders() {
    for output in [
        ToolOutput::text("down").with_header("503 ").failed(),
        ToolOutput::text("down").failed().with_header("503 "),
        ToolOutput::text("503 down").failed().failed(),
        ToolOutput::text("other").failed().with_model_text("503 down"),
    ] {
        assert!(output.clone().into_entry(PayloadKind::Function, "c", ROOMY, None).failed);
        assert_eq!(sent(output, ROOMY), "Tool call failed: 503 down");
    }
    assert_eq!(sent(ToolOutput::text("exit code 1").unsuccessful(), ROOMY), "exit code 1");
}

#[test]
fn images_reach_the_model_and_never_the_log() {
    let output = ToolOutput::content(vec![ContentItem::text("chart"), ContentItem::image("data:,AAAA")]);
    assert_eq!(output.log_preview(), "chart[image]");
    let parts =
        json!([{"type": "input_text", "text": "chart"}, {"type": "input_image", "image_url": "data:,AAAA"}]);
    assert_eq!(sent(output, ROOMY), parts);
}

#[test]
fn the_log_preview_has_a_budget_of_its_own() {
    let text = "x".repeat(30_000);
    assert!(ToolOutput::text(&text).log_preview().len() < 2_100);
    assert_eq!(sent(ToolOutput::text(&text), ROOMY), text);
    assert_eq!(ToolOutput::content(vec![ContentItem::image("data:,"); 5_000]).log_preview(), "[5000 images]");
}

#[test]
fn found_tools_are_loadable_functions_merged_by_namespace() {
    let function = |name| ToolSpec::function(name, "D.", json!({}));
    let freeform = FreeformSpec::new("patch", "P.", FreeformFormat::Text).into();
    let found = ToolOutput::found_tools([
        function("n.b"),
        freeform,
        function("n.a"),
        WebSearchSpec::default().into(),
    ]);
    let entry = found.into_entry(PayloadKind::ToolSearch, "c", TruncationPolicy::Bytes(1), None);
    let loadable = |name| json!({"type": "function", "name": name, "description": "D.", "parameters": {}, "strict": false, "defer_loading": true});
    let tools = [loadable("b"), loadable("a")];
    let namespace = json!({"type": "namespace", "name": "n", "description": "The n tools.", "tools": tools});
    assert_eq!(
        json!(entry.item),
        json!(ResponseItem::ToolSearchOutput(ToolSearchOutput::completed("c", vec![namespace])))
    );
}

#[test]
fn a_failed_search_is_a_completed_one_with_no_tools() {
    let entry = ToolOutput::text("no index").failed().into_entry(PayloadKind::ToolSearch, "c", ROOMY, None);
    assert_eq!(
        entry.item,
        ResponseItem::ToolSearchOutput(ToolSearchOutput::completed(
            "c",
            Vec::<toolyard_protocol::Json>::new()
        ))
    );
    assert_eq!((entry.failed, entry.note.as_deref()), (true, Some("Tool call failed: no index")));
}
