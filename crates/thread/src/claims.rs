//! The order of a thread's calls, direct and nested alike.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use toolyard_protocol::Claims;

use crate::claim_index::ClaimIndex;

/// Where a call stands. A nested call stands in its caller's place: after it, and before the calls that follow it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(Arc<[u64]>);

impl Place {
    /// How many calls stand between it and the model.
    pub fn depth(&self) -> usize {
        self.0.len() - 1
    }

    fn is_below(&self, other: &Self) -> bool {
        self.0.len() > other.0.len() && self.0.starts_with(&other.0)
    }

    /// A place after all that are below it.
    fn end(&self) -> Self {
        Self(self.0.iter().copied().chain([u64::MAX]).collect())
    }
}

/// What a [`ClaimTable`] has decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// This call may run.
    Go(Place),
    /// This nested call could only wait for ever, and has left the table.
    Fail(Place),
}

/// Says which calls may run. After each change, [`Self::poll`] it until it has nothing more to say.
///
/// A call waits for earlier calls whose claims conflict with its own, and for conflicting ones that already run. It never
/// waits for its ancestors.
#[derive(Debug)]
pub struct ClaimTable {
    /// For each depth, since a caller must not take the place that its own call needs.
    cap: usize,
    joined: u64,
    entries: BTreeMap<Place, Entry>,
    depths: Vec<Depth>,
    claim_index: ClaimIndex<Place>,
    /// The nested calls that are in a blocker's `blocked`.
    held_up: BTreeSet<Place>,
}

#[derive(Debug, Default)]
struct Depth {
    running: BTreeSet<Place>,
    /// Queued, and not known to be blocked. Any other queued call is in its blocker's `blocked`.
    ready: BTreeSet<Place>,
}

#[derive(Debug)]
struct Entry {
    /// `None` while hooks may still change them. No later call overtakes it meanwhile.
    claims: Option<Claims>,
    is_resting: bool,
    /// It rests before its start, and so lets the nested calls of earlier calls pass.
    stands_back: bool,
    blocked: Vec<Place>,
}

impl ClaimTable {
    /// A table that lets at most `cap` calls of each depth run at once.
    pub fn new(cap: usize) -> Self {
        let (entries, depths, held_up) = Default::default();
        Self { cap: cap.max(1), joined: 0, entries, depths, claim_index: ClaimIndex::new(), held_up }
    }

    /// Queues a call. One with no `claims` yet is admitted to work them out, and must then [`Self::settle`] them.
    pub fn join(&mut self, caller: Option<&Place>, claims: Option<Claims>) -> Place {
        self.joined += 1;
        let place =
            Place(caller.iter().flat_map(|caller| caller.0.iter().copied()).chain([self.joined]).collect());
        self.claim_index.insert(&place, claims.as_ref());
        self.entries.insert(
            place.clone(),
            Entry { claims, is_resting: false, stands_back: false, blocked: Vec::new() },
        );
        self.depth(&place).ready.insert(place.clone());
        place
    }

    /// Gives a call its claims, and queues it again in its old place.
    pub fn settle(&mut self, place: &Place, claims: Claims) {
        let Some(entry) = self.entries.get_mut(place) else { return };
        self.claim_index.remove(place, entry.claims.as_ref());
        self.claim_index.insert(place, Some(entry.claims.insert(claims)));
        let blocked = std::mem::take(&mut entry.blocked);
        self.depth(place).running.remove(place);
        self.wake(blocked.into_iter().chain([place.clone()]));
    }

    /// Takes a call out, whether it ran or not.
    pub fn leave(&mut self, place: &Place) {
        let Some(entry) = self.entries.remove(place) else { return };
        self.claim_index.remove(place, entry.claims.as_ref());
        self.held_up.remove(place);
        let depth = self.depth(place);
        depth.running.remove(place);
        depth.ready.remove(place);
        self.wake(entry.blocked);
    }

    /// Says whether a running call only waits for an answer that may take days.
    pub fn set_resting(&mut self, place: &Place, is_resting: bool) {
        self.entries.get_mut(place).into_iter().for_each(|entry| entry.is_resting = is_resting);
    }

    /// Has an admitted call rest before it starts. It keeps later calls behind it, and lets earlier ones pass.
    pub fn stand_back(&mut self, place: &Place) {
        let Some(entry) = self.entries.get_mut(place) else { return };
        (entry.is_resting, entry.stands_back) = (true, true);
        let blocked = std::mem::take(&mut entry.blocked);
        self.wake(blocked);
    }

