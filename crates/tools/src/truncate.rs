use std::borrow::Cow;
use std::ops::Range;

use toolyard_protocol::{ContentItem, TruncationPolicy};

const PREVIEW: TruncationPolicy = TruncationPolicy::Bytes(2048);

/// Cuts the middle out of a text that is over the limit, on character boundaries, and says how much is gone.
///
/// ```
/// use toolyard_protocol::TruncationPolicy;
///
/// assert_eq!(toolyard_tools::cut_middle("abcdefghij", TruncationPolicy::Bytes(4)), "ab…6 bytes truncated…ij");
/// ```
pub fn cut_middle(text: &str, limit: TruncationPolicy) -> Cow<'_, str> {
    if text.len() <= limit.max_bytes() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(join_cut(text, text, text.len() as u64, limit))
}

/// [`cut_middle`] for a text of `total_bytes`, over the limit, of which only the two ends were kept.
pub fn join_cut(head: &str, tail: &str, total_bytes: u64, limit: TruncationPolicy) -> String {
    let (head_bytes, tail_bytes) = halves(limit);
    let (head, tail) = (first(head, head_bytes), last(tail, tail_bytes));
    let gone = total_bytes.saturating_sub((head.len() + tail.len()) as u64);
    format!("{head}{}{tail}", marker(gone, limit))
}

/// A text cut to the size that logs and events carry.
pub fn preview(text: &str) -> String {
    cut_middle(text, PREVIEW).into_owned()
}

/// Cuts the text parts, `total` bytes in all and over the limit, as if they were one text. Other parts stay.
pub(crate) fn cut_parts(parts: &mut Vec<ContentItem>, total: usize, limit: TruncationPolicy) {
    let (head_bytes, tail_bytes) = halves(limit);
    let tail_start = total.saturating_sub(tail_bytes);
    let (mut offset, mut gone, mut seam) = (0, 0, None);
    let mut kept = Vec::new();
    for mut part in parts.drain(..) {
        if let ContentItem::InputText(content) | ContentItem::OutputText(content) = &mut part {
            let (start, end) = (offset, offset + content.text.len());
            offset = end;
            if end > head_bytes && start < tail_start {
                let head = first(&content.text, head_bytes.saturating_sub(start));
                let tail = last(&content.text, end.saturating_sub(tail_start));
                gone += content.text.len() - head.len() - tail.len();
                if seam.is_some() && tail.is_empty() {
                    continue;
                }
                seam.get_or_insert((kept.len(), head.len()));
                content.text = format!("{head}{tail}");
            }
        }
        kept.push(part);
    }
    if let Some((index, at)) = seam
        && let Some(ContentItem::InputText(content) | ContentItem::OutputText(content)) = kept.get_mut(index)
    {
        content.text.insert_str(at, &marker(gone as u64, limit));
    }
    *parts = kept;
}

/// A size in the limit's own unit, such as `12 tokens`.
pub(crate) fn size_in_unit(bytes: u64, limit: TruncationPolicy) -> String {
    match limit {
        TruncationPolicy::Tokens(_) => {
            format!("{} tokens", bytes.div_ceil(TruncationPolicy::BYTES_PER_TOKEN as u64))
        }
        _ => format!("{bytes} bytes"),
    }
}

fn marker(gone: u64, limit: TruncationPolicy) -> String {
    format!("…{} truncated…", size_in_unit(gone, limit))
}

/// Where a text has been cut.
pub(crate) fn markers(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(" truncated…").filter_map(|(at, end)| {
        let number = text[..at].strip_suffix(" bytes").or_else(|| text[..at].strip_suffix(" tokens"))?;
        let before = number.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('…')?;
        Some(before.len()..at + end.len())
    })
}

fn halves(limit: TruncationPolicy) -> (usize, usize) {
    let bytes = limit.max_bytes();
    (bytes / 2, bytes - bytes / 2)
}

fn first(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}
