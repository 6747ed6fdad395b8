//! A stand-in model: an ONNX graph that looks up, for each token, the axis of its topic.

use std::fs;
use std::path::Path;

const MARKERS: [&str; 2] = ["[CLS]", "[SEP]"];
const TOPICS: [&[&str]; 4] =
    [&["rain", "forecast", "天", "##storm"], &["letter", "mail"], &["creme", "dessert"], &["[UNK]", "sand"]];

pub(super) fn vocabulary() -> String {
    [&MARKERS[..], &TOPICS.concat()].concat().join("\n")
}

/// A protobuf field that has a length.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let (mut bytes, mut length) = (vec![number << 3 | 2], content.len());
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
    bytes.extend(content);
    bytes
}

/// Each `turn` gives another model, with the same similarities on other axes.
pub(super) fn weights(turn: usize) -> Vec<u8> {
    let mut rows = vec![[0_f32; 4]; MARKERS.len()];
    for (topic, words) in TOPICS.iter().enumerate() {
        rows.extend(vec![std::array::from_fn(|axis| f32::from(axis == (topic + turn) % 4)); words.len()]);
    }
    let values: Vec<_> = rows.iter().flatten().flat_map(|value| value.to_le_bytes()).collect();
    let table = [vec![8, rows.len() as u8, 8, 4, 16, 1], field(8, b"table"), field(9, &values)].concat();
    let (input, output) = (b"input_ids", b"last_hidden_state");
    let node = [field(1, b"table"), field(1, input), field(2, output), field(4, b"Gather")].concat();
    let graph =
        [field(1, &node), field(5, &table), field(11, &field(1, input)), field(12, &field(1, output))];
    [vec![8, 8], field(7, &graph.concat()), field(8, &[16, 14])].concat()
}

pub(super) fn write(folder: &Path, turn: usize) {
    fs::write(folder.join("vocab.txt"), vocabulary()).unwrap();
    fs::write(folder.join("model.onnx"), weights(turn)).unwrap();
}
