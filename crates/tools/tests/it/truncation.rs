use serde_json::{Value, json};
use toolyard_protocol::TruncationPolicy::{Bytes, Tokens};
use toolyard_protocol::{ContentItem, PayloadKind, ResponseItem};
use toolyard_tools::{ToolOutput, cut_middle, join_cut};

use crate::support::sent;

#[test]
fn a_cut_keeps_both_ends_and_reports_the_true_size() {
    let text = "0123456789abcdefghijk";
    let cut = "0123…4 tokens truncated…hijk\n[The whole output has 6 tokens.]";
    assert_eq!(sent(ToolOutput::text(text), Tokens(2)), cut);
    assert_eq!(sent(ToolOutput::text(text), Bytes(21)), text);
    assert_eq!(sent(ToolOutput::text(text), Tokens(usize::MAX)), text);
}

#[test]
fn the_marker_and_the_header_are_never_cut_and_a_hint_follows() {
    let output = ToolOutput::text("0123456789").with_header("Exit code: 1\n").failed();
    let entry = output.into_entry(PayloadKind::Custom, "c", Bytes(2), Some("Read out.txt."));
    let text = "Tool call failed: Exit code: 1\n0…8 bytes truncated…9\n[The whole output has 10 bytes. Read out.txt.]";
    assert_eq!(entry.item, ResponseItem::output(PayloadKind::Custom, "c", text));
}

#[test]
fn what_a_tool_has_cut_itself_is_not_cut_again() {
    let text = join_cut("head and more", "more and tail", 5_000_000_000, Bytes(8));
    assert_eq!(text, "head…4999999992 bytes truncated…tail");
    assert_eq!(sent(ToolOutput::text(&text).already_cut(), Bytes(8)), text);
}

fn random_text(rng: &mut fastrand::Rng) -> String {
    (0..rng.usize(..24)).map(|_| rng.choice(['a', 'z', '\n', 'é', '語', '🦀']).unwrap()).collect()
}

/// The text of an output, and how many images it has.
fn flatten(output: &Value) -> (String, usize) {
    let lone = [json!({"text": output})];
    let parts = output.as_array().map_or(&lone[..], Vec::as_slice);
    let images = parts.iter().filter(|part| part["type"] == "input_image").count();
    (parts.iter().filter_map(|part| part["text"].as_str()).collect(), images)
}

#[test]
fn any_output_is_cut_once_within_its_budget_and_accounts_for_every_byte() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..3_000 {
        let part = |rng: &mut fastrand::Rng| match rng.u8(..4) {
            0 => ContentItem::image("data:,"),
            _ => ContentItem::text(random_text(rng)),
        };
        let parts: Vec<_> = (0..rng.usize(..6)).map(|_| part(&mut rng)).collect();
        let (whole, images) = flatten(&json!(parts));
        let budget = rng.usize(..100);
        let (text, kept_images) = flatten(&sent(ToolOutput::content(parts), Bytes(budget)));
        assert_eq!(kept_images, images);
        if whole.len() <= budget {
            assert_eq!(text, whole);
            continue;
        }
        let body = text.strip_suffix(&format!("\n[The whole output has {} bytes.]", whole.len())).unwrap();
        assert_eq!(body, cut_middle(&whole, Bytes(budget)), "parts are cut as one text");
        let [head, marker, tail] = body.split('…').collect::<Vec<_>>().try_into().unwrap();
        assert!(whole.starts_with(head) && whole.ends_with(tail), "{whole:?} became {body:?}");
        assert_eq!(marker, format!("{} bytes truncated", whole.len() - head.len() - tail.len()));
        assert!(head.len() + tail.len() <= budget);
        assert!(
            head.len().min(tail.len()) + 3 >= budget / 2,
            "each end has its half, less a part of a character"
        );
    }
}
