//! Schema checks beside those of the `jsonschema` crate.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolyard_tools::SchemaCheck;

const NAMES: [&str; 4] = ["a", "b", "ab", "c\"/é"];

fn pick<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => pick(rng, &[json!(null), json!(true), json!(false)]),
        1 | 2 => pick(rng, &[json!(0), json!(1), json!(1.0), json!(-2), json!(2.5), json!(30), json!(0.25)]),
        3 => json!(pick(rng, &NAMES)),
        4 | 5 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (pick(rng, &NAMES), value(rng, depth - 1))).collect(),
    }
}

/// With `may_refer`, it may lead to the definition, which has no reference of its own.
fn schema(rng: &mut Rng, depth: u8, may_refer: bool) -> Value {
    if rng.u8(..8) == 0 {
        return json!(rng.bool());
    }
    let inner = |rng: &mut Rng| schema(rng, depth - 1, may_refer);
    let mut keywords = Map::new();
    for _ in 0..rng.u8(..4) {
        let (names, asked): (&[&str], Value) = match rng.u8(..if depth == 0 { 10 } else { 20 }) {
            0 => (
                &["type"],
                json!(pick(rng, &["null", "boolean", "integer", "number", "string", "array", "object"])),
            ),
            1 => (&["const"], value(rng, 1)),
            2 => (&["enum"], (0..pick(rng, &[3, 20])).map(|_| value(rng, 1)).collect()),
            3 => (
                &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
                pick(rng, &[json!(1), json!(0.5), json!(2.5), json!(10)]),
            ),
            4 => (
                &[
                    "minLength",
                    "maxLength",
                    "minItems",
                    "maxItems",
                    "minProperties",
                    "maxProperties",
                    "minContains",
                    "maxContains",
                ],
                json!(rng.u8(..3)),
            ),
            5 => (&["pattern"], json!(pick(rng, &["^a", r"^\w+$", "(?!a)b"]))),
            6 => (&["uniqueItems"], json!(true)),
            7 => (&["required"], json!([pick(rng, &NAMES)])),
            8 => (&["dependentRequired"], json!({"a": [pick(rng, &NAMES)]})),
            9 if may_refer => (&["$ref"], json!(pick(rng, &["#/$defs/shared", "#shared"]))),
            9 => continue,
            10..=12 => {
                (&["allOf", "anyOf", "oneOf", "prefixItems"], (0..rng.u8(1..4)).map(|_| inner(rng)).collect())
            }
            13 | 14 => (
                &["properties", "patternProperties", "dependentSchemas"],
                json!({pick(rng, &NAMES[..3]): inner(rng)}),
            ),
            15 => (&["unevaluatedProperties", "unevaluatedItems"], inner(rng)),
            16 => {
                keywords.insert("if".into(), inner(rng));
                (&["then", "else"], inner(rng))
            }
            _ => (&["not", "items", "contains", "additionalProperties", "propertyNames"], inner(rng)),
        };
        keywords.insert(pick(rng, names).into(), asked);
    }
    keywords.into()
}

#[test]
fn random_values_get_the_same_verdict_from_random_schemas() {
    let (mut rng, mut fitted) = (Rng::with_seed(15), [0, 0]);
    for _ in 0..1_500 {
        let shared = json!({"$anchor": "shared", "allOf": [schema(&mut rng, 2, false)]});
        let whole = json!({"$defs": {"shared": shared}, "allOf": [schema(&mut rng, 3, true)]});
        let (ours, theirs) =
            (SchemaCheck::new(whole.clone().into()), jsonschema::validator_for(&whole).unwrap());
        for sent in (0..12).map(|_| value(&mut rng, 2)) {
            let verdict = ours.validate(&sent);
            assert_eq!(verdict.is_ok(), theirs.is_valid(&sent), "{whole} {sent} {verdict:?}");
            fitted[usize::from(verdict.is_ok())] += 1;
        }
    }
    assert!(fitted.iter().all(|count| *count > 4_000), "{fitted:?}");
}
