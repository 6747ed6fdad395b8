//! The TypeScript that a model reads. `cargo xtask corpus` gives it to the compiler.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolyard_code_mode::declarations;
use toolyard_extension_api::{FreeformFormat, FreeformSpec, Schema, ToolName, ToolSpec};

fn tool(name: impl Into<ToolName>, input: Value, output: Value) -> ToolSpec {
    let mut spec = ToolSpec::function(name, "", input);
    spec.functions_mut()[0].output_schema = Some(output.into());
    spec
}

fn returning(output: Value) -> String {
    declarations([tool("t", json!({}), output)])
}

#[track_caller]
fn check(schema: Value, aliases: &str, expected: &str) {
    let member = format!("t(args?: Record<string, unknown>): Promise<{expected}>;");
    assert_eq!(returning(schema), format!("{aliases}declare const tools: {{\n{member}\n}};"));
}

fn to(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

#[test]
fn scalars_enums_and_unions() {
    check(json!({"type": ["integer", "number", "null"]}), "", "number | null");
    check(json!({"type": "string", "nullable": true}), "", "string | null");
    check(json!({"enum": ["a\"\u{2028}", -1, null, -1]}), "", r#""a\"\u2028" | -1 | null"#);
    check(json!({"const": {"a": [true]}}), "", "{ a: [true] }");
    check(json!({"items": {"oneOf": [{"type": "string"}, {"const": 1}, false]}}), "", "(string | 1)[]");
    check(json!({"anyOf": [{"type": "string"}, {}]}), "", "unknown");
    let either = json!({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]});
    let both = json!({"type": "object", "allOf": [{"required": ["c"]}, either]});
    check(both, "", "{ c: unknown } & ({ a: unknown } | { b: unknown })");
}

#[test]
fn properties_and_constants_are_as_their_author_wrote_them() {
    let schema = r#"{"required": ["y", "b", "y"], "properties": {"z": {"enum": [12345678901234567890123, 1.50]},
        "2": {"const": {"b": 1, "a": 2}}, "a": {"properties": {"n": {}, "m": {"maximum": 18446744073709551616}}}}}"#;
    let text = declarations([ToolSpec::function("t", "", Schema::parse(schema).unwrap())]);
    let fields = "z?: 12345678901234567890123n | 1.50; \"2\"?: { b: 1; a: 2 }; \
        a?: {\nn?: unknown;\n/** @maximum 18446744073709551616 */ m?: unknown;\n}; y: unknown; b: unknown";
    assert!(text.contains(fields), "{text}");
}

