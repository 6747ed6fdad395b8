//! The claim table on its own. `benches/claims.rs` judges its speed.

use fastrand::Rng;
use toolyard_protocol::Claims;
use toolyard_thread::Admission::{Fail, Go};
use toolyard_thread::{Admission, ClaimTable, Place};

fn writes(key: &str) -> Option<Claims> {
    Some(Claims::nothing().writes(key))
}

fn decisions(table: &mut ClaimTable) -> Vec<Admission> {
    std::iter::from_fn(|| table.poll()).collect()
}

/// Joins a call that can run at once.
fn running(table: &mut ClaimTable, caller: Option<&Place>, claims: Option<Claims>) -> Place {
    let place = table.join(caller, claims);
    assert_eq!(decisions(table), [Go(place.clone())]);
    place
}

/// Joins a call that has to wait.
fn queued(table: &mut ClaimTable, caller: Option<&Place>, claims: Option<Claims>) -> Place {
    let place = table.join(caller, claims);
    assert_eq!(decisions(table), []);
    place
}

fn after_leaving(table: &mut ClaimTable, place: &Place) -> Vec<Admission> {
    table.leave(place);
    decisions(table)
}

#[test]
fn calls_on_different_keys_overlap_and_those_on_one_key_keep_their_order() {
    let table = &mut ClaimTable::new(8);
    let first = running(table, None, writes("order:1"));
    let (second, third) = (queued(table, None, writes("order:1")), queued(table, None, writes("order:1")));
    running(table, None, writes("order:2"));
    assert_eq!(after_leaving(table, &first), [Go(second.clone())]);
    assert_eq!(after_leaving(table, &second), [Go(third)]);
}

#[test]
fn a_reader_does_not_overtake_a_writer_unless_that_gives_up() {
    let table = &mut ClaimTable::new(8);
    running(table, None, Some(Claims::reads_everything()));
    let writer = queued(table, None, writes("a"));
    let reader = queued(table, None, Some(Claims::nothing().reads("a")));
    assert_eq!(after_leaving(table, &writer), [Go(reader)]);
}

#[test]
fn a_call_that_follows_writes_holds_up_nothing() {
    let table = &mut ClaimTable::new(8);
    let writer = running(table, None, writes("a"));
    let follower = queued(table, None, Some(Claims::after_writes()));
    running(table, None, writes("b"));
    assert_eq!(after_leaving(table, &writer), [Go(follower)]);
}

#[test]
fn nothing_overtakes_a_call_whose_claims_are_open() {
    let table = &mut ClaimTable::new(8);
    let open = running(table, None, None);
    let (same, other) = (queued(table, None, writes("a")), queued(table, None, writes("b")));
    table.settle(&open, Claims::nothing().writes("a"));
    assert_eq!(decisions(table), [Go(open.clone()), Go(other)]);
    assert_eq!(after_leaving(table, &open), [Go(same)]);
}

#[test]
fn a_nested_call_waits_neither_for_its_ancestors_nor_for_their_place_under_the_cap() {
    let table = &mut ClaimTable::new(1);
    let caller = running(table, None, Some(Claims::writes_everything()));
    queued(table, None, writes("a"));
    let nested = running(table, Some(&caller), writes("a"));
    assert_eq!(running(table, Some(&nested), writes("a")).depth(), 2);
}

#[test]
fn a_nested_call_waits_for_a_later_call_that_runs_and_goes_before_one_that_does_not() {
    let table = &mut ClaimTable::new(8);
    let script = running(table, None, Some(Claims::nothing()));
    let later = running(table, None, writes("a"));
    let last = queued(table, None, writes("a"));
    let nested = queued(table, Some(&script), writes("a"));
    assert_eq!(after_leaving(table, &later), [Go(nested.clone())]);
    assert_eq!(after_leaving(table, &nested), [Go(last)]);
}

#[test]
fn a_call_that_stands_back_lets_only_earlier_calls_pass_and_then_waits_for_them() {
    let table = &mut ClaimTable::new(8);
    let script = running(table, None, Some(Claims::nothing()));
    let asking = running(table, None, writes("a"));
    queued(table, None, writes("a"));
    let nested = queued(table, Some(&script), writes("a"));
    table.stand_back(&asking);
    assert_eq!(decisions(table), [Go(nested.clone())]);
    table.step_up(&asking);
    assert_eq!((decisions(table), after_leaving(table, &nested)), (vec![], vec![Go(asking)]));
}

