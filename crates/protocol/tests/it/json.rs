use serde::Deserialize;
use serde_json::json;
use toolyard_protocol::{Json, JsonError, JsonTree, Schema, Subschema, rewrite_subschemas};

fn json(text: &str) -> Json {
    Json::parse(text).unwrap()
}

#[test]
fn one_spelling_is_kept_with_the_order_and_the_digits() {
    for (sent, kept) in [
        (" {\r\n\t\"b\" : [ 1.50 , -0 , 1E+400 ] , \"a\" : { } } ", r#"{"b":[1.50,-0,1E+400],"a":{}}"#),
        (r#""\u00e9\/\ud83d\ude00\u000a\\u0041\u001F""#, r#""é/😀\n\\u0041\u001f""#),
        (r#"["\ud83d", "a\ude00\ud83d\ud83d\ude00"]"#, "[\"\u{fffd}\",\"a\u{fffd}\u{fffd}😀\"]"),
        (r#"{"path": "a", "n": {"x": 1, "x": 2}, "p\u0061th": "b"}"#, r#"{"path":"b","n":{"x":2}}"#),
    ] {
        assert_eq!(json(sent).text(), kept);
    }
    let many: String = (0..40).map(|key| format!("\"{key}\":0,")).collect();
    assert_eq!(json(&format!("{{{many}\"7\":1}}")).view().fields().nth(7).unwrap().1.text(), "1");
}

#[test]
fn what_is_no_json_or_past_a_limit_is_told_apart() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert!(matches!(Json::parse("{\"a\": [1"), Err(JsonError::CutOff(_))));
    for text in ["{'a': 1}", "[1,]", "01", "NaN", "1 2", "\"a\nb\""] {
        assert!(matches!(Json::parse(text), Err(JsonError::Malformed(_))), "{text}");
    }
    assert_eq!(json(&nested(127)).view().values(), 127);
    assert_eq!(Json::parse(&nested(128)), Err(JsonError::TooDeep));
    assert_eq!(Json::parse(&nested(1_000_000)), Err(JsonError::TooDeep));
    assert_eq!(Json::parse_within(r#"{"a": [1, "x:"]}"#, 4).unwrap().view().values(), 4);
    assert_eq!(Json::parse_within(r#"{"a": [1, "x:"]}"#, 3), Err(JsonError::TooManyValues(3)));
}

#[test]
fn a_raw_control_character_that_a_model_wrote_stands_for_itself() {
    for meant in ["a\nb", "\t\r\n\0", "é\u{1b}[0m"] {
        let read = Json::parse_written(&format!("{{\n\"{meant}\": \"{meant}\"\n}}"), 9).unwrap();
        assert_eq!(read.at(meant), meant);
    }
    assert_eq!(Json::parse_written("\"ls \\\n -l \\\\\n\"", 9).unwrap().view(), "ls \\\n -l \\\n");
    assert!(matches!(Json::parse_written("{\"cmd\": \"a\nb", 9), Err(JsonError::CutOff(_))));
}

#[test]
fn items_that_an_edit_moves_keep_their_own_order_and_digits() {
    let without_first = |text| {
        let sent = json(text);
        let mut tree = sent.to_value();
        tree.as_array_mut().unwrap().remove(0);
        sent.edited_as(&tree).map(|edited| edited.to_string())
    };
    let far_apart = r#"[123456789012345678901234,{"b":1,"a":2},{"a":3,"b":987654321098765432109876},1.50]"#;
    assert_eq!(without_first(far_apart).unwrap(), far_apart.replace("123456789012345678901234,", ""));
    // Only a `Value` with `arbitrary_precision` can say which of these is left.
    let left = without_first("[123456789012345678901234,123456789012345678901235]");
    assert!(left.is_none_or(|left| left == "[123456789012345678901235]"));
}

#[test]
fn an_edit_of_the_tree_changes_only_what_it_touches() {
    let sent = json(r#"{"z":1.50,"rows":[{"y":18446744073709551617,"x":1}],"gone":0,"n":2.0}"#);
    let mut tree = sent.to_value();
    tree.as_object_mut().unwrap().remove("gone");
    (tree["n"], tree["rows"][0]["x"], tree["new"]) = (json!(3), json!("one"), json!({"b": 1, "a": 2}));
    assert_eq!(
        sent.edited_as(&tree).unwrap().text(),
        r#"{"z":1.50,"rows":[{"y":18446744073709551617,"x":"one"}],"n":3,"new":{"a":2,"b":1}}"#
    );
}

#[test]
fn serde_keeps_it_exact_and_keeps_the_order_of_what_it_has_buffered() {
    #[derive(Deserialize)]
    #[serde(tag = "type")]
    enum Buffered {
        Only { value: Json },
    }
    let text = r#"{"b":123456789012345678901234,"a":[1.0,1e400]}"#;
    let list: Vec<Json> = serde_json::from_str(&format!("[ {text} ]")).unwrap();
    assert_eq!(serde_json::to_string(&list).unwrap(), format!("[{text}]"));

    let text = r#"{"b":[1,-2,0.5,null,true],"a":{"$serde_json::private::RawValue":"1"}}"#;
    let Buffered::Only { value } =
        json(&format!(r#"{{"value":{text},"type":"Only"}}"#)).view().read().unwrap();
    assert_eq!(value.at("b").text(), "[1,-2,0.5,null,true]");
    assert_eq!(value.view().fields().map(|(name, _)| name).collect::<Vec<_>>(), ["b", "a"]);
    assert!(json(text).to_value()["a"].is_object());
}

#[test]
fn the_walker_reaches_every_subschema_and_no_data() {
    let schema = Schema::parse(
        r##"{"title": "root", "default": {"title": "data"}, "properties": {
            "title": {"title": "property", "items": [{"title": "tuple"}], "additionalItems": {"title": "rest"}},
            "a b": {"$ref": "#/$defs/a%20b~1c"}},
            "$defs": {"a b/c": {"title": "defined", "anyOf": [{"$ref": "#/properties/a%20b"}, {"not": {"title": "not"}}]}}}"##,
    );
    let schema = schema.unwrap();
    let tree = schema.to_tree();
    let root = tree.root();
    let titles = |found: &mut dyn Iterator<Item = Subschema<'_>>| {
        found.filter_map(|part| part.at("title").as_str().map(str::to_owned)).collect::<Vec<_>>()
    };
    assert_eq!(titles(&mut root.descendants()), ["root", "property", "defined", "tuple", "rest", "not"]);
    assert_eq!(titles(&mut root.property("a b").unwrap().expanded()), ["defined"]);
    assert_eq!(
        titles(&mut (0..2).filter_map(|index| root.property("title")?.item(index))),
        ["tuple", "rest"]
    );

    let untitled = rewrite_subschemas(schema.json(), |part| part.retain(|keyword, _| keyword != "title"));
    assert_eq!(untitled.text().matches("\"title\"").count(), 2);
    assert_eq!(untitled.at("default").at("title"), "data");
}

#[test]
fn a_cost_is_read_inside_a_tagged_record() {
    #[derive(serde::Deserialize)]
    #[serde(tag = "type")]
    enum Record {
        Spent { cost: toolyard_protocol::Cost },
    }
    for (text, dollars) in [("0.0123", 0.0123), ("0.0", 0.0), ("2", 2.0)] {
        let Record::Spent { cost } =
            serde_json::from_str(&format!(r#"{{"type":"Spent","cost":{text}}}"#)).unwrap();
        assert_eq!(cost.dollars(), dollars);
    }
}

#[test]
fn an_index_finds_every_field_of_narrow_and_wide_objects_and_says_where_it_is() {
    for width in [0, 3, 17, 500] {
        let names: Vec<_> =
            (0..width).rev().map(|n| format!("k{n}{}", ["", "\"", "\n", "é/~"][n % 4])).collect();
        let row = |name: &String| Json::array([Json::empty_object(), Json::array([name.as_str()])]);
        let object = Json::object(names.iter().map(|name| (name, row(name))));
        let whole = Json::object([("first", &object), ("second", &object)]);
        let tree = JsonTree::new(whole.clone()).unwrap();
        assert_eq!(tree.root().view(), whole.view());
        let second = tree.root().at("second");
        assert_eq!((second.len(), second.get("k").is_some()), (width, false));
        for name in &names {
            assert_eq!(second.at(name).view(), row(name).view());
            let inner = second.at(name).pointer("/1/0").unwrap();
            assert_eq!(inner.as_str(), Some(name.as_str()));
            assert_eq!(inner.path(), ["second", name, "1", "0"]);
        }
    }
}
