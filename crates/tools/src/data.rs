use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use toolyard_base::lock;

type Slot = Arc<dyn Any + Send + Sync>;

/// State that extensions keep by type, for a session, a thread or a turn. Clones share it.
///
/// Use a type of your own as the key, and nobody else can reach your entry.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering};
///
/// #[derive(Default)]
/// struct Visits(AtomicU32);
///
/// let data = toolyard_tools::ExtensionData::default();
/// data.get_or_default::<Visits>().0.fetch_add(1, Ordering::Relaxed);
/// assert_eq!(data.get_or_default::<Visits>().0.load(Ordering::Relaxed), 1);
/// ```
#[derive(Clone, Default)]
pub struct ExtensionData(Arc<Mutex<HashMap<TypeId, Slot>>>);

impl ExtensionData {
    /// The value of this type, if there is one.
    pub fn get<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        Arc::clone(self.slots().get(&TypeId::of::<T>())?).downcast().ok()
    }

    /// Stores a value, and gives back the one that it replaces.
    pub fn insert<T: Send + Sync + 'static>(&self, value: T) -> Option<Arc<T>> {
        self.slots().insert(TypeId::of::<T>(), Arc::new(value))?.downcast().ok()
    }

    /// Takes the value of this type out.
    pub fn remove<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.slots().remove(&TypeId::of::<T>())?.downcast().ok()
    }

    /// The value of this type, made by `init` if there is none. If two callers race, both get the first one stored.
    pub fn get_or_init<T: Send + Sync + 'static>(&self, init: impl FnOnce() -> T) -> Arc<T> {
        if let Some(value) = self.get() {
            return value;
        }
        // Unlocked, so that `init` may use this store.
        let fresh = Arc::new(init());
        let stored = Arc::clone(self.slots().entry(TypeId::of::<T>()).or_insert_with(|| fresh.clone()));
        stored.downcast().unwrap_or(fresh)
    }

    /// The value of this type, or a new default one.
    pub fn get_or_default<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        self.get_or_init(T::default)
    }

    /// Reads or changes the `Mutex<T>` in this store, which starts from `T`'s default.
    ///
    /// The lock is held only while `change` runs, so never across an `await`. `change` must not update the same `T`.
    ///
    /// ```
    /// #[derive(Default)]
    /// struct Notes(Vec<&'static str>);
    ///
    /// let data = toolyard_tools::ExtensionData::default();
    /// data.update(|notes: &mut Notes| notes.0.push("milk"));
    /// assert_eq!(data.update(|notes: &mut Notes| notes.0.clone()), ["milk"]);
    /// ```
    pub fn update<T: Default + Send + 'static, R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let state = self.get_or_default::<Mutex<T>>();
        // One call's panic must not fail every later call.
        change(&mut lock(&state))
    }

    /// Another store that starts with the same values.
    pub(crate) fn fork(&self) -> Self {
        Self(Arc::new(Mutex::new(self.slots().clone())))
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<TypeId, Slot>> {
        lock(&self.0)
    }
}

impl fmt::Debug for ExtensionData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtensionData").finish_non_exhaustive()
    }
}

/// A type under which a service is lent, usually a trait object.
///
/// Only such a type can be lent or asked for, so that a service cannot be missed for being filed under another.
///
/// ```
/// trait Orders: Send + Sync {}
///
/// impl toolyard_tools::Capability for dyn Orders {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a capability",
    note = "name the trait that tools ask for, as in `.capability::<dyn Clock>(…)`",
    note = "to declare one of your own, write `impl Capability for dyn MyTrait {{}}`"
)]
pub trait Capability: Send + Sync + 'static {}

/// Services that the host and extensions lend to tools, each under a type such as `dyn Clock`.
#[derive(Clone, Default)]
pub struct Capabilities(Arc<BTreeMap<TypeId, Slot>>);

impl Capabilities {
    /// Lends a service, in place of any earlier one of this type.
    pub fn insert<T: Capability + ?Sized>(&mut self, capability: Arc<T>) {
        Arc::make_mut(&mut self.0).insert(TypeId::of::<T>(), Arc::new(capability));
    }

    /// The service of this type.
    pub fn get<T: Capability + ?Sized>(&self) -> Option<Arc<T>> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref().cloned()
    }

    /// The types that are present, in a fixed order.
    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        self.0.keys().copied()
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capabilities").finish_non_exhaustive()
    }
}
