//! Makes JSON that JavaScript writes and `serde_json` refuses readable, so that one value does not cost a whole message.

/// Below the parser's 128, with room for the items and requests that will hold the value.
const MAX_DEPTH: usize = 100;

/// Half of a surrogate pair becomes U+FFFD, and whatever nests too deep becomes `{}`.
pub(super) fn mend(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let (mut rest, mut depth, mut in_string) = (text, 0_usize, false);
    while let Some(first) = rest.chars().next() {
        let length = match (first, unit(rest)) {
            (_, Some(0xd800..0xdc00)) if matches!(unit(&rest[6..]), Some(0xdc00..0xe000)) => 12,
            (_, Some(_)) => 6,
            ('\\', None) => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        in_string ^= token == "\"";
        let (opens, closes) = (!in_string && "[{".contains(first), !in_string && "]}".contains(first));
        depth += usize::from(opens);
        if depth <= MAX_DEPTH {
            let is_half = length == 6 && matches!(unit(token), Some(0xd800..0xe000));
            mended.push_str(if is_half { "\u{fffd}" } else { token });
        } else if opens && depth == MAX_DEPTH + 1 {
            mended.push_str("{}");
        }
        depth = depth.saturating_sub(usize::from(closes));
    }
    mended
}

/// The code unit of a leading `\uXXXX`.
fn unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}
