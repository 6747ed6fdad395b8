//! Nearly every change of bytes breaks JSON, and so never gets past the parser. These changes keep it whole.

use fastrand::Rng;
use serde_json::{Value, json};

/// A libFuzzer mutator for text with JSON at the end of its lines. A third of its changes are libFuzzer's own.
pub fn mutate_json_lines(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let text = str::from_utf8(&data[..size]).ok().filter(|_| rng.u8(..3) > 0);
    match text.and_then(|text| mutate(text, &mut rng)).filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn mutate(text: &str, rng: &mut Rng) -> Option<String> {
    let mut lines: Vec<_> = text.split('\n').map(str::to_owned).collect();
    let with_json: Vec<_> = (0..lines.len()).filter(|&at| lines[at].contains('{')).collect();
    let (from, to) = (*rng.choice(&with_json)?, *rng.choice(&with_json)?);
    match rng.u8(..8) {
        0 => lines.swap(from, to),
        // The blank line ends a server-sent event.
        1 => lines.insert(to, format!("{}\n", lines[from])),
        2 => _ = lines.remove(to),
        _ => {
            let (_, mut donor) = split(&lines[from])?;
            let (prefix, mut value) = split(&lines[to])?;
            graft(some_part(&mut value, rng), some_part(&mut donor, rng).take(), rng);
            lines[to] = format!("{prefix}{value}");
        }
    }
    Some(lines.join("\n"))
}

fn split(line: &str) -> Option<(&str, Value)> {
    let (prefix, json) = line.split_at(line.find('{')?);
    Some((prefix, serde_json::from_str(json).ok()?))
}

fn some_part<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len()));
    if count.unwrap_or(0) == 0 || rng.u8(..4) == 0 {
        return value;
    }
    let inner = match value {
        Value::Array(items) => rng.choice(items.iter_mut()),
        Value::Object(fields) => rng.choice(fields.values_mut()),
        _ => None,
    };
    some_part(inner.expect("it is not empty"), rng)
}

fn graft(place: &mut Value, donor: Value, rng: &mut Rng) {
    match (rng.u8(..4), place, donor) {
        (0, place, _) => {
            *place = json!([null, true, false, 0, 1, -1, 0.5, u64::MAX, "", [], {}])[rng.usize(..11)].take();
        }
        (1, Value::Object(fields), _) => fields.retain(|_, _| rng.u8(..4) > 0),
        (2, Value::Object(fields), Value::Object(more)) => fields.extend(rng.choice(more)),
        (1 | 2, Value::Array(items), donor) => items.push(donor),
        (_, place, donor) => *place = donor,
    }
}
