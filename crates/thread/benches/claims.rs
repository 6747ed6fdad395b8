//! That the claim table's time grows in step with its calls, in each shape of queue.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use toolyard_protocol::Claims;
use toolyard_thread::{Admission, ClaimTable};

const CALLS: usize = 10_000;
/// Ten times the calls take ten times as long if all is well, and a hundred times if the time is quadratic.
const MOST_GROWTH: f64 = 30.0;

/// The claims of call `n` of `all`.
type Shape = fn(usize, usize) -> Claims;

const SHAPES: [(&str, Shape); 8] = [
    ("parallel", |_, _| Claims::reads_everything()),
    ("serial", |_, _| Claims::writes_everything()),
    ("in turns", |n, _| if n % 2 == 0 { Claims::reads_everything() } else { Claims::writes_everything() }),
    ("readers behind a writer", |n, _| {
        if n == 1 { Claims::writes_everything() } else { Claims::reads_everything() }
    }),
    ("a key each", |n, _| writes(n)),
    ("a hundred keys", |n, _| writes(n % 100)),
    ("one key, then a key each", |n, all| writes(if n < all / 2 { 0 } else { n })),
    ("each key twice", |n, all| writes(n % (all / 2))),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Direct,
    Nested,
    SettledLate,
    /// Behind a call that waits for an answer, in a thread that has had nested calls.
    AtRest,
}

fn writes(key: usize) -> Claims {
    Claims::nothing().writes(key.to_string())
}

/// `None` if a call never ran.
fn time(shape: Shape, way: Way, calls: usize) -> Option<Duration> {
    let (started, mut table) = (Instant::now(), ClaimTable::new(64));
    let first_claims = if way == Way::AtRest { Claims::writes_everything() } else { Claims::nothing() };
    let first = table.join(None, Some(first_claims));
    let nested = table.join(Some(&first), Some(Claims::nothing()));
    while table.poll().is_some() {}
    table.leave(&nested);
    table.set_resting(&first, way == Way::AtRest);

    let (mut running, mut places) = (VecDeque::new(), Vec::new());
    let admit = |table: &mut ClaimTable, running: &mut VecDeque<_>| {
        while let Some(Admission::Go(place)) = table.poll() {
            running.push_back(place);
        }
    };
    for n in 0..calls {
        let claims = (way != Way::SettledLate).then(|| shape(n, calls));
        places.push(table.join((way == Way::Nested).then_some(&first), claims));
        admit(&mut table, &mut running);
    }
    table.leave(&first);
    admit(&mut table, &mut running);
    let (mut is_open, mut ended) = (vec![way == Way::SettledLate; calls], 0);
    while let Some(place) = running.pop_front() {
        let n = places.binary_search(&place).ok()?;
        if std::mem::take(&mut is_open[n]) {
            table.settle(&place, shape(n, calls));
        } else {
            table.leave(&place);
            ended += 1;
        }
        admit(&mut table, &mut running);
    }
    (ended == calls).then(|| started.elapsed())
}

fn main() -> Result<(), String> {
    let mut slow = Vec::new();
    for (name, shape) in SHAPES {
        for way in [Way::Direct, Way::Nested, Way::SettledLate, Way::AtRest] {
            let best = |calls| (0..3).map(|_| time(shape, way, calls)).min().flatten();
            let (few, many) = best(CALLS / 10).zip(best(CALLS)).ok_or(format!("{name}: a call never ran"))?;
            let growth = many.div_duration_f64(few);
            println!(
                "{name}, {way:?}: {CALLS} calls take {many:.1?}, {growth:.0} times as long as a tenth of them"
            );
            slow.extend((growth > MOST_GROWTH).then(|| format!("{name}, {way:?}")));
        }
    }
    if slow.is_empty() { Ok(()) } else { Err(format!("the time grows too fast: {}", slow.join("; "))) }
}
