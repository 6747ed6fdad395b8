//! What holds for any sequence of inputs, responses, answers, cancels and crashes.
//!
//! `TOOLYARD_SEEDS=100000` runs more of them. `cargo xtask mutate` shows that each property can fail.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use fastrand::Rng;
use toolyard_protocol::{Asks, Decision, History, MessageRole, Resolution, ResponseItem};
use toolyard_thread::{CHECKPOINT_MARK, replay};

use crate::sim::{Event, Journal, Trace, load, simulate};

const SEEDS: u64 = 250;
static USUAL: LazyLock<Vec<Trace>> = LazyLock::new(|| (0..SEEDS).map(simulate).collect());

/// The usual runs are shared. Further ones are not kept, since each holds every state that it has had.
fn for_each_run(check: impl Fn(&Trace)) {
    USUAL.iter().for_each(&check);
    let seeds = std::env::var("TOOLYARD_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    (SEEDS..seeds).for_each(|seed| check(&simulate(seed)));
}

#[test]
fn p1_any_prefix_of_the_log_replays_to_the_live_state() {
    for_each_run(|Trace { seed, events, logs, .. }| {
        for event in events {
            if let Event::Recovered(states) = event {
                assert_eq!(states.1.as_ref(), Ok(&states.0), "seed {seed}, after a crash");
            }
        }
        let (log, mut rng) = (logs.last().unwrap(), Rng::with_seed(*seed));
        if *seed == 0 {
            let line_ends = (0..log.bytes.len()).filter(|at| log.bytes[*at] == b'\n');
            line_ends.for_each(|at| assert_replays(*seed, log, at + rng.usize(..2)));
        } else if seed.is_multiple_of(4) {
            logs.iter().for_each(|log| assert_replays(*seed, log, rng.usize(..=log.bytes.len())));
        }
    });
}

fn assert_replays(seed: u64, log: &Journal, len: usize) {
    let prefix = &log.bytes[..len];
    let lines = prefix.split_inclusive(|byte| *byte == b'\n');
    let records: Vec<_> = lines.filter(|line| !line.starts_with(CHECKPOINT_MARK.as_bytes())).collect();
    for (how, replayed) in [
        ("from the start", replay(prefix)),
        ("from the last checkpoint", load(prefix)),
        ("without checkpoints", replay(&records.concat())),
    ] {
        let state = replayed.map(|replayed| replayed.state);
        assert_eq!(state.as_ref(), Ok(log.live_at(len)), "seed {seed}, {len} bytes, {how}");
    }
}

#[test]
fn p2_every_request_has_one_output_for_each_call_in_call_order() {
    for_each_run(|Trace { seed, events, calls, .. }| {
        let mut outputs = BTreeMap::new();
        for event in events {
            match event {
                Event::Output(call, text) => _ = outputs.entry(&calls[*call].id).or_insert(text),
                // A copy may use again the ids of the turns that it left out.
                Event::Forked => outputs.clear(),
                Event::Read(history) => {
                    for (id, text) in pairs(*seed, history) {
                        let given = outputs.get(&id).map_or("", |text| text);
                        assert!(text.starts_with(given), "seed {seed}: `{id}` gave {given:?}, not {text:?}");
                    }
                }
                _ => {}
            }
        }
    });
}

/// Each call's id with its output's text.
fn pairs(seed: u64, history: &History) -> Vec<(String, String)> {
    let (mut open, mut used, mut pairs) = (VecDeque::new(), BTreeSet::new(), Vec::new());
    for entry in history.iter() {
        let id = entry.item.call_id().unwrap_or_default();
        if entry.item.call_kind().is_some() {
            assert!(!id.is_empty() && used.insert(id), "seed {seed}: the id `{id}` is empty or taken");
            open.push_back(id);
        } else if entry.item.output_kind().is_some() {
            assert_eq!(Some(id), open.pop_front(), "seed {seed}: an output is out of place");
            pairs.push((id.to_owned(), entry.output_text()));
        } else if matches!(&entry.item, ResponseItem::Message(said) if said.role != MessageRole::Assistant) {
            assert!(open.is_empty(), "seed {seed}: a message parts {open:?} from their outputs");
        }
    }
    assert!(open.is_empty(), "seed {seed}: {open:?} have no outputs");
    pairs
}

/// What a call has been through, by the host's own account.
#[derive(Debug, Default)]
struct Past<'a> {
    open: Option<&'a Asks>,
    shown: Option<&'a String>,
    consents: usize,
    is_refused: bool,
    has_run: bool,
}

