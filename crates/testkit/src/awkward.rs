//! JSON that shows whether something keeps order and digits.

use toolyard_extension_api::Json;

const KEYS: [&str; 12] =
    ["year", "author", "z", "a", "10", "2", "__proto__", "é", "a\"b\\c", "", "type", "$json"];
const NUMBERS: [&str; 14] = [
    "0",
    "-7",
    "1.0",
    "0.10",
    "-0",
    "1e3",
    "2.5E-7",
    "1e300",
    "9007199254740993",
    "-9223372036854775809",
    "18446744073709551616",
    "123456789012345678901234",
    "0.1000000000000000055511151231257827",
    "3.141592653589793238462643383279",
];
const STRINGS: [&str; 7] = ["", "tea", "12", "true", "[1, 2]", "two\nlines\t\u{1}", "天 😀 \"\\"];

/// An object that a `serde_json::Value` or a script's own objects would change: its keys are out of order, and its
/// numbers are wide or oddly spelt. Equal seeds give equal objects.
///
/// ```
/// let sent = toolyard_testkit::awkward_json(7);
/// assert_ne!(toolyard_testkit::Json::from(sent.to_value()), sent);
/// ```
pub fn awkward_json(seed: u64) -> Json {
    object(&mut fastrand::Rng::with_seed(seed), 3).with("wei", number("123456789012345678901234"))
}

fn object(rng: &mut fastrand::Rng, depth: u8) -> Json {
    Json::object((0..rng.u8(..6)).map(|_| (KEYS[rng.usize(..KEYS.len())], value(rng, depth))))
}

fn value(rng: &mut fastrand::Rng, depth: u8) -> Json {
    match rng.u8(if depth == 0 { 3 } else { 0 }..9) {
        0 | 1 => object(rng, depth - 1),
        2 => Json::array((0..rng.u8(..4)).map(|_| value(rng, depth - 1))),
        3 => Json::default(),
        4 => rng.bool().into(),
        5 => STRINGS[rng.usize(..STRINGS.len())].into(),
        _ => number(NUMBERS[rng.usize(..NUMBERS.len())]),
    }
}

fn number(digits: &str) -> Json {
    digits.parse().unwrap_or_default()
}