    /// Queues a call that stood back again, in its old place.
    pub fn step_up(&mut self, place: &Place) {
        let Some(entry) = self.entries.get_mut(place) else { return };
        (entry.is_resting, entry.stands_back) = (false, false);
        self.depth(place).running.remove(place);
        self.wake([place.clone()]);
    }

    /// Whether nothing can happen without an answer: each running call rests, or waits for calls of its own.
    pub fn is_at_rest(&self) -> bool {
        self.running().all(|place| self.is_resting(place) || self.has_calls(place))
    }

    /// Whether this call has been admitted, and does not rest.
    pub fn is_working(&self, place: &Place) -> bool {
        self.is_running(place) && !self.is_resting(place)
    }

    /// The next decision, if there is one to make.
    pub fn poll(&mut self) -> Option<Admission> {
        for depth in (0..self.depths.len()).rev() {
            while self.depths[depth].running.len() < self.cap
                && let Some(place) = self.depths[depth].ready.pop_first()
            {
                let Some(blocker) = self.blocker(&place).cloned() else {
                    self.depths[depth].running.insert(place.clone());
                    return Some(Admission::Go(place));
                };
                self.held_up.extend((depth > 0).then(|| place.clone()));
                self.entries.entry(blocker).and_modify(|blocker| blocker.blocked.push(place));
            }
        }
        let stuck = self.stuck()?.clone();
        self.leave(&stuck);
        Some(Admission::Fail(stuck))
    }

    /// A call that this one has to wait for. The nearest comes first, so that an end wakes few calls in vain.
    fn blocker(&self, place: &Place) -> Option<&Place> {
        let ours = self.entries.get(place)?.claims.as_ref().filter(|claims| **claims != Claims::nothing())?;
        let claims_of = |place: &Place| self.entries.get(place).and_then(|entry| entry.claims.as_ref());
        let callers: Vec<_> = self.running().filter(|caller| place.is_below(caller)).collect();
        let waits_for_caller = |other: &Place, theirs: &Claims| {
            let mut not_its_own = callers.iter().filter(|caller| !other.is_below(caller));
            not_its_own.any(|caller| claims_of(caller).is_some_and(|held| held.conflicts_with(theirs)))
        };
        let blocks = |other: &&Place| match claims_of(other) {
            _ if place.is_below(other) || other.is_below(place) => false,
            None => *other < place,
            Some(theirs) if *other > place => {
                ours.conflicts_with(theirs) && !self.entries[*other].stands_back
            }
            Some(theirs) if !ours.follows(theirs) => false,
            // One that waits for our own caller cannot go first.
            Some(theirs) => self.is_running(other) || !waits_for_caller(other, theirs),
        };
        let earlier = self.claim_index.rivals(ours).filter_map(|rivals| rivals.range(..place).rfind(blocks));
        earlier.max().or_else(|| self.running().filter(|other| *other > place).find(blocks))
    }

    /// The nested call to give up when nothing can move. One whose caller holds claims frees the most.
    fn stuck(&self) -> Option<&Place> {
        let newest = self.held_up.last().filter(|_| self.is_at_rest())?;
        let holds_claims = |caller: &Place| {
            self.entries
                .get(caller)
                .is_some_and(|entry| entry.claims.as_ref().is_none_or(Claims::holds_anything))
        };
        let holders = self.running().filter(|caller| holds_claims(caller));
        let in_cycles =
            holders.filter_map(|caller| self.held_up.range(caller.clone()..caller.end()).next_back());
        in_cycles.max().or(Some(newest))
    }

    fn wake(&mut self, places: impl IntoIterator<Item = Place>) {
        for place in places {
            if self.entries.contains_key(&place) {
                self.held_up.remove(&place);
                self.depth(&place).ready.insert(place);
            }
        }
    }

    fn depth(&mut self, place: &Place) -> &mut Depth {
        if self.depths.len() <= place.depth() {
            self.depths.resize_with(place.depth() + 1, Depth::default);
        }
        &mut self.depths[place.depth()]
    }

    fn running(&self) -> impl Iterator<Item = &Place> {
        self.depths.iter().flat_map(|depth| &depth.running)
    }

    fn is_running(&self, place: &Place) -> bool {
        self.depths.get(place.depth()).is_some_and(|depth| depth.running.contains(place))
    }

    fn is_resting(&self, place: &Place) -> bool {
        self.entries.get(place).is_some_and(|entry| entry.is_resting)
    }

    fn has_calls(&self, place: &Place) -> bool {
        self.entries.range((Excluded(place), Unbounded)).next().is_some_and(|(next, _)| next.is_below(place))
    }
}
