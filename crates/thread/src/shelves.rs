//! Calls filed by what they claim, so that one finds those that it may have to wait for without passing the others.

use std::collections::{BTreeMap, BTreeSet};

use toolyard_protocol::Claims;

#[derive(Debug)]
pub(crate) struct Shelves<Call>(BTreeMap<Shelf, BTreeSet<Call>>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Shelf {
    Unsettled,
    Anything { writes: bool },
    Everything { writes: bool },
    Key { key: String, writes: bool },
}

impl<Call: Clone + Ord> Shelves<Call> {
    pub(crate) fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub(crate) fn insert(&mut self, call: &Call, claims: Option<&Claims>) {
        Shelf::all_of(claims).for_each(|shelf| _ = self.0.entry(shelf).or_default().insert(call.clone()));
    }

    pub(crate) fn remove(&mut self, call: &Call, claims: Option<&Claims>) {
        for shelf in Shelf::all_of(claims) {
            if self.0.get_mut(&shelf).is_some_and(|calls| calls.remove(call) && calls.is_empty()) {
                self.0.remove(&shelf);
            }
        }
    }

    /// Sets that hold every call which `claims` may have to follow.
    pub(crate) fn rivals(&self, claims: &Claims) -> impl Iterator<Item = &BTreeSet<Call>> {
        let mut shelves = vec![Shelf::Unsettled];
        if claims.follows(&Claims::nothing().writes("")) {
            shelves.push(Shelf::Anything { writes: true });
        }
        for (key, we_write) in claims.uses() {
            for writes in [true, false].into_iter().filter(|they_write| we_write || *they_write) {
                match key {
                    Some(key) => {
                        shelves.extend([Shelf::Everything { writes }, Shelf::Key { key: key.into(), writes }])
                    }
                    None => shelves.push(Shelf::Anything { writes }),
                }
            }
        }
        shelves.into_iter().filter_map(|shelf| self.0.get(&shelf))
    }
}

impl Shelf {
    fn all_of(claims: Option<&Claims>) -> impl Iterator<Item = Self> {
        let settled = claims.into_iter().flat_map(Claims::uses).flat_map(|(key, writes)| {
            let own = key.map_or(Self::Everything { writes }, |key| Self::Key { key: key.into(), writes });
            [own, Self::Anything { writes }]
        });
        settled.chain(claims.is_none().then_some(Self::Unsettled))
    }
}
