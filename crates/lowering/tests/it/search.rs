use crate::*;

#[test]
fn hits_join_the_end_of_the_list_once_and_can_be_called() {
    let mut prompt = offering([function("a__b"), search()]);
    prompt.input.extend(finding("s1", &[function("mail.send"), function("a.b")]));
    let first = names(&lower(&prompt));
    assert_eq!(first[..3], ["a__b", "tool_search", "mail__send"]);

    prompt.input.extend(finding("s2", &[function("cal.add"), function("mail.send"), function("a__b")]));
    let lowered = lower(&prompt);
    assert_eq!(names(&lowered), [first.clone(), vec!["cal__add".into()]].concat());
    assert!(!lowered.tools().json().get().contains("defer_loading"));
    assert_eq!(lowered.lifter().lift_item(call(&first[3], "{}")).tool_name(), Some("a.b".into()));
    let text = "These tools can now be called: cal__add, mail__send, a__b";
    assert_eq!(input(&lowered)[3], json!({"type": "function_call_output", "call_id": "s2", "output": text}));
}

#[test]
fn hits_are_converted_once_and_stay_in_their_own_conversation() {
    let mut mail = offering([search()]);
    let mut calendar = mail.clone();
    mail.input.extend(finding("s1", &[function("mail.send")]));
    calendar.input.extend(finding("s1", &[function("cal.add")]));
    let before = lower(&mail).tools().clone();
    assert_eq!(names(&lower(&calendar)), ["tool_search", "cal__add"]);
    mail.input.push(ResponseItem::user("More."));
    assert!(lower(&mail).tools().is_same(&before));
}

#[test]
fn an_empty_or_failed_search_says_so() {
    let mut failed = HistoryEntry::new(found("s2", &[]));
    (failed.failed, failed.note) = (true, Some("The query is empty.".into()));
    let prompt = Prompt::new(
        History::from_iter([searching("s1").into(), found("s1", &[]).into(), searching("s2").into(), failed]),
        vec![search()],
    );
    let lowered = lower(&prompt);
    assert_eq!(input(&lowered)[1]["output"], "No tool was found. Try other words.");
    assert_eq!(input(&lowered)[3]["output"], "The query is empty.");
    assert_eq!(lowered.input().map(|entry| entry.failed).collect::<Vec<_>>(), [false, false, false, true]);
}

#[test]
fn native_hits_stay_in_their_output_with_gaps_filled() {
    let mut prompt = offering([search()]);
    prompt.input.extend(finding("s1", &[ToolSpec::function("f", "", json!({}))]));
    let lowered = rules(ToolShapes::Native).lower(&prompt);
    assert_eq!(lowered.tools(), &prompt.tools);
    let filled = ToolSpec::function("f", "", json!({"type": "object", "properties": {}}));
    assert_eq!(input(&lowered), json!(finding("s1", &[filled])));
}