#[test]
fn tuples_and_maps() {
    let pair = json!([{"type": "string"}, {"type": ["number", "null"]}]);
    check(json!({"prefixItems": pair, "minItems": 1, "items": false}), "", "[string, (number | null)?]");
    check(json!({"items": pair, "minItems": 2}), "", "[string, number | null, ...unknown[]]");
    check(json!({"additionalProperties": {"type": "number"}}), "", "{ [key: string]: number }");
    let mixed = json!({"properties": {"a-b": {"type": "string"}}, "patternProperties": {"^x": {"const": 1}}});
    check(mixed, "", r#"{ "a-b"?: string; [key: string]: unknown }"#);
}

#[test]
fn a_reference_stands_in_place_unless_it_is_shared() {
    let list = json!({"items": {"type": "string"}});
    check(json!({"$ref": "#/definitions/a~1b%20c", "definitions": {"a/b c": list}}), "", "string[]");
    let shared = json!({"properties": {"a": list, "b": {"$ref": "#/properties/a"}}});
    check(shared, "", "{ a?: string[]; b?: string[] }");
    let twice = json!({"properties": {"a": to("L"), "b": to("L")}, "$defs": {"L": list}});
    check(twice, "type t$L = string[];\n", "{ a?: t$L; b?: t$L }");
    check(json!({"items": {"$id": "urn:a", "$ref": "#/$defs/L", "$defs": {"L": list}}}), "", "string[][]");
    check(to("missing"), "", "unknown");
    check(json!({"$ref": "other.json#/$defs/L", "$defs": {"L": list}}), "", "unknown");
}

#[test]
fn recursion_is_kept_where_typescript_allows_it() {
    let tree = json!({"additionalProperties": {"$ref": "#"}});
    check(tree, "type t$Result = { [key: string]: t$Result };\n", "t$Result");
    check(json!({"$ref": "#"}), "", "unknown");
    let cycle = json!({"A": {"allOf": [to("B"), {"required": ["a"]}]}, "B": to("A")});
    check(json!({"$ref": "#/$defs/A", "$defs": cycle}), "", "{ a: unknown }");
}

#[test]
fn names_that_look_alike_stay_apart() {
    let schema = json!({"items": [to("a-b"), to("a.b")], "$defs": {"a-b": {"items": to("a-b")}, "a.b": {"items": to("a.b")}}});
    let text = declarations(["x-y", "x_y", "new"].map(|name| tool(name, json!({}), schema.clone())));
    for expected in ["type x$2d_y$ab =", "type x$2d_y$ab2 =", "type x_y$ab =", "\n\"x-y\"(", "\n\"new\"("] {
        assert_eq!(text.matches(expected).count(), 1, "{expected} in {text}");
    }
}

#[test]
fn arguments_are_optional_unless_one_is_required_and_freeform_input_is_a_string() {
    let patch = FreeformSpec::new("patch", "", FreeformFormat::regex("a+"));
    let needed = json!({"$ref": "#/$defs/A", "$defs": {"A": {"required": ["a"]}}});
    let text = declarations([
        ToolSpec::function(ToolName::namespaced("n", "free"), "", json!({"properties": {"a": {}}})),
        ToolSpec::function("needs", "", needed),
        patch.into(),
    ]);
    assert!(text.contains("n__free(args?: { a?: unknown }): Promise<unknown>;"), "{text}");
    assert!(text.contains("needs(args: { a: unknown })"), "{text}");
    assert!(text.contains("regex grammar:\na+ */\npatch(input: string)"), "{text}");
}

#[test]
fn the_mcp_result_is_declared_once() {
    let result = |structured: Value| {
        let block = json!({"properties": {"type": {"type": "string"}, "text": {"type": "string"}}});
        let fields = json!({"content": {"items": block}, "isError": {"type": "boolean"}, "structuredContent": structured});
        json!({"properties": fields, "required": ["content"]})
    };
    let typed = json!({"$ref": "#/properties/structuredContent/$defs/N", "$defs": {"N": {"type": "number"}}});
    let text = declarations([tool("a", json!({}), result(json!({}))), tool("b", json!({}), result(typed))]);
    assert_eq!(text.matches("isError").count(), 1, "{text}");
    assert!(text.contains("Promise<McpResult>;") && text.contains("Promise<McpResult<number>>;"), "{text}");
}

#[test]
fn a_description_stays_in_its_comment() {
    let prose = "a */ b *\0/\r\n@ts-ignore *";
    let field = json!({"type": "string", "description": prose, "default": "*/"});
    let text = declarations([ToolSpec::function("t", prose, json!({"properties": {"a": field}}))]);
    let safe = "/** a *\\/ b *\\/\n\\@ts-ignore *";
    let member =
        format!("{safe} */\nt(args?: {{\n{safe} @default \"*\\/\" */ a?: string;\n}}): Promise<unknown>;");
    assert_eq!(text, format!("declare const tools: {{\n{member}\n}};"));
}

#[test]
fn size_is_bounded_and_sharing_does_not_multiply_it() {
    let chain = |link: fn(Value) -> Value| {
        let links: Map<_, _> = (0..2000).map(|n| (n.to_string(), link(to(n + 1)))).collect();
        returning(json!({"$ref": "#/$defs/0", "$defs": links}))
    };
    assert!(chain(|next| json!({"properties": {"a": next, "b": next}})).len() < 30_000);
    assert!(chain(|next| json!({"allOf": [next, next]})).len() < 30_000);
    assert!(chain(|next| json!({"items": next})).len() < 30_000);
    assert!(chain(|next| next).len() < 30_000);

    let deep = (0..100).fold(json!({}), |inner, _| json!({"items": inner}));
    check(deep, "", &format!("unknown{}", "[]".repeat(32)));
    let wide: Map<_, _> =
        (0..20_000).map(|n| (format!("f{n}"), json!({"description": "x".repeat(50)}))).collect();
    let wide = returning(json!({"properties": wide}));
    assert!(wide.len() < 200_000 && wide.contains("[key: string]: unknown"));
    let many = json!({"type": "number", "enum": (0..50_000).collect::<Vec<_>>()});
    check(json!({"properties": {"a": many, "b": {"type": "string"}}}), "", "{ a?: number; b?: string }");

    let choices =
        (0..40).map(|n| json!({"anyOf": [{"required": [format!("a{n}")]}, {"required": [format!("b{n}")]}]}));
    assert_eq!(returning(json!({"allOf": choices.collect::<Vec<_>>()})).matches(" | ").count(), 12);
}

fn any_json(random: &mut Rng, depth: usize) -> Value {
    const KEYS: &str = "type properties required items prefixItems additionalProperties patternProperties anyOf \
                        oneOf allOf enum const $ref $ref $defs $id nullable description default minItems a é";
    const TEXTS: &str = "object array string null a # #/$defs/a #/items #/anyOf/0 #/properties/a #/%ff~ */ é";
    let pick = |random: &mut Rng, words: &str| {
        random.choice(words.split(' ').collect::<Vec<_>>()).unwrap_or_default().to_owned()
    };
    match random.u8(..if depth == 0 { 5 } else { 12 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i64(..).into(),
        3 | 4 => pick(random, TEXTS).into(),
        5 | 6 => (0..random.u8(..4)).map(|_| any_json(random, depth - 1)).collect(),
        _ => (0..random.u8(..8)).map(|_| (pick(random, KEYS), any_json(random, depth - 1))).collect(),
    }
}

#[test]
fn any_json_gives_a_declaration_with_balanced_brackets() {
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let text = declarations([tool("t", any_json(random, 4), any_json(random, 4))]);
        assert!(text.contains("\nt(args") && text.ends_with(">;\n};"), "seed {seed}: {text}");
        for (open, close) in [('{', '}'), ('[', ']'), ('(', ')'), ('<', '>')] {
            assert_eq!(text.matches(open).count(), text.matches(close).count(), "seed {seed}: {text}");
        }
    }
}
