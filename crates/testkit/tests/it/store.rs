use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toolyard_testkit::{FileStore, LogError, ThreadLog, ThreadStore, async_trait, check_store};

/// It has only the methods that a store must have, and lets anyone write.
#[derive(Clone, Default)]
struct Unlocked(Arc<Mutex<HashMap<String, Shared>>>);

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<String>>);

#[async_trait]
impl ThreadStore for Unlocked {
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        Ok(Box::new(self.0.lock().unwrap().entry(id.into()).insert_entry(Shared::default()).get().clone()))
    }

    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        let log = self.0.lock().unwrap().get(id).cloned().ok_or(LogError::NotFound(id.into()))?;
        let bytes = log.0.lock().unwrap().clone().into_bytes();
        Ok((Box::new(log), bytes))
    }
}

#[async_trait]
impl ThreadLog for Shared {
    async fn append(&mut self, records: &str) -> Result<(), LogError> {
        self.0.lock().unwrap().push_str(&records.replace('\0', ""));
        Ok(())
    }
}

#[tokio::test]
async fn files_keep_the_rules_of_every_store() {
    let folder = tempfile::tempdir().unwrap();
    check_store(|| FileStore::new(folder.path())).await.unwrap();
}

#[tokio::test]
async fn a_careless_store_is_told_each_rule_that_it_breaks() {
    let store = Unlocked::default();
    let faults = check_store(|| store.clone()).await.unwrap_err().to_string();
    let rules: Vec<_> =
        faults.lines().filter_map(|line| line.strip_prefix("- ")?.split(':').next()).collect();
    assert_eq!(
        rules,
        ["a log comes back byte for byte", "a missing log and a taken id are told", "a log has one writer"]
    );
}