#[test]
fn a_cycle_of_any_length_fails_one_call_and_the_others_run() {
    for length in 2..8 {
        let table = &mut ClaimTable::new(8);
        let key = |n: usize| writes(&(n % length).to_string());
        let callers: Vec<_> = (0..length).map(|n| running(table, None, key(n))).collect();
        let mut nested: Vec<_> = (1..length).map(|n| queued(table, Some(&callers[n - 1]), key(n))).collect();
        let closing = table.join(callers.last(), key(0));
        assert_eq!(decisions(table), [Fail(closing)]);
        for caller in callers[1..].iter().rev() {
            let next = nested.pop().unwrap();
            assert_eq!(after_leaving(table, caller), [Go(next.clone())]);
            table.leave(&next);
        }
    }
}

#[test]
fn a_cycle_does_not_fail_a_call_that_only_stands_behind_it() {
    let table = &mut ClaimTable::new(8);
    let (a, b) = (running(table, None, writes("a")), running(table, None, writes("b")));
    let script = running(table, None, Some(Claims::nothing()));
    queued(table, Some(&script), writes("a"));
    queued(table, Some(&a), writes("b"));
    let closing = table.join(Some(&b), writes("a"));
    assert_eq!(decisions(table), [Fail(closing)]);
}

#[test]
fn a_nested_call_behind_a_question_fails_and_a_direct_one_waits() {
    let table = &mut ClaimTable::new(8);
    let asking = running(table, None, writes("a"));
    let script = running(table, None, Some(Claims::nothing()));
    let (direct, nested) = (queued(table, None, writes("a")), queued(table, Some(&script), writes("a")));
    table.set_resting(&asking, true);
    assert_eq!(decisions(table), [Fail(nested)]);
    assert_eq!(
        (table.is_at_rest(), after_leaving(table, &script), table.is_at_rest()),
        (false, vec![], true)
    );
    assert_eq!(after_leaving(table, &asking), [Go(direct)]);
}

/// Denser than a thread's calls: deep nesting, several keys, and callers that end before their calls.
#[test]
fn no_tangle_of_calls_hangs_or_lets_conflicting_ones_overlap() {
    struct Call {
        place: Place,
        callers: Vec<Place>,
        claims: Claims,
        runs: bool,
    }
    let mut failures = 0;
    for seed in 0..200 {
        let (mut rng, mut calls) = (Rng::with_seed(seed), Vec::<Call>::new());
        let (mut table, mut to_make) = (ClaimTable::new(rng.usize(1..6)), 30);
        while to_make > 0 || !calls.is_empty() {
            let waits = |call: &Call| calls.iter().any(|other| other.callers.contains(&call.place));
            let running = || calls.iter().filter(|call| call.runs);
            if to_make > 0 && (calls.is_empty() || rng.u8(..3) > 0) {
                let caller = rng.choice(running().collect::<Vec<_>>()).filter(|_| rng.bool());
                let claims =
                    (0..rng.u8(..3)).fold(Claims::nothing(), |claims, _| match rng.char('a'..='d') {
                        key if rng.bool() => claims.writes(key),
                        key => claims.reads(key),
                    });
                let place = table.join(caller.map(|caller| &caller.place), Some(claims.clone()));
                let callers =
                    caller.iter().flat_map(|up| up.callers.iter().chain([&up.place])).cloned().collect();
                calls.push(Call { place, callers, claims, runs: false });
                to_make -= 1;
            } else {
                let impatient = rng.choice(running().collect::<Vec<_>>()).filter(|_| rng.u8(..10) == 0);
                let done =
                    impatient.or(rng.choice(running().filter(|call| !waits(call)).collect::<Vec<_>>()));
                let place = done.unwrap_or_else(|| panic!("seed {seed} hangs: {table:?}")).place.clone();
                table.leave(&place);
                calls.retain(|call| call.place != place);
            }
            for decision in decisions(&mut table) {
                let (Go(place) | Fail(place)) = &decision;
                let mut call = calls.remove(calls.iter().position(|call| call.place == *place).unwrap());
                if matches!(decision, Fail(_)) {
                    assert!(place.depth() > 0 && !call.runs, "seed {seed}: {place:?} failed");
                    failures += 1;
                    continue;
                }
                let mut others =
                    calls.iter().filter(|other| other.runs && !call.callers.contains(&other.place));
                assert!(
                    !others.any(|other| other.claims.conflicts_with(&call.claims)),
                    "seed {seed}: {table:?}"
                );
                call.runs = true;
                calls.push(call);
            }
        }
    }
    assert!(failures > 0, "no seed has a cycle");
}