#[test]
fn p3_no_call_starts_twice_unless_safe_nor_before_its_approval_nor_after_a_denial() {
    for_each_run(|Trace { seed, events, calls, .. }| {
        let mut pasts: Vec<_> = calls.iter().map(|_| Past::default()).collect();
        let mut made = 0;
        for event in events {
            match event {
                Event::Queued(call) => made = made.max(call + 1),
                Event::Forked => pasts[..made].iter_mut().for_each(|past| past.is_refused = true),
                Event::Refused(call) | Event::Output(call, _) => pasts[*call].is_refused = true,
                Event::Asked { call, asks, input } => {
                    (pasts[*call].open, pasts[*call].shown) = (Some(asks), Some(input));
                }
                Event::Answered(call, resolution) => {
                    let past = &mut pasts[*call];
                    match (past.open, resolution) {
                        (Some(_), Resolution::Decision(Decision::Deny(_))) => past.is_refused = true,
                        (Some(Asks::Approval { .. }), Resolution::Decision(_))
                        | (Some(Asks::Result), Resolution::Result(_)) => {
                            (past.open, past.consents) = (None, past.consents + 1);
                        }
                        _ => {}
                    }
                }
                Event::Ran { call, input } => {
                    let (past, plan) = (&mut pasts[*call], &calls[*call]);
                    let about = || format!("seed {seed}, `{}`, {past:?}", plan.id);
                    assert!(!past.has_run || plan.is_safe_to_repeat, "it ran twice: {}", about());
                    assert!(!past.is_refused, "it ran after a denial or its end: {}", about());
                    assert_eq!(past.consents, plan.asks.len(), "it ran without its answers: {}", about());
                    assert!(past.shown.is_none_or(|shown| shown == input), "it ran as {input}: {}", about());
                    past.has_run = true;
                }
                _ => {}
            }
        }
    });
}

#[test]
fn p4_conflicting_calls_never_overlap_and_direct_ones_start_in_call_order() {
    for_each_run(|Trace { seed, events, calls, .. }| {
        let (mut present, mut running) = (BTreeSet::new(), BTreeSet::<usize>::new());
        for event in events {
            match event {
                Event::Queued(call) => _ = present.insert(*call),
                Event::Left(call) => _ = (present.remove(call), running.remove(call)),
                Event::Ran { call, .. } => {
                    let ours = &calls[*call];
                    let callers: Vec<_> =
                        std::iter::successors(ours.caller, |up| calls[*up].caller).collect();
                    for other in running.iter().filter(|other| !callers.contains(other)) {
                        let theirs = &calls[*other];
                        assert!(
                            !ours.claims.conflicts_with(&theirs.claims),
                            "seed {seed}: {ours:?} overlaps {theirs:?}"
                        );
                    }
                    for earlier in present.range(..call).map(|earlier| &calls[*earlier]) {
                        let are_direct = ours.caller.is_none() && earlier.caller.is_none();
                        let overtakes = are_direct && ours.claims.follows(&earlier.claims);
                        assert!(!overtakes, "seed {seed}: {ours:?} overtakes {earlier:?}");
                    }
                    running.insert(*call);
                }
                _ => {}
            }
        }
    });
}

#[test]
fn p5_accepted_input_is_never_lost_and_next_never_stalls() {
    for_each_run(|Trace { seed, events, .. }| {
        let (mut unread, mut repeats) = (BTreeSet::new(), BTreeSet::new());
        for event in events {
            match event {
                Event::Stalled(why) => panic!("seed {seed}: {why}"),
                Event::Accepted { text, .. } => _ = unread.insert(text),
                Event::Repeated(text) => _ = repeats.insert(text),
                // What waited stays with the original.
                Event::Forked => unread.clear(),
                Event::Read(history) => {
                    let mut seen = BTreeSet::new();
                    for text in inputs(history) {
                        unread.remove(&text);
                        assert!(!repeats.contains(&text), "seed {seed}: the repeat `{text}` was taken");
                        assert!(seen.insert(text), "seed {seed}: an input was taken twice: {seen:?}");
                    }
                }
                _ => {}
            }
        }
        assert!(unread.is_empty(), "seed {seed}: the model never read {unread:?}");
    });
}

fn inputs(history: &History) -> impl Iterator<Item = String> {
    history.items().filter_map(|item| match item {
        ResponseItem::Message(message) => Some(message.text()).filter(|text| text.starts_with("input ")),
        _ => None,
    })
}

/// A property says nothing of what the runs never meet.
#[test]
fn the_runs_meet_every_hard_case_often() {
    let mut counts = BTreeMap::<_, u32>::new();
    for Trace { events, calls, .. } in &*USUAL {
        let (mut ran, mut asked, mut waited) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::<&usize>::new());
        for event in events {
            let case = match event {
                Event::Ran { call, .. } if !ran.insert(call) => "a call runs again",
                Event::Ran { call, .. } if waited.contains(call) => {
                    "a call runs after its question met a crash"
                }
                Event::Ran { call, .. } if calls[*call].caller.is_some() => "a nested call runs",
                Event::Ran { call, .. } if calls[*call].settles_late => "a call runs on late claims",
                Event::Asked { call, .. } if !asked.insert(call) => "a call asks a second question",
                Event::Recovered(_) => {
                    waited.extend(&asked);
                    "a crash"
                }
                Event::Repeated(_) => "an input is repeated",
                Event::Forked => "a fork",
                _ => continue,
            };
            *counts.entry(case).or_default() += 1;
        }
    }
    assert!(counts.len() == 8 && counts.values().all(|count| *count >= 10), "{counts:#?}");
}
