use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use toolyard_base::lock;

type Slots = VecDeque<Box<dyn Any + Send + Sync>>;

/// Values that were computed from something that never changes, each under a key: the newest `KEPT` of each type.
#[derive(Default)]
pub(crate) struct Derived<const KEPT: usize>(Mutex<Slots>);

impl<const KEPT: usize> Derived<KEPT> {
    pub(crate) fn get<K, T>(&self, key: &K, derive: impl FnOnce() -> T) -> Arc<T>
    where
        K: Clone + PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        let slots = || lock(&self.0);
        let find = |slots: &Slots| {
            let mut typed = slots.iter().filter_map(|slot| slot.downcast_ref::<(K, Arc<T>)>());
            typed.find(|(known, _)| known == key).map(|(_, value)| Arc::clone(value))
        };
        if let Some(value) = find(&slots()) {
            return value;
        }
        // Unlocked, so that `derive` may use other derived values.
        let value = Arc::new(derive());
        let mut slots = slots();
        find(&slots).unwrap_or_else(|| {
            slots.push_front(Box::new((key.clone(), Arc::clone(&value))));
            let mut places = 0..;
            slots.retain(|slot| !slot.is::<(K, Arc<T>)>() || places.next() < Some(KEPT));
            value
        })
    }
}
