//! A list that shares its unchanged stretches with the lists of other plans.

use std::fmt;
use std::sync::Arc;

pub(super) struct Runs<T>(Vec<Arc<[T]>>);

impl<T: Clone + PartialEq> Runs<T> {
    /// Copies only those `runs` that none of the `known` lists has.
    pub(super) fn new<'a>(
        runs: impl Iterator<Item = &'a [T]>,
        known: impl Iterator<Item = &'a Self> + Clone,
    ) -> Self
    where
        T: 'a,
    {
        let equal =
            |run: &[T]| known.clone().flat_map(|list| &list.0).find(|known| ***known == *run).cloned();
        Self(runs.map(|run| equal(run).unwrap_or_else(|| run.into())).collect())
    }
}

impl<T> Runs<T> {
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flat_map(|run| run.iter())
    }
}

impl<T: fmt::Debug> fmt::Debug for Runs<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
