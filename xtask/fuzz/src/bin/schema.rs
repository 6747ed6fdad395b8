//! A converted MCP schema is legal JSON Schema 2020-12 with a plain root, and converting it again changes nothing.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;
use toolyard_mcp::convert_schema;

const REFUSED_AT_ROOT: [&str; 6] = ["anyOf", "oneOf", "allOf", "$ref", "not", "enum"];

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolyard_fuzz::mutate_json_lines(data, size, max_size, seed)
});

fuzz_target!(|input: &[u8]| {
    let Ok(listed) = serde_json::from_slice::<Value>(input) else { return };
    let converted = convert_schema(&listed);
    assert_eq!(convert_schema(&listed), converted, "equal listings must give equal tools");
    let Ok((mut offered, whole)) = converted else { return };

    assert!(offered.is_object(), "{offered}");
    assert!(REFUSED_AT_ROOT.iter().all(|keyword| offered.get(keyword).is_none()), "{offered}");
    for schema in [&offered].into_iter().chain(&whole) {
        if let Err(fault) = jsonschema::draft202012::meta::validate(schema) {
            panic!("{fault}, at {} in {schema}", fault.instance_path());
        }
    }

    // As lowering does. Without a keyword at its root, a schema reads as bare properties.
    offered["type"] = "object".into();
    offered["nullable"] = false.into();
    // A flattened union may have grown past a limit.
    if let Ok(again) = convert_schema(&offered) {
        assert!(again.0 == offered && again.1.is_none(), "{offered} became {}", again.0);
    }
});
