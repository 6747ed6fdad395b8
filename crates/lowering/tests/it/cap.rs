use crate::*;

fn capped(prompt: &Prompt, cap: usize) -> Lowered<'_> {
    let mut provider = ProviderInfo::new("here", ToolShapes::Lowered);
    provider.max_tools = Some(cap);
    Lowering::new(&provider, &ModelInfo::new("model")).lower(prompt)
}

#[test]
fn the_tools_found_longest_ago_give_way_and_the_rest_keep_their_order() {
    let mut prompt = offering([search()]);
    prompt.input.extend(finding("s1", &["a", "b", "c"].map(function)));
    assert_eq!(capped(&prompt, 4).diagnostics(), []);
    prompt.input.extend(finding("s2", &["d", "a"].map(function)));
    let lowered = capped(&prompt, 4);
    assert_eq!(names(&lowered), ["tool_search", "a", "c", "d"]);
    assert_eq!(
        input(&lowered)[3]["output"],
        "These tools can now be called: d, a\nThese were unloaded to make room, and a search loads them again: b"
    );
    let warning = "the provider takes at most 4 tools, so these found ones are left out until they are found again: `b`";
    assert_eq!(lowered.diagnostics(), [Diagnostic::warning(warning)]);

    prompt.input.extend(finding("s3", &[function("b")]));
    assert_eq!(names(&capped(&prompt, 4)), ["tool_search", "a", "d", "b"]);
}

#[test]
fn a_search_with_more_hits_than_room_loads_the_best() {
    let mut prompt = offering([search()]);
    prompt.input.extend(finding("s1", &["a", "b", "c"].map(function)));
    let lowered = capped(&prompt, 3);
    assert_eq!(names(&lowered), ["tool_search", "a", "b"]);
    assert_eq!(
        input(&lowered)[1]["output"],
        "These tools can now be called: a, b\nThe list is full, so search for one of these by name to load it: c"
    );
}

#[test]
fn a_list_that_is_over_the_cap_is_an_error() {
    let prompt = offering(["a", "s.b", "s.c"].map(function));
    assert_eq!(capped(&prompt, 3).error(), None);
    assert!(
        capped(&prompt, 2).error().unwrap().message.contains("3 tools, and the provider takes at most 2")
    );
}
