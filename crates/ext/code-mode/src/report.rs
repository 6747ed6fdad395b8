//! The output of `exec` and `wait`.

use std::time::Duration;

use toolyard_extension_api::{ContentItem, ToolInvocation, ToolOutput, TruncationPolicy, cut_middle};

use crate::cells::{Cells, News};
use crate::message::End;

/// The error has a budget of its own, so that a small one for the output does not hide it.
const MAX_ERROR: TruncationPolicy = TruncationPolicy::Bytes(8 * 1024);
/// A part costs a request more than its text does, and no limit on text counts that.
const MAX_SEPARATE_PARTS: usize = 256;

/// Tells the model a cell's news, and closes the cell if that is its last.
pub(crate) fn deliver(
    call: &ToolInvocation,
    cell_id: u64,
    News { mut parts, end }: News,
    elapsed: Duration,
    budget: TruncationPolicy,
) -> ToolOutput {
    if end.is_some() {
        Cells::of(call).close(cell_id);
    }
    if parts.len() > MAX_SEPARATE_PARTS {
        join_adjacent_texts(&mut parts);
    }
    // The pipeline cuts to the call's own limit, and can keep the whole for the model to look up.
    if budget.max_bytes() < call.output_limit().max_bytes() && text_bytes(&parts) > budget.max_bytes() {
        let text = parts.iter().filter_map(ContentItem::as_text).collect::<Vec<_>>().join("\n");
        parts.retain(|part| part.as_text().is_none());
        parts.insert(0, ContentItem::text(cut_middle(&text, budget)));
    }
    let status = match &end {
        None => format!("Script running with cell ID {cell_id}"),
        Some(End::Completed) => "Script completed".into(),
        Some(End::Terminated) => "Script terminated".into(),
        Some(End::Failed(error)) => {
            parts.push(ContentItem::text(format!("Script error:\n{}", cut_middle(error, MAX_ERROR))));
            "Script failed".into()
        }
    };
    let header = format!("{status}\nWall time {:.1} seconds\nOutput:\n", elapsed.as_secs_f64());
    let output = if header.len() + text_bytes(&parts) > call.output_limit().max_bytes() {
        // No cut may take the status or the cell's id.
        ToolOutput::content(parts).with_header(header)
    } else {
        parts.insert(0, ContentItem::text(header));
        ToolOutput::content(parts)
    };
    if matches!(end, Some(End::Failed(_))) { output.unsuccessful() } else { output }
}

fn join_adjacent_texts(parts: &mut Vec<ContentItem>) {
    parts.dedup_by(|next, kept| match (kept, next) {
        (ContentItem::InputText(kept), ContentItem::InputText(next)) => {
            kept.text.extend(["\n", &next.text]);
            true
        }
        _ => false,
    });
}

fn text_bytes(parts: &[ContentItem]) -> usize {
    parts.iter().filter_map(ContentItem::as_text).map(str::len).sum()
}
