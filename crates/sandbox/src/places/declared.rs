//! The paths that agents declare, which an environment learns of after it is built.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::HostPath;

/// Clones share them.
#[derive(Clone, Debug, Default)]
pub(super) struct Declared(Arc<Mutex<Vec<HostPath>>>);

impl Declared {
    pub(super) fn add(&self, path: HostPath) {
        let mut all = lock(&self.0);
        if !all.contains(&path) {
            all.push(path);
        }
    }

    pub(super) fn paths(&self, is_wanted: fn(&HostPath) -> bool) -> Vec<PathBuf> {
        lock(&self.0).iter().filter(|own| is_wanted(own)).map(|own| own.path.clone()).collect()
    }
}
