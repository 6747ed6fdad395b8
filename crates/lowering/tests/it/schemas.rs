use crate::*;

fn sent(lowering: Lowering, schema: &Value) -> Value {
    let prompt = offering([ToolSpec::function("f", "", schema.clone())]);
    json!(lowering.lower(&prompt).tools()[0].functions()[0].parameters)
}

#[test]
fn a_root_union_of_required_lists_becomes_words() {
    let properties = json!({"id": {"type": "string"}, "url": {"type": "string"}});
    let schema =
        json!({"properties": properties, "anyOf": [{"required": ["id"]}, {"required": ["url"]}], "not": {}});
    let description = r#"Give at least one of these sets of properties: [["id"],["url"]]."#;
    for rules in APIS {
        let plain = json!({"type": "object", "properties": properties, "description": description});
        assert_eq!(sent(api(rules), &schema), plain);
    }
}

#[test]
fn the_branches_of_a_root_union_are_merged() {
    let open = json!({"properties": {"op": {"const": "open"}, "path": {"type": "string"}}, "required": ["op", "path"]});
    let schema = json!({
        "$defs": {"open": open},
        "oneOf": [{"$ref": "#/$defs/open"}, {"properties": {"op": {"const": "quit"}}, "required": ["op"]}],
        "allOf": [{"properties": {"why": {"$ref": "#/oneOf/1"}}, "required": ["why"]}],
    });
    let sent = sent(api(Rules::Messages), &schema);
    let op = json!({"anyOf": [{"const": "open"}, {"const": "quit"}]});
    assert_eq!(sent["properties"], json!({"op": op, "path": {"type": "string"}, "why": {}}));
    assert_eq!(sent["required"], json!(["op", "why"]));
    assert!(sent.get("oneOf").is_none() && sent.get("allOf").is_none());
}

#[test]
fn a_root_that_refers_to_itself_is_still_sent() {
    let schema = json!({"anyOf": vec![json!({"$ref": "#"}); 50]});
    assert_eq!(sent(api(Rules::Chat), &schema), json!({"type": "object", "properties": {}}));
}

#[test]
fn what_no_grammar_can_be_built_from_becomes_words_unless_tools_are_native() {
    let schema = json!({"type": "object", "properties": {
        "body": {"type": "string", "maxLength": 65536, "description": "The text."},
        "pattern": {"type": "string", "pattern": "\\d+"},
        "slug": {"type": "string", "pattern": "^[a-z]+$", "maxLength": 20},
        "any": true,
    }});
    assert_eq!(sent(api(Rules::Responses), &schema), schema);
    assert_eq!(
        sent(api(Rules::Chat), &schema)["properties"],
        json!({
            "body": {"type": "string", "description": "The text. (maxLength: 65536)"},
            "pattern": {"type": "string", "description": "(pattern: \\d+)"},
            "slug": schema["properties"]["slug"],
            "any": {},
        })
    );
}

#[test]
fn older_drafts_are_respelled() {
    let schema = json!({"properties": {
        "pair": {"type": "array", "items": [{"type": "string"}]},
        "size": {"minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false},
    }});
    assert_eq!(
        sent(api(Rules::Messages), &schema)["properties"],
        json!({
            "pair": {"type": "array", "prefixItems": [{"type": "string"}], "items": {}},
            "size": {"exclusiveMinimum": 0, "maximum": 9},
        })
    );
}

#[test]
fn a_parameter_name_that_messages_refuses_becomes_words() {
    let schema = json!({"type": "object", "properties": {"filter[id]": {"type": "string"}, "a.b": {}}});
    assert_eq!(sent(api(Rules::Chat), &schema), schema);
    let description = r#"Further properties: {"filter[id]":{"type":"string"}}"#;
    assert_eq!(
        sent(api(Rules::Messages), &schema),
        json!({"type": "object", "properties": {"a.b": {}}, "additionalProperties": true, "description": description})
    );
}
