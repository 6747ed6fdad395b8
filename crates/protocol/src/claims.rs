use std::collections::BTreeMap;

/// What a call needs to itself, or shares with other readers. It waits for earlier calls whose claims conflict.
///
/// Claims only order the calls of one thread: they permit nothing. A key is any text that tools agree on.
///
/// ```
/// use toolyard_protocol::Claims;
///
/// let refund = |order: u32| Claims::nothing().writes(format!("order:{order}")).reads("prices");
/// assert!(refund(42).conflicts_with(&refund(42)));
/// assert!(!refund(42).conflicts_with(&refund(43)));
/// assert!(refund(42).conflicts_with(&Claims::reads_everything()));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Claims {
    everything: Option<Use>,
    keys: BTreeMap<String, Use>,
    follows_writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Read,
    Write,
}

impl Claims {
    /// Conflicts with no call. For a tool that only waits for other calls, or to add keys to.
    pub fn nothing() -> Self {
        Self::default()
    }

    /// Holds up no call, but starts only after the earlier ones that write. For a tool that waits for what they start.
    pub fn after_writes() -> Self {
        Self { follows_writes: true, ..Self::default() }
    }

    /// Conflicts with every call that writes. A parallel tool claims this.
    pub fn reads_everything() -> Self {
        Self { everything: Some(Use::Read), ..Self::default() }
    }

    /// Conflicts with every call that claims anything. A serial tool claims this.
    pub fn writes_everything() -> Self {
        Self { everything: Some(Use::Write), ..Self::default() }
    }

    /// Adds a key that it shares with other readers.
    pub fn reads(mut self, key: impl Into<String>) -> Self {
        self.keys.entry(key.into()).or_insert(Use::Read);
        self
    }

    /// Adds a key that it needs to itself.
    pub fn writes(mut self, key: impl Into<String>) -> Self {
        self.keys.insert(key.into(), Use::Write);
        self
    }

    /// Whether the two calls must not overlap.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let clash = |ours: Option<Use>, theirs: Option<Use>| {
            ours.zip(theirs).is_some_and(|(ours, theirs)| ours.max(theirs) == Use::Write)
        };
        clash(self.everything, other.strongest())
            || clash(self.strongest(), other.everything)
            || self.keys.iter().any(|(key, ours)| clash(Some(*ours), other.keys.get(key).copied()))
    }

    /// Whether its call must let an `earlier` one end first.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.conflicts_with(earlier) || (self.follows_writes && earlier.strongest() == Some(Use::Write))
    }

    /// Whether it can hold up another call.
    pub fn holds_anything(&self) -> bool {
        self.strongest().is_some()
    }

    /// Each key, or `None` for everything, with whether it is written.
    pub fn uses(&self) -> impl Iterator<Item = (Option<&str>, bool)> {
        let keys = self.keys.iter().map(|(key, how)| (Some(&**key), *how));
        self.everything
            .map(|how| (None, how))
            .into_iter()
            .chain(keys)
            .map(|(key, how)| (key, how == Use::Write))
    }

    fn strongest(&self) -> Option<Use> {
        self.keys.values().copied().max().max(self.everything)
    }
}
