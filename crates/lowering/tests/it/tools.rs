use std::collections::{BTreeMap, BTreeSet};

use toolyard_lowering::spec_faults;

use crate::*;

#[test]
fn every_form_becomes_a_function_and_hosted_tools_are_reported() {
    let prompt = offering([function("clock.curr_time"), patch(), search(), WebSearchSpec::default().into()]);
    let lowered = lower(&prompt);
    assert_eq!(names(&lowered), ["clock__curr_time", "apply_patch", "tool_search"]);
    assert!(lowered.tools().iter().all(|spec| matches!(spec, ToolSpec::Function(_))));
    let patch = &lowered.tools()[1].functions()[0];
    assert!(patch.description.starts_with("Edits files.") && patch.description.ends_with("start: LINE+"));
    assert_eq!(patch.parameters["required"], json!(["input"]));
    let why = "`web_search` is not offered to the model: it is a hosted tool, and this provider takes only functions";
    assert_eq!(lowered.diagnostics(), [Diagnostic::warning(why)]);

    let native = rules(ToolShapes::Native).lower(&prompt);
    assert_eq!((native.tools(), native.diagnostics()), (&prompt.tools, &[][..]));
}

#[test]
fn a_namespace_is_described_once() {
    let functions = [function("a"), function("b")].map(|spec| spec.functions()[0].clone());
    let prompt = offering([NamespaceSpec::new("mail", "Work mail only.", functions).into()]);
    let lowered = lower(&prompt);
    let descriptions: Vec<_> = lowered.tools().iter().map(ToolSpec::description).collect();
    assert_eq!(descriptions, ["Does it.\n\nAbout all the mail tools: Work mail only.", "Does it."]);
}

#[test]
fn flat_names_are_legal_unique_reversible_and_independent_of_order() {
    let parts = ["a", "b", "_", "__", ".", "é", "a__b", &"x".repeat(40)];
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut word = || (0..random.usize(1..3)).map(|_| random.choice(parts).unwrap()).collect::<String>();
        let tools = (0..60).map(|n| match n % 3 {
            0 => ToolName::plain(word()),
            _ => ToolName::namespaced(word(), word()),
        });
        let mut tools = Vec::from_iter(tools.collect::<BTreeSet<_>>());
        let flat_names = |tools: &[ToolName]| {
            let prompt = offering(tools.iter().map(function).collect::<Vec<_>>());
            let lowered = lower(&prompt);
            let by_name: BTreeMap<_, _> = names(&lowered).into_iter().zip(tools.iter().cloned()).collect();
            assert_eq!(by_name.len(), tools.len(), "seed {seed}");
            for (name, tool) in &by_name {
                assert!(is_legal(name), "{name}");
                assert_eq!(lowered.lifter().lift_item(call(name, "{}")).tool_name().as_ref(), Some(tool));
            }
            by_name
        };
        let sorted = flat_names(&tools);
        random.shuffle(&mut tools);
        assert_eq!(flat_names(&tools), sorted, "seed {seed}");
    }
}

#[test]
fn a_shortened_name_keeps_the_tools_own_part_and_is_the_same_in_every_release() {
    let tool = "mcp__123e4567-e89b-12d3-a456-426614174000.list_repository_security_alerts";
    let prompt = offering([function(tool)]);
    assert_eq!(names(&lower(&prompt)), ["mcp__123e4567-e89b-1__list_repository_security_alerts_ec68b93bd2"]);
}

#[test]
fn schema_gaps_are_filled_on_the_wire_copy_only() {
    let gappy = json!({"properties": {
        "ids": {"anyOf": [{"type": ["array", "null"]}]},
        "map": {"type": "object", "default": {"type": "array"}},
    }});
    let prompt = offering([
        ToolSpec::function("bare", "", json!({"type": "object"})),
        ToolSpec::function("s.gappy", "", gappy.clone()),
        ToolSpec::function("s.hopeless", "", json!({"type": "string"})),
    ]);
    for shapes in [ToolShapes::Native, ToolShapes::Lowered] {
        let lowered = rules(shapes).lower(&prompt);
        let functions = lowered.tools().iter().flat_map(ToolSpec::functions);
        assert_eq!(
            functions.map(|function| json!(function.parameters)).collect::<Value>(),
            json!([{"type": "object", "properties": {}}, {"type": "object", "properties": {
                "ids": {"anyOf": [{"type": ["array", "null"], "items": {}}]},
                "map": {"type": "object", "default": {"type": "array"}, "properties": {}, "additionalProperties": true},
            }}])
        );
        assert!(lowered.diagnostics()[0].message.starts_with("`s.hopeless` is not offered"));
    }
    assert_eq!(*prompt.tools[1].functions()[0].parameters, gappy);
}

#[test]
fn an_unchanged_list_is_lowered_once() {
    let first = offering([function("clock.curr_time")]);
    let mut second = first.clone();
    second.input.push(ResponseItem::user("More."));
    assert!(lower(&first).tools().is_same(lower(&second).tools()));
}

#[test]
fn the_spec_check_names_each_fault() {
    for spec in [function("a.b"), patch(), search(), ToolSpec::function("gap", "", json!({"type": "object"}))]
    {
        assert_eq!(spec_faults(&spec), [""; 0]);
    }
    let mut strict = FunctionSpec::new("f", "", json!({"type": "object", "properties": {"a": {}}}));
    strict.strict = true;
    for (spec, fault) in [
        (function("two words"), "the name `two words`"),
        (function("bad space.f"), "the name `bad space`"),
        (ToolSpec::function("f", "", json!({"type": "array"})), "type `object`"),
        (ToolSpec::function("f", "", json!({"anyOf": [{}]})), "`anyOf` at the root"),
        (NamespaceSpec::new("empty", "", []).into(), "at least one function"),
        (FreeformSpec::new("f", "", FreeformFormat::lark(" ")).into(), "the grammar of `f`"),
        (strict.into(), "strict mode"),
    ] {
        let faults = spec_faults(&spec);
        assert!(faults.len() == 1 && faults[0].contains(fault), "{faults:?}");
    }
}
