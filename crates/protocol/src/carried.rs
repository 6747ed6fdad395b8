use std::any::Any;
use std::sync::{Mutex, MutexGuard};

use toolyard_base::lock;

/// How many keys of one type keep their work. A chain of models may alternate between two.
const KEPT: usize = 2;

/// Work on the start of a history, which a later and longer snapshot [takes up](crate::History::carry).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Carried<T> {
    /// What has been made so far.
    pub value: T,
    /// How many entries it was made from.
    pub entries: usize,
}

/// Values under keys. One that is in use is off the shelf, so no lock is held during the work.
#[derive(Default)]
pub(crate) struct Shelf(Mutex<Vec<Box<dyn Any + Send>>>);

impl Shelf {
    pub(crate) fn take<K: PartialEq + 'static, T: 'static>(&self, key: &K) -> Option<Box<(K, T)>> {
        let mut slots = self.slots();
        let has_key = |slot: &dyn Any| slot.downcast_ref::<(K, T)>().is_some_and(|(known, _)| known == key);
        let place = slots.iter().position(|slot| has_key(&**slot))?;
        slots.remove(place).downcast().ok()
    }

    pub(crate) fn put<K: Send + 'static, T: Send + 'static>(&self, slot: Box<(K, T)>) {
        let (mut slots, mut places) = (self.slots(), 0..);
        slots.insert(0, slot);
        slots.retain(|slot| !slot.is::<(K, T)>() || places.next() < Some(KEPT));
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Box<dyn Any + Send>>> {
        lock(&self.0)
    }
}
