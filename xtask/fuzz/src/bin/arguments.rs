//! The input is a schema's line, and then arguments. Reading them agrees with `serde_json`, and mending them is stable
//! and leaves alone what fits.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;
use toolyard_extension_api::{Json, JsonKind, JsonTree, Schema, SchemaCheck, flatten_root, strict_mode_fault};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    toolyard_fuzz::mutate_json_lines(data, size, max_size, seed)
});

fuzz_target!(|input: &[u8]| {
    let Some((schema, text)) = str::from_utf8(input).ok().and_then(|input| input.split_once('\n')) else { return };
    let read = Json::parse_written(text, Json::MAX_VALUES);
    // `serde_json` gives its own private keys a meaning.
    if let (Ok(value), false) = (serde_json::from_str::<Value>(text), text.contains("serde_json")) {
        assert_eq!(read.as_ref().map(Json::to_value), Ok(value));
    }
    let Ok(sent) = read else { return };
    assert_eq!(Json::parse(sent.text()).as_ref(), Ok(&sent));
    assert!(JsonTree::new(sent.clone()).is_some_and(|tree| tree.root().view() == sent.view()));
    assert_eq!(sent.edited_as(&sent.to_value()).as_ref(), Some(&sent));

    let Ok(schema) = Schema::parse(schema) else { return };
    _ = (flatten_root(schema.to_tree().root()), strict_mode_fault(&schema));
    let check = SchemaCheck::new(schema);
    let fits = check.validate(&sent).is_ok();
    let Some(mended) = check.normalize(&sent) else { return };
    assert_ne!(mended, sent);
    assert_eq!(check.normalize(&mended), None, "{sent} became {mended}");
    _ = check.validate(&mended);
    if fits {
        let others = |json: &Json| {
            let others = json.view().scalars().filter(|scalar| scalar.kind() != JsonKind::Number);
            others.map(Json::from).collect::<Vec<_>>()
        };
        assert_eq!(others(&mended), others(&sent), "only the spelling of an integer may change in what fits");
    }
});
