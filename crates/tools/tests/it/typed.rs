use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolyard_protocol::*;
use toolyard_tools::*;

use crate::support::run;

/// A note for maintainers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Order {
    /// What to call it.
    title: String,
    #[serde(default)]
    lines: Vec<Line>,
}

#[derive(Deserialize, JsonSchema)]
struct Line {
    count: u32,
}

#[derive(Serialize, JsonSchema)]
struct Receipt {
    total: u32,
    name: String,
}

fn order() -> TypedTool<Receipt> {
    tool_fn("shop.order", "Place an order.", |order: Order, _call| async move {
        Ok(Receipt { total: order.lines.iter().map(|line| line.count).sum(), name: order.title })
    })
}

fn failing(error: impl Into<ToolError>) -> FunctionCallError {
    let error = error.into();
    let tool =
        tool_fn("f", "F.", move |_: NoArguments, _call| std::future::ready(Err::<(), _>(error.clone())));
    run(&tool, "{}").unwrap_err()
}

#[test]
fn the_input_schema_comes_from_the_type_without_rust_details() {
    let line = json!({"type": "object", "properties": {"count": {"type": "integer", "minimum": 0}}, "required": ["count"]});
    let expected = json!({
        "type": "object", "additionalProperties": false, "required": ["title"],
        "properties": {
            "title": {"type": "string", "description": "What to call it."},
            "lines": {"type": "array", "items": line},
        },
    });
    assert_eq!(*order().spec().functions()[0].parameters, expected);
    assert_eq!(input_schema_for::<NoArguments>(), Schema::no_parameters());
}

#[test]
fn both_views_and_the_output_schema_come_from_the_result_type() {
    let output = run(&order(), r#"{"title": "tea", "lines": [{"count": 2}, {"count": 3}]}"#).unwrap();
    assert_eq!(output.model_text(), r#"{"total":5,"name":"tea"}"#);
    assert_eq!(output.value(), json!({"total": 5, "name": "tea"}));
    let check = SchemaCheck::new(order().spec().functions()[0].output_schema.clone().unwrap());
    assert_eq!(check.validate(output.value()), Ok(()));
    assert!(check.validate(json!({"total": 5})).is_err());
}

#[test]
fn a_string_is_read_as_it_is_and_a_renderer_changes_only_the_text() {
    let quote = tool_fn("quote", "Q.", |_: NoArguments, _call| async { Ok("say \"hi\"\n") });
    assert_eq!(run(&quote, "{}").unwrap().model_text(), "say \"hi\"\n");
    let tool = order().with_model_text(|receipt| format!("{} items", receipt.total)).with_external_context();
    let output = run(&tool, r#"{"title": "tea"}"#).unwrap();
    assert_eq!((output.model_text().as_str(), output.has_external_context()), ("0 items", true));
    assert_eq!(output.value(), json!({"total": 0, "name": "tea"}));
}

#[test]
fn an_argument_error_names_the_field_and_what_was_expected() {
    for (arguments, fault) in [
        (
            r#"{"title": "a", "lines": [{"count": "x"}]}"#,
            "`lines[0].count`: invalid type: string \"x\", expected u32",
        ),
        ("{}", "missing field `title`"),
        (r#"{"titel": "a"}"#, "`titel`: unknown field `titel`, expected `title` or `lines`"),
        (r#"{"title": "a"}{"title": "b"}"#, "trailing characters"),
        (r#"{"title": "a""#, "EOF while parsing"),
    ] {
        let error = run(&order(), arguments).unwrap_err();
        let start = format!("failed to parse function arguments: {fault}");
        assert!(
            matches!(&error, FunctionCallError::RespondToModel(text) if text.starts_with(&start)),
            "{error}"
        );
    }
}

#[test]
fn a_foreign_error_gets_a_marker_and_its_causes_but_no_debug_output() {
    #[derive(Debug, thiserror::Error)]
    #[error("cannot load the order")]
    struct Load(#[source] std::io::Error);

    let expected = FunctionCallError::respond("Tool call failed: cannot load the order: disk full");
    assert_eq!(failing(Load(std::io::Error::other("disk full"))), expected);
    assert_eq!(failing("no stock"), FunctionCallError::respond("Tool call failed: no stock"));
}

#[test]
fn our_own_errors_pass_through_a_handler_unchanged() {
    assert_eq!(failing(ToolError::respond("Send an id.")), FunctionCallError::respond("Send an id."));
    assert_eq!(failing(ToolError::fatal("broken")), FunctionCallError::Fatal("broken".into()));
    for error in [FunctionCallError::failed("nested"), FunctionCallError::Fatal("nested".into())] {
        assert_eq!(failing(error.clone()), error);
    }
}

#[test]
fn builders_replace_the_defaults() {
    let control = |tool: &dyn ToolExecutor| (tool.exposure(), tool.concurrency(), tool.on_cancel());
    assert_eq!(control(&order()), (ToolExposure::Direct, Concurrency::Serial, OnCancel::Abort));
    let (timeout, limit) = (Duration::from_secs(3), TruncationPolicy::Bytes(9));
    let tool =
        order().deferred().parallel().cleans_up_on_cancel().with_timeout(timeout).with_output_limit(limit);
    let tool = tool.with_keywords("buy").with_namespace_description("The shop.").strict();
    assert_eq!(control(&tool), (ToolExposure::Deferred, Concurrency::Parallel, OnCancel::CleanUp));
    assert_eq!((tool.timeout(), tool.output_limit()), (Some(timeout), Some(limit)));
    assert_eq!(tool.search_info().unwrap().keywords, "buy");
    let spec = json!(tool.spec());
    assert_eq!((&spec["description"], &spec["tools"][0]["strict"]), (&json!("The shop."), &json!(true)));
}

#[test]
fn a_recursive_type_has_a_schema_that_holds_at_every_level() {
    #[derive(Serialize, JsonSchema)]
    struct Tree {
        size: i32,
        children: Vec<Tree>,
    }

    let check = SchemaCheck::new(input_schema_for::<Tree>());
    let mut value = json!({"size": 1, "children": [{"size": 2.0, "children": "[]"}]});
    value = check.normalize(&value.into()).unwrap().to_value();
    assert_eq!(value, json!(Tree { size: 1, children: vec![Tree { size: 2, children: Vec::new() }] }));
    assert_eq!(check.validate(&value), Ok(()));
    let fault = check.validate(json!({"size": 1, "children": [{"size": 2}]})).unwrap_err();
    assert_eq!(fault.to_string(), "missing field `children.0.children`");
}
