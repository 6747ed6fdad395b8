//! Makes a listing that nests too deep readable, so that one schema does not cost a server all its tools.

/// Below the parser's 128, with room for the items and requests that will hold a schema.
const MAX_DEPTH: usize = 100;

/// Whatever nests too deep becomes `{}`.
pub(super) fn prune(text: &str) -> String {
    let mut pruned = String::new();
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for character in text.chars() {
        let (opens, closes) =
            (!in_string && matches!(character, '[' | '{'), !in_string && matches!(character, ']' | '}'));
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        depth += usize::from(opens);
        if depth <= MAX_DEPTH {
            pruned.push(character);
        } else if opens && depth == MAX_DEPTH + 1 {
            pruned.push_str("{}");
        }
        depth = depth.saturating_sub(usize::from(closes));
    }
    pruned
}
