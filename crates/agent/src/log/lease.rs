//! Dropping a thread cannot wait for its last turn to clean up. So whoever opens its log next waits instead.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use toolyard_base::lock;
use toolyard_extension_api::CancellationToken;

/// Longer than a cancelled turn takes under the default limits.
const PATIENCE: Duration = Duration::from_secs(30);

/// The logs that this process owns, by location. It is the process's, since two agents may share a store.
static OWNED: Mutex<BTreeMap<String, Vec<Owner>>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Owner {
    closing: CancellationToken,
    gone: CancellationToken,
}

/// Says that this process owns a log, until it is dropped. Drop it after the log.
pub(super) struct Lease {
    location: String,
    gone: CancellationToken,
}

impl Lease {
    /// `closing` fires once nobody can use the thread any more.
    pub(super) fn new(location: String, closing: CancellationToken) -> Self {
        let gone = CancellationToken::new();
        lock(&OWNED).entry(location.clone()).or_default().push(Owner { closing, gone: gone.clone() });
        Self { location, gone }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.gone.cancel();
        let mut owned = lock(&OWNED);
        let owners = owned.entry(self.location.clone()).or_default();
        owners.retain(|owner| !owner.gone.is_cancelled());
        if owners.is_empty() {
            owned.remove(&self.location);
        }
    }
}

/// Waits for a log that this process is about to let go of.
pub(crate) async fn wait_if_closing(location: &str) {
    let owners = lock(&OWNED).get(location).cloned().unwrap_or_default();
    for owner in owners.iter().filter(|owner| owner.closing.is_cancelled()) {
        _ = tokio::time::timeout(PATIENCE, owner.gone.cancelled()).await;
    }
}
