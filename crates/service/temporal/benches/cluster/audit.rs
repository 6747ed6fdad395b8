//! Holds what the model was told against the ledger, which no worker reads.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use crate::shop::{DONE, Effect, Kind};

const CUT_SHORT: &str = "happened, and told as unknown";
const LOST: &str = "did not happen, and told as unknown";

/// What became of one call, as the client and the model know it.
#[derive(Clone)]
pub(crate) struct Told {
    pub(crate) effect: Effect,
    /// The answer to its question, if it had one.
    pub(crate) allowed: Option<bool>,
    pub(crate) output: String,
}

/// `losses` is how often a worker was killed or frozen.
pub(crate) fn audit(told: &[Told], ledger: &str, losses: usize) -> Result<()> {
    let mut entries = BTreeMap::<_, Vec<_>>::new();
    for (key, idempotency_key) in ledger.lines().filter_map(|line| line.split_once(' ')) {
        entries.entry(key).or_default().push(idempotency_key);
    }
    let (mut tally, mut faults) = (BTreeMap::<_, usize>::new(), Vec::new());
    for Told { effect, allowed, output } in told {
        let entries = entries.get(&*effect.key).map_or(&[][..], Vec::as_slice);
        let times =
            if effect.kind == Kind::Transfer { BTreeSet::from_iter(entries).len() } else { entries.len() };
        let is_unknown = output.contains("may or may not") && effect.kind != Kind::Transfer;
        let verdict = match (allowed, times) {
            (_, 2..) => Err("happened twice"),
            (None, _) if effect.kind != Kind::Pay => Err("was never asked for"),
            (Some(false), 0) if output != DONE => Ok("denied"),
            (Some(false), _) => Err("was denied, and happened"),
            (_, 1) if output == DONE && entries.len() > 1 => Ok("repeated under one idempotency key"),
            (Some(true), 1) if output == DONE => Ok("approved and done"),
            (None, 1) if output == DONE => Ok("done"),
            (_, 1) if is_unknown => Ok(CUT_SHORT),
            (_, _) if is_unknown => Ok(LOST),
            (_, _) => Err("was lost, or told wrongly"),
        };
        match verdict {
            Ok(case) => *tally.entry(case).or_default() += 1,
            Err(fault) => faults.push(format!("{} {fault}: {output}", effect.key)),
        }
    }
    println!("{} calls: {tally:?}", told.len());
    ensure!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults[..faults.len().min(10)].join("\n"));
    // Only a worker that is lost between a call's start and its effect, which is a moment, can lose the effect.
    let (lost, cut_short) = (tally.get(LOST).unwrap_or(&0), tally.get(CUT_SHORT).unwrap_or(&0));
    ensure!(*lost <= losses, "{lost} calls were on record and never ran, with only {losses} workers lost");
    ensure!(*cut_short > 0, "no fault came in the middle of a call; run more turns");
    Ok(())
}
