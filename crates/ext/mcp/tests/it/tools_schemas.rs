//! Servers' schemas, as the model is offered them and as calls are held to them.

use serde_json::{Value, json};
use toolyard_lowering::Lowering;
use toolyard_testkit::{CallOutcome, ModelInfo, ProviderInfo, Reply, SchemaCheck, ToolShapes};

use crate::support::{HTTP, assert_says, builder, diagnostics, probe, succeeds, tools, turn};
use crate::tools::with;

fn converted(listed: &Value) -> (Value, Option<Value>) {
    let (offered, whole) = toolyard_mcp::convert_schema(&listed.into()).unwrap();
    (offered.json().to_value(), whole.map(|whole| whole.json().to_value()))
}

#[tokio::test]
async fn an_oversized_schema_costs_only_its_tool() {
    let huge = with("huge", "inputSchema", json!({"type": "object", "description": "x".repeat(1 << 20)}));
    let (_script, server) = HTTP.serve("s", json!({"tools": ["fine", huge]}));
    let probe = probe(server);
    assert_eq!(tools(&probe).await, ["mcp__s.fine"]);
    assert_says(&diagnostics(&probe).await, &["`huge`", "limit of 1048576"]);
}

#[tokio::test]
async fn a_union_at_the_root_is_offered_as_a_plain_object_and_still_enforced() {
    let properties = json!({"id": {"type": "integer", "minimum": 1}, "url": {"type": "string"}});
    let schema = json!({"properties": properties, "anyOf": [{"required": ["id"]}, {"required": ["url"]}]});
    let (script, server) = HTTP.serve("s", json!({"tools": [with("get", "inputSchema", schema)]}));
    let probe = probe(server);

    assert_eq!(
        *probe.plan().await.tool("mcp__s.get").spec().functions()[0].parameters,
        json!({"properties": properties, "description": r#"Give at least one of these sets of properties: [["id"],["url"]]."#})
    );
    assert_says(&probe.call("mcp__s.get", json!({})).await.text(), &["missing field `id`"]);
    assert_says(&probe.call("mcp__s.get", json!({"id": 0})).await.text(), &["`id`", "minimum"]);
    assert!(script.calls().is_empty());
    assert_eq!(probe.call("mcp__s.get", json!({"id": 1})).await.outcome, CallOutcome::Completed);
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_still_runs() {
    let schema = json!({"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#"}]}}});
    let (_script, server) = HTTP.serve("s", json!({"tools": [with("loop", "inputSchema", schema)]}));
    assert_says(&succeeds(&probe(server), "mcp__s.loop").await, &["loop {}"]);
}

#[tokio::test]
async fn references_in_an_output_schema_hold_inside_the_whole_result() {
    let output = json!({"properties": {"a": {"type": "integer"}, "b": {"$ref": "#/properties/a"}}});
    let (_script, server) = HTTP.serve("s", json!({"tools": [with("get", "outputSchema", output)]}));
    let schema = probe(server).plan().await.tool("mcp__s.get").spec().functions()[0].output_schema.clone();
    let check = SchemaCheck::new(schema.unwrap());
    assert_eq!(check.validate(json!({"content": [], "structuredContent": {"b": 2}})), Ok(()));
    assert!(check.validate(json!({"content": [], "structuredContent": {"b": "two"}})).is_err());
}

