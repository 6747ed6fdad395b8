//! Saved threads, a page at a time.

use toolyard_agent::ThreadSummary;

/// The order of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    /// By when each last changed, and not by when it started.
    pub by_change: bool,
    /// The oldest first, and not the newest.
    pub ascending: bool,
}

/// The cursor is none that [`page`] gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`cursor` must be the `nextCursor` of an earlier page")]
pub struct BadCursor;

/// Up to `limit` threads that follow `cursor`, and the cursor of the next page if there is one.
///
/// A cursor names a place in the order, so threads that come or go between pages shift no other.
pub fn page(
    mut threads: Vec<ThreadSummary>,
    order: Order,
    cursor: Option<&str>,
    limit: usize,
) -> Result<(Vec<ThreadSummary>, Option<String>), BadCursor> {
    let time = |thread: &ThreadSummary| if order.by_change { thread.updated_at } else { thread.created_at };
    let compare = |a: (u64, &str), b: (u64, &str)| if order.ascending { a.cmp(&b) } else { b.cmp(&a) };
    if let Some(cursor) = cursor {
        let (after, id) = cursor.split_once(':').ok_or(BadCursor)?;
        let after = (after.parse().map_err(|_| BadCursor)?, id);
        threads.retain(|thread| compare((time(thread), &thread.id), after).is_gt());
    }
    threads.sort_unstable_by(|a, b| compare((time(a), &a.id), (time(b), &b.id)));
    let has_more = threads.len() > limit.max(1);
    threads.truncate(limit.max(1));
    let next = threads.last().filter(|_| has_more).map(|last| format!("{}:{}", time(last), last.id));
    Ok((threads, next))
}
