use crate::*;

fn refusal(tools: &[Value]) -> String {
    Declarations::from_json(&json!(tools)).unwrap_err().to_string()
}

#[test]
fn a_bad_name_is_refused_with_its_rule_wherever_it_stands() {
    let mcp = "`mcp` and names that start with `mcp__` are reserved for MCP servers";
    for (name, rule) in [
        (" find", "its name starts or ends with white space"),
        ("find ", "its name starts or ends with white space"),
        ("a.b", "its name has '.', and may have only ASCII letters, digits, `_` and `-`"),
        ("café", "its name has 'é', and may have only ASCII letters, digits, `_` and `-`"),
        ("mcp", mcp),
        ("mcp__files", mcp),
    ] {
        assert_eq!(refusal(&[function(name)]), format!("the dynamic tool `{name}` is refused: {rule}"));
        assert_eq!(
            refusal(&[namespace("crm", &[function(name)])]),
            format!("the dynamic tool `crm.{name}` is refused: {rule}")
        );
        assert_eq!(
            refusal(&[namespace(name, &[function("find")])]),
            format!("the dynamic namespace `{name}` is refused: {rule}")
        );
    }
}

#[test]
fn an_empty_name_is_refused_by_its_place() {
    assert_eq!(
        refusal(&[function("a"), function("")]),
        "the dynamic tool at index 1 is refused: its name is empty"
    );
    assert_eq!(
        refusal(&[namespace("", &[])]),
        "the dynamic namespace at index 0 is refused: its name is empty"
    );
    assert_eq!(
        refusal(&[namespace("crm", &[function("")])]),
        "the dynamic tool at index 0 of `crm` is refused: its name is empty"
    );
}

#[test]
fn lengths_are_held_to_their_limits() {
    let described = |length| with(namespace("crm", &[]), "description", json!("é".repeat(length)));
    declare(&[function(&"a".repeat(128)), namespace(&"n".repeat(64), &[]), described(1024)]);
    assert_eq!(
        refusal(&[function(&"a".repeat(129))]),
        format!(
            "the dynamic tool `{}…` is refused: its name has 129 characters, over the limit of 128",
            "a".repeat(128)
        )
    );
    let long = "n".repeat(65);
    assert_eq!(
        refusal(&[namespace(&long, &[])]),
        format!(
            "the dynamic namespace `{long}` is refused: its name has 65 characters, over the limit of 64"
        )
    );
    assert_eq!(
        refusal(&[described(1025)]),
        "the dynamic namespace `crm` is refused: its description has 1025 characters, over the limit of 1024"
    );
}

#[test]
fn a_schema_must_be_usable() {
    let refused = |schema| refusal(&[with(function("find"), "inputSchema", schema)]);
    for schema in [json!(null), json!(true), json!("object"), json!({"type": "string"})] {
        assert_eq!(
            refused(schema),
            r#"the dynamic tool `find` is refused: its schema must describe an object, as {"type": "object"} does"#
        );
    }
    for field in [json!({"type": "int"}), json!({"$ref": "#/$defs/gone"}), json!({"pattern": "("})] {
        let refusal = refused(json!({"type": "object", "properties": {"id": field}}));
        assert!(
            refusal.starts_with("the dynamic tool `find` is refused: the schema does not compile: "),
            "{refusal}"
        );
    }
    for schema in [json!({}), json!({"$ref": "#"}), json!({"properties": {"next": {"$ref": "#"}}})] {
        declare(&[with(function("find"), "inputSchema", schema)]);
    }
}

#[test]
fn a_name_is_unique_within_its_namespace() {
    let find = || function("find");
    declare(&[find(), namespace("crm", &[find()]), namespace("find", &[find()])]);
    assert_eq!(refusal(&[find(), find()]), "the dynamic tool `find` is refused: it is declared twice");
    assert_eq!(
        refusal(&[namespace("crm", &[find(), find()])]),
        "the dynamic tool `crm.find` is refused: it is declared twice"
    );
    assert_eq!(
        refusal(&[namespace("crm", &[find()]), namespace("crm", &[find()])]),
        "the dynamic namespace `crm` is refused: it is declared twice"
    );
}

#[test]
fn reserved_namespaces_are_refused_but_functions_may_have_their_names() {
    let reserved = "api_tool browser collaboration computer container file_search functions image_gen \
        multi_tool_use python python_user_visible submodel_delegator terminal tool_search web";
    for name in reserved.split(' ') {
        assert_eq!(
            refusal(&[namespace(name, &[function("find")])]),
            format!("the dynamic namespace `{name}` is refused: the Responses API reserves this namespace")
        );
        declare(&[function(name)]);
    }
}

#[test]
fn a_deferred_tool_needs_a_namespace() {
    assert_eq!(
        refusal(&[deferred("find")]),
        "the dynamic tool `find` is refused: a deferred tool must be in a namespace"
    );
}

#[test]
fn malformed_json_is_refused_by_its_field() {
    let find = |field, value| with(function("find"), field, value);
    for (entry, expected) in [
        (json!(7), "tool at index 0 is refused: `type` must be `function` or `namespace`"),
        (find("name", json!(7)), "tool at index 0 is refused: `name` must be a string"),
        (find("description", json!([])), "tool `find` is refused: `description` must be a string"),
        (find("deferLoading", json!("yes")), "tool `find` is refused: `deferLoading` must be true or false"),
        (json!({"type": "function", "name": "find"}), "tool `find` is refused: `inputSchema` is missing"),
        (json!({"type": "namespace", "name": "crm"}), "namespace `crm` is refused: `tools` must be an array"),
        (
            namespace("crm", &[namespace("inner", &[])]),
            "namespace `crm.inner` is refused: inside a namespace, `type` must be `function`",
        ),
    ] {
        assert_eq!(refusal(&[entry]), format!("the dynamic {expected}"));
    }
    let refusal = Declarations::from_json(&json!({})).unwrap_err();
    assert_eq!(refusal.to_string(), "`dynamicTools` is refused: it must be an array");
    Declarations::from_json(&Value::Null).unwrap();
}

#[test]
fn a_freeform_tool_cannot_be_declared() {
    let refusal = Declarations::new([FreeformSpec::new("sql", "", FreeformFormat::Text).into()]).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "the dynamic tool `sql` is refused: only functions and namespaces can be declared"
    );
}
