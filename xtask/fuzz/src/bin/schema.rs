//! A converted MCP schema is legal JSON Schema 2020-12 with a plain root, and converting it again changes nothing.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use toolyard_extension_api::Json;
use toolyard_mcp::convert_schema;

const REFUSED_AT_ROOT: [&str; 7] = ["anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const"];

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolyard_fuzz::mutate_json_lines(data, size, max_size, seed)
});

fuzz_target!(|input: &[u8]| {
    let Ok(listed) = Json::parse(&String::from_utf8_lossy(input)) else { return };
    let converted = convert_schema(&listed);
    assert_eq!(convert_schema(&listed), converted, "equal listings must give equal tools");
    let Ok((offered, whole)) = converted else { return };

    assert!(offered.json().view().is_object(), "{offered}");
    assert!(REFUSED_AT_ROOT.iter().all(|keyword| offered.json().view().get(keyword).is_none()), "{offered}");
    for schema in [&offered].into_iter().chain(&whole) {
        if let Err(fault) = jsonschema::draft202012::meta::validate(&schema.json().to_value()) {
            panic!("{fault}, at {} in {schema}", fault.instance_path());
        }
    }

    // As lowering does. Without a keyword at its root, a schema reads as bare properties.
    let offered = offered.json().with("type", "object").with("nullable", false);
    match convert_schema(&offered) {
        Ok((again, None)) if *again.json() == offered => {}
        again => panic!("{offered} became {again:?}"),
    }
});