#[test]
fn what_the_2020_12_draft_forbids_is_rewritten_or_dropped() {
    let of = |property: Value| json!({"properties": {"p": property}});
    let cases = [
        (json!({"$id": "#/properties/p", "type": "string"}), json!({"type": "string"})),
        (
            json!({"$id": "#node", "items": {"$ref": "#node"}}),
            json!({"$anchor": "node", "items": {"$ref": "#node"}}),
        ),
        (
            json!({"multipleOf": 0, "minContains": -1, "$comment": 1, "$anchor": "1st", "$recursiveAnchor": true}),
            json!({}),
        ),
        (
            json!({"contentMediaType": [], "contentSchema": {"type": "dict"}}),
            json!({"contentSchema": {"type": "object"}}),
        ),
        (json!({"title": "T", "$ref": "#/properties/p/title"}), json!({"title": "T"})),
        (
            json!({"dependencies": {"a": ["b", "b", 1], "c": {"type": "dict"}}}),
            json!({"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"type": "object"}}}),
        ),
    ];
    for (listed, offered) in cases {
        assert_eq!(converted(&of(listed)), (of(offered), None));
    }
    let borrowed = json!({"$ref": "#/components/a", "components": {"a": of(json!({"type": "int"}))}});
    assert_eq!(converted(&borrowed).0["properties"], json!({"p": {"type": "integer"}}));
}

#[test]
fn conversion_keeps_the_meaning_of_a_schema() {
    let sound = json!({
        "type": "object",
        "properties": {
            "type": {"$ref": "#/$defs/List%3CT%3E"},
            "n": {"oneOf": [{"const": 1}, {"type": "number", "maximum": 9}], "default": {"type": "any"}},
        },
        "$defs": {"List<T>": {"enum": ["a", "b"]}},
    });
    let of = |property: Value| json!({"properties": {"p": property}});
    let scoped = of(json!({"$id": "urn:p", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {}}}));
    let cases = [
        (sound.clone(), sound.clone()),
        (scoped.clone(), scoped),
        (json!({"type": "object", "properties": sound}), sound),
        (json!({"p": {"type": "string"}}), of(json!({"type": "string"}))),
        (of(json!({"type": "any", "description": "Kept."})), of(json!({"description": "Kept."}))),
        (of(json!({"type": "Str", "nullable": true})), of(json!({"type": ["string", "null"]}))),
        (of(json!({"minimum": 0, "exclusiveMinimum": true})), of(json!({"exclusiveMinimum": 0}))),
        (of(json!({"$ref": "#/$defs/absent"})), of(json!({}))),
        (of(json!({"required": true})), json!({"properties": {"p": {}}, "required": ["p"]})),
        (
            of(json!({"items": [{}, {"$ref": "#/properties/p/items/0"}], "additionalItems": false})),
            of(json!({"prefixItems": [{}, {"$ref": "#/properties/p/prefixItems/0"}], "items": false})),
        ),
    ];
    for (listed, offered) in cases {
        assert_eq!(converted(&listed), (offered, None), "{listed}");
    }
}

#[test]
fn rewriting_keeps_order_and_digits_and_what_branches_refer_to() {
    let listed = r##"{"anyOf":[
        {"properties":{"z":{"type":"int","minimum":18446744073709551617,"exclusiveMinimum":true}}},
        {"properties":{"m":{"items":{"$ref":"#/anyOf/0/properties/z"}},"a":{"multipleOf":0.010}}}
    ]}"##;
    let z = r#"{"type":"integer","exclusiveMinimum":18446744073709551617}"#;
    let rest = r##""m":{"items":{"$ref":"#/$defs/Shared1"}},"a":{"multipleOf":0.010}"##;
    assert_eq!(
        toolyard_mcp::convert_schema(&listed.parse().unwrap()).unwrap().0.to_string(),
        format!(r#"{{"properties":{{"z":{z},{rest}}},"$defs":{{"Shared1":{z}}}}}"#)
    );
}

#[tokio::test]
async fn a_bound_that_is_kept_off_the_wire_is_still_enforced() {
    let schema = json!({"type": "object", "properties": {"body": {"type": "string", "maxLength": 65536}}});
    let (script, server) = HTTP.serve("s", json!({"tools": [with("post", "inputSchema", schema)]}));
    let calls = [65536, 65537].map(|length| Reply::call("mcp__s.post", json!({"body": "x".repeat(length)})));
    let request = turn(&builder([server]).build().unwrap(), calls).await.last_request();

    let lowering = Lowering::new(&ProviderInfo::new("local", ToolShapes::Lowered), &ModelInfo::new("small"));
    let lowered = lowering.lower(request.prompt());
    let post = lowered.tools().iter().flat_map(|spec| spec.functions()).find(|f| f.name == "mcp__s__post");
    let body = json!({"type": "string", "description": "(maxLength: 65536)"});
    assert_eq!(post.unwrap().parameters["properties"]["body"], body);
    assert_says(&request.output("call_2"), &["`body`", "65536"]);
    assert_eq!(script.calls(), ["post"]);
}
