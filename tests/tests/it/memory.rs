//! What a large schema takes, by the most bytes that are allocated at once.

use toolyard::lowering::Lowering;
use toolyard::mcp::convert_schema;
use toolyard::schemas::{Json, SchemaCheck};
use toolyard::{History, ModelInfo, Prompt, ProviderInfo, Schema, ToolShapes, ToolSpec};

const BYTES: usize = 128 << 10;
const MAX_RATIO: f64 = 12.0;

/// `frame`, with its `~` replaced by as many items as fit.
fn filled(frame: &str, item: impl Fn(usize) -> String) -> Json {
    let mut room = BYTES - frame.len();
    let items =
        (0..).map(item).take_while(|item| room.checked_sub(item.len() + 1).map(|left| room = left).is_some());
    Json::parse(&frame.replace('~', &items.collect::<Vec<_>>().join(","))).unwrap()
}

#[test]
fn a_schema_of_any_shape_takes_about_ten_times_its_text() {
    let nested = format!("{}{{}}{}", r#"{"not":"#.repeat(100), "}".repeat(100));
    let shapes = [
        ("properties", filled(r#"{"properties":{~}}"#, |n| format!(r#""{n:05x}":{{"type":"string"}}"#))),
        ("empty properties", filled(r#"{"properties":{~}}"#, |n| format!(r#""{n:05x}":{{}}"#))),
        ("branches", filled(r#"{"properties":{"x":{"anyOf":[~]}}}"#, |_| "{}".into())),
        (
            "branches at the root",
            filled(r#"{"oneOf":[~]}"#, |n| format!(r#"{{"properties":{{"{n:05x}":{{}}}}}}"#)),
        ),
        ("one wide branch", filled(r#"{"allOf":[{"properties":{~}}]}"#, |n| format!(r#""{n:05x}":{{}}"#))),
        ("values", filled(r#"{"properties":{"x":{"enum":[~]}}}"#, |n| (n % 10).to_string())),
        ("names", filled(r#"{"allOf":[{"required":[~]}]}"#, |n| format!(r#""{n:05x}""#))),
        ("keywords", filled(r#"{"type":"object",~}"#, |n| format!(r#""{n:05x}":0"#))),
        ("nesting", filled(r#"{"properties":{"x":{"allOf":[~]}}}"#, |_| nested.clone())),
        (
            "references",
            filled(r#"{"$defs":{~}}"#, |n| format!(r##""{n}":{{"$id":"{n}","$ref":"{}"}}"##, n / 2)),
        ),
        ("prose", filled(r#"{"description":"~"}"#, |_| r"a line\n".into())),
    ];
    let lowering = Lowering::new(&ProviderInfo::new("local", ToolShapes::Lowered), &ModelInfo::new("small"));
    let mut ratios = Vec::new();
    for (shape, json) in shapes {
        let mut measure = |work: &str, run: &dyn Fn()| {
            let ratio = allocation_counter::measure(run).bytes_max as f64 / json.text().len() as f64;
            ratios.push((ratio <= MAX_RATIO, format!("{work} {shape}: {ratio:.1}")));
        };
        measure("converting", &|| drop(convert_schema(&json).unwrap()));
        measure("lowering", &|| {
            let tool = ToolSpec::function("wide", "Takes a form.", Schema::from(json.clone()));
            assert_eq!(lowering.lower(&Prompt::new(History::default(), vec![tool])).tools().len(), 1);
        });
        measure("checking", &|| {
            let check = SchemaCheck::new(json.clone().into());
            let sent = Json::parse(r#"{"x": "7", "a": null, "b": 1.0}"#).unwrap();
            let mended = check.normalize(&sent);
            assert!(!format!("{:?}", check.validate(mended.unwrap_or(sent))).contains("Unusable"));
        });
    }
    assert!(ratios.iter().all(|(is_within, _)| *is_within), "{ratios:#?}");
}
