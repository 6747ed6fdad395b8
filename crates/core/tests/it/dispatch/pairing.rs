//! Mending a history that was loaded, cut or abandoned.

use toolyard_core::pair_calls;
use toolyard_extension_api::*;

use super::rig::*;

/// `>id` is a call, `<id=text` an output, `user` and `model` are messages.
fn history(outline: &str) -> History {
    let item = |word: &str| match word.split_at(1) {
        (">", id) => call(id, "serial", "{}"),
        ("<", output) => {
            let (id, text) = output.split_once('=').unwrap();
            ResponseItem::output(PayloadKind::Function, id, text)
        }
        _ if word == "user" => ResponseItem::user(word),
        _ => ResponseItem::assistant(word),
    };
    outline.split_whitespace().map(item).collect()
}

fn outline(history: &History) -> String {
    let word = |entry: &HistoryEntry| match entry.item.call_id() {
        Some(id) if entry.item.call_kind().is_some() => format!(">{id}"),
        Some(id) if entry.failed && text(entry).starts_with("interrupted, outcome unknown") => {
            format!("<{id}=?")
        }
        Some(id) => format!("<{id}={}", text(entry)),
        None => text(entry),
    };
    history.iter().map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_call_gets_one_output_and_every_output_has_its_call() {
    for (given, expected) in [
        ("", ""),
        ("user >a model >b <a=1 <b=2 model", "user >a model >b <a=1 <b=2 model"),
        ("user >a", "user >a <a=?"),
        (">a user", ">a <a=? user"),
        (">a >b >c <b=2 user", ">a >b >c <a=? <b=2 <c=? user"),
        ("<a=1 user", "user"),
        ("<a=1 >a", ">a <a=?"),
        (">a <a=1 <a=2", ">a <a=1"),
        (">a user <a=1", ">a <a=1 user"),
        (">a <a=1 >a <a=2", ">a <a=1 >call_1 <call_1=2"),
        (">a user >a <a=2", ">a <a=? user >call_1 <call_1=2"),
        (">a >a <a=1 <a=2", ">a >call_1 <a=1 <call_1=2"),
        ("> > <=1 <=2 >call_1 <call_1=3", ">call_2 >call_3 <call_2=1 <call_3=2 >call_1 <call_1=3"),
    ] {
        let mut history = history(given);
        assert_eq!(pair_calls(&mut history), given != expected, "{given}");
        assert_eq!(outline(&history), expected);
        assert!(!pair_calls(&mut history), "{given}");
    }
}

#[test]
fn a_supplied_output_has_the_form_of_its_call() {
    let misfit = ResponseItem::output(PayloadKind::Function, "a", "1");
    let mut history = History::from_iter([custom("a", "shout", "hi"), search("b", json!({})), misfit]);
    assert!(pair_calls(&mut history));
    assert_eq!(outline(&history), ">a >b <a=? <b=?");
    let kinds: Vec<_> = history.items().filter_map(ResponseItem::output_kind).collect();
    assert_eq!(kinds, [PayloadKind::Custom, PayloadKind::ToolSearch]);
}
