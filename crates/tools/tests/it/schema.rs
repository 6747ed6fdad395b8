use serde_json::{Value, json};
use toolyard_protocol::{Json, Schema};
use toolyard_tools::{SchemaCheck, SchemaError};

/// A check of an object whose field `x` has this schema.
fn field(schema: &Value) -> SchemaCheck {
    let defs = json!({"list": {"type": "array", "items": {"type": "integer"}}, "closed": closed()});
    SchemaCheck::new(json!({"type": "object", "properties": {"x": schema}, "$defs": defs}).into())
}

fn closed() -> Value {
    json!({"type": "object", "properties": {"a": {"type": "integer"}}, "additionalProperties": false})
}

fn normalized(schema: &Value, sent: &Value) -> Value {
    let changed = field(schema).normalize(&json!({"x": sent}).into());
    assert!(changed.as_ref().is_none_or(|changed| changed.to_value()["x"] != *sent), "{schema} {sent}");
    changed.map_or(sent.clone(), |changed| changed.at("x").to_value())
}

fn tagged(tag: &str, kind: &str) -> Value {
    json!({"properties": {"kind": {"const": tag}, "v": {"type": kind}}})
}

#[test]
fn what_can_mean_only_one_thing_is_accepted() {
    for (schema, sent, meant) in [
        (json!({"type": "integer"}), json!(1000.0), json!(1000)),
        (json!({"type": ["integer", "null"]}), json!(-1e3), json!(-1000)),
        (json!({"type": "array"}), json!(" [1,2]"), json!([1, 2])),
        (
            json!({"allOf": [{"properties": {"a": {"title": "A"}}}, closed()]}),
            json!({"a": "5"}),
            json!({"a": 5}),
        ),
        (closed(), json!(r#"{"a": 2.0}"#), json!({"a": 2})),
        (
            json!({"patternProperties": {"^n_": {"type": "integer"}}}),
            json!({"n_a": "5", "other": "5"}),
            json!({"n_a": 5, "other": "5"}),
        ),
        (json!({"anyOf": [closed(), {"const": "auto"}]}), json!({"a": "5"}), json!({"a": 5})),
        (json!({"anyOf": [{"$ref": "#/$defs/list"}, {"enum": ["all"]}]}), json!(["1"]), json!([1])),
        (json!({"anyOf": [{"type": "integer"}, {"enum": ["auto"]}]}), json!(5.0), json!(5)),
        (
            json!({"oneOf": [tagged("a", "integer"), tagged("b", "string"), {"required": ["other"]}]}),
            json!({"kind": "a", "v": "5"}),
            json!({"kind": "a", "v": 5}),
        ),
        (
            json!({"properties": {"n": {"type": "integer"}, "open": {"anyOf": [closed(), {"type": "object"}]}}}),
            json!({"n": "5", "open": {"a": "123"}}),
            json!({"n": 5, "open": {"a": "123"}}),
        ),
        (
            json!({"prefixItems": [{"type": "integer"}, {"anyOf": [{"items": {"type": "integer"}}, {"type": "array"}]}]}),
            json!(["5", ["6"]]),
            json!([5, ["6"]]),
        ),
        (json!({"anyOf": [{"$ref": "#/$defs/list"}, {"type": "null"}]}), json!("[1.0]"), json!([1])),
        (json!({"additionalProperties": {"type": "integer"}}), json!({"k": 1.0}), json!({"k": 1})),
        (
            json!({"prefixItems": [{"type": "string"}, {"type": "array"}]}),
            json!(["[]", "[]"]),
            json!(["[]", []]),
        ),
    ] {
        assert_eq!(normalized(&schema, &sent), meant, "{schema}");
        assert_eq!(field(&schema).validate(json!({"x": meant})), Ok(()));
    }
}

#[test]
fn what_is_ambiguous_inexact_or_cut_off_stays_as_it_was_sent() {
    let wants_array = json!({"type": "object", "properties": {"a": {"type": "array"}}});
    for (schema, sent) in [
        (json!({"type": "integer"}), json!(1.5)),
        (json!({"type": "integer"}), json!(1e200)),
        (json!({"type": "number"}), json!(2.0)),
        (json!({"type": ["integer", "number"]}), json!(2.0)),
        (json!({"anyOf": [{"type": "integer"}, {"type": "number"}]}), json!(2.0)),
        (json!({"oneOf": [tagged("a", "integer"), tagged("b", "string")]}), json!({"v": "5"})),
        (json!({"type": "string"}), json!("[1]")),
        (json!({"type": ["array", "string"]}), json!("[1]")),
        (json!({"anyOf": [{"type": "array"}, {}]}), json!("[1]")),
        (json!({"anyOf": [wants_array, {"type": "object"}]}), json!({"a": "[1]"})),
        (json!({}), json!("[1]")),
        (json!({"type": "array"}), json!("{}")),
        (json!({"type": "array"}), json!("[1, 2")),
        (json!({"type": "array"}), json!("[".repeat(100_000))),
    ] {
        assert_eq!(normalized(&schema, &sent), sent, "{schema}");
    }
}

#[test]
fn a_mismatch_names_the_field_and_what_was_expected() {
    for (schema, sent, fault) in [
        (json!({"type": "integer"}), json!("a"), r#"`x`: "a" is not of type "integer""#),
        (json!({"maximum": 3}), json!(4), "`x`: 4 is greater than the maximum of 3"),
        (json!({"enum": ["on", "off"]}), json!("On"), r#"`x`: "On" is not one of ["on","off"]"#),
        (json!({"required": ["a", "b"]}), json!({}), "missing field `x.a`; missing field `x.b`"),
        (closed(), json!({"b": 1}), "unknown field `x.b` (expected only `a`)"),
        (json!({"$ref": "#/$defs/closed"}), json!({"b": 1}), "unknown field `x.b` (expected only `a`)"),
        (
            json!({"additionalProperties": closed()}),
            json!({"src/a": {"b": 1}}),
            "unknown field `x.src/a.b` (expected only `a`)",
        ),
        (json!({"additionalProperties": false}), json!({"b": 1}), "unknown field `x.b` (expected none)"),
        (
            json!({"anyOf": [{"type": "array"}, {"type": "null"}]}),
            json!(1),
            r#"no allowed form fits (`x`: 1 is not of type "array", or `x`: 1 is not of type "null")"#,
        ),
    ] {
        assert_eq!(field(&schema).validate(json!({"x": sent})), Err(SchemaError::Mismatch(fault.into())));
    }
}

#[test]
fn a_tool_without_parameters_refuses_any() {
    let check = SchemaCheck::new(Schema::no_parameters());
    assert_eq!(check.validate(json!({})), Ok(()));
    assert_eq!(
        check.validate(json!({"zone": "UTC"})).unwrap_err().to_string(),
        "unknown field `zone` (expected none)"
    );
}

#[test]
fn a_huge_mismatch_gets_a_short_message() {
    let sent = json!({"x": vec!["long ".repeat(200); 1_000]});
    let fault = field(&json!({"$ref": "#/$defs/list"})).validate(&sent).unwrap_err().to_string();
    assert!(fault.starts_with("`x.0`: ") && fault.len() < 1_000, "{fault}");
}

#[test]
fn a_format_is_only_a_hint() {
    assert_eq!(field(&json!({"type": "string", "format": "date"})).validate(json!({"x": "today"})), Ok(()));
}

#[test]
fn a_schema_that_does_not_compile_is_told_apart_from_a_mismatch() {
    for schema in [json!({"type": "text"}), json!({"pattern": "("}), json!({"$ref": "#/$defs/missing"})] {
        assert!(matches!(field(&schema).validate(json!({})), Err(SchemaError::Unusable(_))), "{schema}");
    }
}

#[test]
fn a_reference_to_a_file_is_never_read() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let file = folder.join("referenced-schema.json");
    std::fs::write(&file, "{}").unwrap();
    let check = field(&json!({"$ref": format!("file://{}", file.display())}));
    assert!(matches!(check.validate(json!({})), Err(SchemaError::Unusable(_))));
}

#[test]
fn references_that_go_in_a_circle_end() {
    let schema = json!({"anyOf": [{"$ref": "#/properties/x"}, {"type": "integer"}], "type": "integer"});
    assert_eq!(normalized(&schema, &json!(1.0)), json!(1));
    assert!(field(&schema).validate(json!({"x": "a"})).is_err());
}

#[test]
fn a_fault_in_a_recursive_union_follows_the_tags_and_never_takes_exponential_work() {
    let form = |op| json!({"type": "object", "properties": {"op": {"const": op}, "arg": {"$ref": "#"}}});
    let check = SchemaCheck::new(json!({"oneOf": [form("not"), form("abs")]}).into());
    let nest = |depth, op| (0..depth).fold(json!({"op": op}), |arg, _| json!({"op": "abs", "arg": arg}));
    let fault = |depth| check.validate(nest(depth, "sqrt")).unwrap_err().to_string();
    assert_eq!(check.validate(nest(100, "not")), Ok(()));
    let shallow =
        r#"no allowed form fits (`arg.arg.op`: "not" was expected, or `arg.arg.op`: "abs" was expected)"#;
    assert_eq!(fault(2), shallow);
    assert!(fault(100).ends_with(r#".arg.op`: "abs" was expected)"#));
}

#[test]
fn values_are_compared_as_json_schema_does_and_wide_integers_by_their_digits() {
    for (schema, sent, fits) in [
        (json!({"uniqueItems": true}), "[123456789012345678901234, 123456789012345678901235]", true),
        (json!({"uniqueItems": true}), r#"[[1, 2], [2, 1], {"1": 2}, "1", 1, 1.5, [], {}]"#, true),
        (json!({"uniqueItems": true}), r#"[{"a": 1, "b": [2.0]}, {"b": [2], "a": 1e0}]"#, false),
        (
            json!({"const": {"a": [1, "é", null], "b": true}}),
            r#"{"b": true, "a": [1.0, "\u00e9", null]}"#,
            true,
        ),
        (json!({"enum": [[1], {"a": 1}]}), "[1, 1]", false),
        (json!({"enum": [[1], {"a": 1}]}), r#"{"a": 1, "b": 1}"#, false),
        (json!({"type": "integer", "minimum": 0}), "1e400", true),
        (json!({"maximum": 1e300}), "1e400", false),
        (json!({"maximum": u64::MAX - 1}), "18446744073709551615", false),
        (json!({"propertyNames": {"maxLength": 2}, "maxProperties": 1}), r#"{"é\n": {"long": 1}}"#, true),
        (json!({"propertyNames": {"maxLength": 2}}), r#"{"abc": 1}"#, false),
        (json!({"required": ["a\"b"]}), r#"{"c": "a\"b"}"#, false),
    ] {
        let checked = SchemaCheck::new(schema.clone().into()).validate(Json::parse(sent).unwrap());
        assert_eq!(checked.is_ok(), fits, "{schema} {sent} {checked:?}");
    }
}

#[test]
fn the_one_bad_row_of_many_is_named() {
    let mut rows = vec![json!({"a": 0}); 20_000];
    rows[19_998]["a"] = json!("zero");
    let fault = field(&json!({"items": closed()})).validate(json!({"x": rows})).unwrap_err();
    assert_eq!(fault.to_string(), r#"`x.19998.a`: "zero" is not of type "integer""#);
}

fn check(schema: &str, sent: &str) -> Result<(), SchemaError> {
    SchemaCheck::new(Schema::parse(schema).unwrap()).validate(Json::parse(sent).unwrap())
}

#[test]
fn numbers_are_held_to_their_bounds_by_all_their_digits() {
    for (schema, fitting, missing) in [
        (r#"{"maximum": 123456789012345678901234}"#, "123456789012345678901234", "123456789012345678901235"),
        (r#"{"exclusiveMinimum": -0.10}"#, "-0.09999999999999999999", "-1e-1"),
        (r#"{"multipleOf": 0.01}"#, "19.99", "19.991"),
        (r#"{"multipleOf": 7}"#, "7e400", "1e400"),
        (r#"{"type": "integer"}"#, "12.5e1", "9007199254740993.5"),
        (r#"{"const": 0}"#, "-0.0e9", "1e-400"),
    ] {
        assert_eq!(check(schema, fitting), Ok(()), "{schema}");
        assert!(matches!(check(schema, missing), Err(SchemaError::Mismatch(_))), "{schema}");
    }
}

#[test]
fn older_drafts_ids_and_anchors_mean_what_they_say() {
    for (schema, fitting, missing) in [
        (r#"{"minimum": 1, "exclusiveMinimum": true}"#, "2", "1"),
        (r#"{"items": [{"type": "null"}], "additionalItems": false}"#, "[null]", "[null, null]"),
        (r#"{"dependencies": {"a": ["b"], "c": {"maxProperties": 1}}}"#, r#"{"c": 1}"#, r#"{"a": 1}"#),
        (
            r##"{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#n", "type": "null",
                "definitions": {"n": {"$id": "#n", "type": "number"}}}"##,
            "1",
            "null",
        ),
        (
            r#"{"$id": "https://x.test/a/root", "$ref": "../b/leaf", "$defs": {"x": {"$id": "/b/leaf", "type": "null"}}}"#,
            "null",
            "1",
        ),
        (
            r##"{"$id": "strict", "$dynamicAnchor": "node", "$ref": "tree", "maxItems": 1,
                "$defs": {"tree": {"$id": "tree", "$dynamicAnchor": "node", "items": {"$dynamicRef": "#node"}}}}"##,
            "[[[]]]",
            "[[[], []]]",
        ),
    ] {
        assert_eq!(check(schema, fitting), Ok(()), "{schema}");
        assert!(matches!(check(schema, missing), Err(SchemaError::Mismatch(_))), "{schema}");
    }
}

#[test]
fn what_is_behind_an_anchor_is_mended_too() {
    let schema = json!({"$ref": "#count", "$defs": {"n": {"$anchor": "count", "type": "integer"}}});
    assert_eq!(normalized(&schema, &json!("12")), json!(12));
}

#[test]
fn references_that_multiply_or_go_on_and_on_end_at_once() {
    let chain = |links: usize, link: fn(serde_json::Value) -> serde_json::Value| {
        let defined =
            (0..links).map(|n| (n.to_string(), link(json!({"$ref": format!("#/$defs/{}", n + 1)}))));
        let last = (links.to_string(), json!({"type": "null"}));
        json!({"$ref": "#/$defs/0", "$defs": serde_json::Map::from_iter(defined.chain([last]))}).to_string()
    };
    let doubling = chain(100, |next| json!({"allOf": [next, next]}));
    assert_eq!(check(&doubling, "null"), Ok(()));
    assert_eq!(check(&doubling, "1").unwrap_err().to_string(), r#"1 is not of type "null""#);
    for costly in [chain(5_000, |next| next), chain(5_000, |next| json!({"anyOf": [next, next]}))] {
        assert!(check(&costly, "1").unwrap_err().to_string().contains("too deeply nested to check"));
    }
}

#[test]
fn patterns_hold_with_large_counts_and_in_large_numbers() {
    let many = (0..200).map(|n| (format!("^k{n}$"), json!({"const": n})));
    let many = json!({"patternProperties": serde_json::Map::from_iter(many)}).to_string();
    let all = serde_json::Value::from_iter((0..200).map(|n| (format!("k{n}"), n))).to_string();
    for (schema, fitting, missing) in [
        (r#"{"pattern": "^.{0,262144}$"}"#, r#""é""#, r#""a\nb""#),
        (r#"{"not": {"pattern": "^((?=a)a|a)*\\1b"}}"#, r#""ac""#, &*format!(r#""{}""#, "a".repeat(40))),
        (
            r#"{"$schema": "http://json-schema.org/draft-07/schema#", "deprecated": "old", "type": "null"}"#,
            "null",
            "1",
        ),
        (&many, &all, r#"{"k199": 0}"#),
    ] {
        assert_eq!(check(schema, fitting), Ok(()), "{schema}");
        assert!(matches!(check(schema, missing), Err(SchemaError::Mismatch(_))), "{schema}");
    }
}

#[test]
fn a_pattern_that_is_too_large_to_compile_lets_nothing_through() {
    let verdict = field(&json!({"pattern": "^((a|bc){1000}x){1000}$"})).validate(json!({"x": "other"}));
    assert_eq!(verdict, Err(SchemaError::Unusable("a pattern in it would take over 10 MiB".into())));
}

#[test]
fn a_fault_deep_in_unions_without_tags_is_still_named() {
    let form = |size| json!({"type": "object", "maxProperties": size, "properties": {"c": {"$ref": "#"}}});
    let sent = (0..100).fold(json!(7), |inner, _| json!({"c": inner}));
    let fault = check(&json!({"anyOf": [form(1), form(2)]}).to_string(), &sent.to_string()).unwrap_err();
    assert!(fault.to_string().contains(r#"7 is not of type "object""#), "{fault}");
}

#[test]
fn the_deepest_unions_fit_a_small_stack() {
    let nest = |inner| (0..58).fold(inner, |inner, _| json!({"anyOf": [inner]}));
    let pattern = format!("{}a{}", "(".repeat(50), ")".repeat(50));
    let link = |n: usize| {
        nest(if n < 7 { json!({"$ref": format!("#/$defs/{}", n + 1)}) } else { json!({"pattern": pattern}) })
    };
    let schema = json!({"$ref": "#/$defs/0", "$defs": serde_json::Map::from_iter((0..8).map(|n| (n.to_string(), link(n))))});
    let checked =
        std::thread::Builder::new().stack_size(2 << 20).spawn(move || check(&schema.to_string(), r#""b""#));
    assert!(checked.unwrap().join().unwrap().unwrap_err().to_string().contains("does not match"));
}
