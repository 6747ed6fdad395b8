use std::collections::BTreeSet;
use std::path::PathBuf;

/// What an environment with allowed domains needs of its namespaces, besides a socket for its proxy.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(crate) struct Outlets {
    /// The folders that downloads go to.
    pub(crate) caches: Vec<PathBuf>,
    /// Those of the machine's loopback that are allowed.
    pub(crate) ports: BTreeSet<u16>,
}
