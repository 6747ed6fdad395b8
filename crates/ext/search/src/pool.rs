//! Gives equal values one allocation, for as long as someone holds it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

pub(crate) struct Pool<T> {
    by_hash: HashMap<u64, Vec<Weak<T>>>,
    /// How many more values are added before the dead ones are swept out.
    until_sweep: usize,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { by_hash: HashMap::new(), until_sweep: 0 }
    }
}

impl<T> Pool<T> {
    pub(crate) fn get_or_add(
        &mut self,
        hash: u64,
        is_equal: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Arc<T>,
    ) -> Arc<T> {
        let mut alive = self.by_hash.get(&hash).into_iter().flatten().filter_map(Weak::upgrade);
        if let Some(value) = alive.find(|value| is_equal(value)) {
            return value;
        }
        self.until_sweep = self.until_sweep.checked_sub(1).unwrap_or_else(|| self.sweep());
        let value = make();
        self.by_hash.entry(hash).or_default().push(Arc::downgrade(&value));
        value
    }

    /// Gives the number of hashes that are left.
    fn sweep(&mut self) -> usize {
        self.by_hash.retain(|_, values| {
            values.retain(|value| value.strong_count() > 0);
            !values.is_empty()
        });
        self.by_hash.len()
    }
}
