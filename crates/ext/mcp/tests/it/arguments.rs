//! Arguments that can mean only one thing reach the server as that, whatever the shape of the schema's root.

use serde_json::{Value, json};
use toolyard_testkit::CallOutcome;

use crate::support::*;
use crate::tools::with;

/// The same parameters, as servers and their generators spell them.
fn schemas() -> Vec<Value> {
    let properties = json!({
        "cmd": {"type": "string"},
        "wait": {"type": "integer"},
        "tty": {"type": "boolean"},
        "dir": {"type": "string"},
        "note": {"type": ["string", "null"]},
        "rows": {"type": "array", "items": {"properties": {"n": {"type": "number"}, "tag": {"type": "string"}}}},
    });
    let plain = json!({"type": "object", "properties": properties, "required": ["cmd"]});
    let (mut loose, mut shared) = (plain.clone(), plain.clone());
    loose["properties"]["wait"] = json!({"type": "int"});
    loose["properties"]["note"] = json!({"type": "str", "nullable": true});
    shared["properties"]["wait"] = json!({"$ref": "#/anyOf/0/properties/pid"});
    shared["properties"]["dir"] = json!({"$ref": "#/anyOf/0/properties/name"});
    let other =
        json!({"properties": {"pid": {"type": "integer"}, "name": {"type": "string"}}, "required": ["pid"]});
    vec![
        plain.clone(),
        loose,
        json!({"oneOf": [other, plain]}),
        json!({"anyOf": [other, shared]}),
        json!({"allOf": [plain, {"required": ["cmd"]}]}),
        json!({"$ref": "#/$defs/run", "$defs": {"run": plain}}),
        json!({"properties": properties, "anyOf": [{"required": ["cmd"]}, {"required": ["pid"]}]}),
    ]
}

#[tokio::test]
async fn nulls_quoted_values_and_raw_control_characters_are_mended() {
    for schema in schemas() {
        let listed = json!({"tools": [with("run", "inputSchema", schema.clone())], "keep_texts": true});
        let (script, server) = HTTP.serve("s", listed);
        let probe = probe(server);
        for (sent, received) in [
            (r#"{"note":null,"dir":null,"cmd":"ls"}"#, r#"{"note":null,"cmd":"ls"}"#),
            (
                r#"{"wait":"123456789012345678901234","tty":"true","cmd":"12","note":"false"}"#,
                r#"{"wait":123456789012345678901234,"tty":true,"cmd":"12","note":"false"}"#,
            ),
            (r#"{"rows":[{"tag":null,"n":"1.50"}],"cmd":"ls"}"#, r#"{"rows":[{"n":1.50}],"cmd":"ls"}"#),
            ("{\"cmd\":\"a\n\tb\",\"wait\":null}", r#"{"cmd":"a\n\tb"}"#),
        ] {
            let report = call(&probe, "mcp__s.run", sent).await;
            assert_eq!(report.outcome, CallOutcome::Completed, "{sent} for {schema}: {}", report.text());
            assert_says(&last_call(&script), &[&format!(r#""arguments":{received}"#)]);
        }
        for sent in [
            r#"{"cmd":null}"#,
            r#"{"cmd":"ls","wait":"1 s"}"#,
            r#"{"cmd":"ls","tty":"yes"}"#,
            "{\"cmd\":\"a\n",
        ] {
            assert_ne!(
                call(&probe, "mcp__s.run", sent).await.outcome,
                CallOutcome::Completed,
                "{sent} for {schema}"
            );
        }
        assert_eq!(script.calls().len(), 4);
    }
}

#[tokio::test]
async fn a_string_or_null_that_one_branch_allows_stays() {
    let branch =
        |kind, id| json!({"properties": {"kind": {"const": kind}, "id": {"type": id}}, "required": ["kind"]});
    let schema =
        json!({"oneOf": [branch("row", json!("integer")), branch("name", json!(["string", "null"]))]});
    let (script, server) =
        HTTP.serve("s", json!({"tools": [with("get", "inputSchema", schema)], "keep_texts": true}));
    let probe = probe(server);
    for sent in
        [r#"{"kind":"name","id":"007"}"#, r#"{"kind":"name","id":"7"}"#, r#"{"kind":"name","id":null}"#]
    {
        call(&probe, "mcp__s.get", sent).await;
        assert_says(&last_call(&script), &[sent]);
    }
}
