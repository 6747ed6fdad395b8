use serde_json::json;
use toolyard_protocol::*;

#[test]
fn the_five_forms_are_the_json_of_the_responses_api() {
    let parameters = json!({"type": "object", "properties": {}});
    let function = json!({"type": "function", "name": "f", "description": "F.", "strict": false, "parameters": parameters});
    let spec = FunctionSpec::new("f", "F.", parameters.clone());
    let mut web = WebSearchSpec::default();
    web.external_web_access = Some(true);
    web.search_content_types = vec!["text".into()];
    let cases: [(ToolSpec, _); 7] = [
        (spec.clone().into(), function.clone()),
        (
            NamespaceSpec::new("n", "N.", vec![spec]).into(),
            json!({"type": "namespace", "name": "n", "description": "N.", "tools": [function]}),
        ),
        (
            ToolSearchSpec::new("S.", parameters.clone()).into(),
            json!({"type": "tool_search", "execution": "client", "description": "S.", "parameters": parameters}),
        ),
        (
            web.into(),
            json!({"type": "web_search", "external_web_access": true, "search_content_types": ["text"]}),
        ),
        (WebSearchSpec::default().into(), json!({"type": "web_search"})),
        (
            FreeformSpec::new("p", "P.", FreeformFormat::lark("start: /.+/")).into(),
            json!({"type": "custom", "name": "p", "description": "P.",
                   "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}}),
        ),
        (
            FreeformSpec::new("p", "P.", FreeformFormat::Text).into(),
            json!({"type": "custom", "name": "p", "description": "P.", "format": {"type": "text"}}),
        ),
    ];
    for (spec, wire) in cases {
        assert_eq!(json!(spec), wire);
        assert_eq!(Json::from(wire).view().read::<ToolSpec>().unwrap(), spec);
    }
}

#[test]
fn an_output_schema_never_reaches_the_wire() {
    for name in ["f", "n.f"] {
        let bare = ToolSpec::function(name, "F.", Schema::no_parameters());
        let mut typed = bare.clone();
        typed.functions_mut()[0].output_schema = Some(json!({"type": "integer"}).into());
        let prompt = Prompt::new(History::new(), vec![typed]);
        assert_eq!(json!(prompt.tools), json!([bare]));
        assert_eq!(prompt.output_schema, None);
    }
}

#[test]
fn clones_of_a_list_share_its_json_and_what_is_derived_from_it() {
    let list = ToolList::from(vec![ToolSpec::function("f", "F.", Schema::no_parameters())]);
    let clone = list.clone();
    assert!(std::ptr::eq(list.json(), clone.json()));
    assert_eq!(*list.derived(&"a", |_| 1), 1);
    assert_eq!(*clone.derived(&"a", |_| 2), 1);
    assert_eq!(*clone.derived(&"b", |_| *list.derived(&"c", |_| 3)), 3);
}
