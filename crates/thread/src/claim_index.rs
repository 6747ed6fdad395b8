//! Calls filed by what they claim, so that one finds those that it may have to wait for without passing the others.

use std::collections::{BTreeMap, BTreeSet};

use toolyard_protocol::Claims;

#[derive(Debug)]
pub(crate) struct ClaimIndex<Call>(BTreeMap<Bucket, BTreeSet<Call>>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Bucket {
    Unsettled,
    Anything { writes: bool },
    Everything { writes: bool },
    Key { key: String, writes: bool },
}

impl<Call: Clone + Ord> ClaimIndex<Call> {
    pub(crate) fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub(crate) fn insert(&mut self, call: &Call, claims: Option<&Claims>) {
        Bucket::all_of(claims).for_each(|bucket| _ = self.0.entry(bucket).or_default().insert(call.clone()));
    }

    pub(crate) fn remove(&mut self, call: &Call, claims: Option<&Claims>) {
        for bucket in Bucket::all_of(claims) {
            if self.0.get_mut(&bucket).is_some_and(|calls| calls.remove(call) && calls.is_empty()) {
                self.0.remove(&bucket);
            }
        }
    }

    /// Sets that hold every call which `claims` may have to follow.
    pub(crate) fn rivals(&self, claims: &Claims) -> impl Iterator<Item = &BTreeSet<Call>> {
        let mut claim_index = vec![Bucket::Unsettled];
        if claims.follows(&Claims::nothing().writes("")) {
            claim_index.push(Bucket::Anything { writes: true });
        }
        for (key, we_write) in claims.uses() {
            for writes in [true, false].into_iter().filter(|they_write| we_write || *they_write) {
                match key {
                    Some(key) => claim_index
                        .extend([Bucket::Everything { writes }, Bucket::Key { key: key.into(), writes }]),
                    None => claim_index.push(Bucket::Anything { writes }),
                }
            }
        }
        claim_index.into_iter().filter_map(|bucket| self.0.get(&bucket))
    }
}

impl Bucket {
    fn all_of(claims: Option<&Claims>) -> impl Iterator<Item = Self> {
        let settled = claims.into_iter().flat_map(Claims::uses).flat_map(|(key, writes)| {
            let own = key.map_or(Self::Everything { writes }, |key| Self::Key { key: key.into(), writes });
            [own, Self::Anything { writes }]
        });
        settled.chain(claims.is_none().then_some(Self::Unsettled))
    }
}
