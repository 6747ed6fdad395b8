//! Finds a thread's goal: in the open thread, else in its log, else in the database.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use toolyard_base::lock;
use toolyard_extension_api::{Ephemeral, SavedState, SavedThreads, Tenant, ThreadContext};

use crate::account::Account;
use crate::database::Database;
use crate::saved::{GOAL, SavedGoal, USAGE};
use crate::{Goal, GoalError};

#[derive(Default)]
pub(crate) struct Accounts {
    database: Option<Database>,
    /// By thread id. Each thread owns its account.
    open: Mutex<HashMap<String, Weak<Account>>>,
    /// One for each agent that has the extension.
    stores: Mutex<Vec<Weak<dyn SavedThreads>>>,
}

impl Accounts {
    pub(crate) fn with_database(database: Database) -> Self {
        Self { database: Some(database), ..Self::default() }
    }

    pub(crate) fn add_store(&self, store: &Arc<dyn SavedThreads>) {
        let mut stores = lock(&self.stores);
        stores.retain(|store| store.strong_count() > 0);
        stores.push(Arc::downgrade(store));
    }

    /// A goal that cannot be read leaves the thread without an account, so that nothing overwrites it.
    pub(crate) async fn of(&self, thread: &ThreadContext) -> Result<Arc<Account>, GoalError> {
        if let Some(account) = thread.data().get() {
            return Ok(account);
        }
        let saved = |key| thread.capabilities().get::<dyn SavedState>()?.get(key);
        // The database knows no tenants, so a row with this id is someone else's.
        let database =
            self.database.clone().filter(|_| Tenant::of(thread).is_none() && !Ephemeral::marks(thread));
        let logged =
            saved(GOAL).map(|goal| SavedGoal::read(thread.id(), &goal, saved(USAGE).as_ref())).transpose()?;
        let account = match logged {
            None if database.is_some() => {
                Account::new(thread, self.listed(thread.id()).await?, false, database)
            }
            logged => Account::new(thread, logged, true, database),
        };
        let account = thread.data().get_or_init(|| account);
        let mut open = lock(&self.open);
        if open.len() == open.capacity() {
            open.retain(|_, account| account.strong_count() > 0);
            let alive = open.len();
            open.reserve(alive);
        }
        open.insert(thread.id().into(), Arc::downgrade(&account));
        Ok(account)
    }

    pub(crate) async fn goal(&self, thread_id: &str) -> Result<Option<Goal>, GoalError> {
        if let Some(account) = lock(&self.open).get(thread_id).and_then(Weak::upgrade) {
            return Ok(account.goal());
        }
        let stores: Vec<_> = lock(&self.stores).iter().filter_map(Weak::upgrade).collect();
        for store in stores {
            let values = store.get(thread_id, &[GOAL, USAGE]).await;
            let values = values
                .map_err(|error| GoalError::Log { thread_id: thread_id.into(), cause: error.to_string() })?;
            if let [Some(goal), usage] = &values[..] {
                return Ok(Some(SavedGoal::read(thread_id, goal, usage.as_ref())?.shown(thread_id)));
            }
        }
        Ok(self.listed(thread_id).await?.map(|goal| goal.shown(thread_id)))
    }

    pub(crate) async fn forget(&self, thread_id: &str) -> Result<(), GoalError> {
        let Some(database) = &self.database else { return Ok(()) };
        database.forget(thread_id).await
    }

    async fn listed(&self, thread_id: &str) -> Result<Option<SavedGoal>, GoalError> {
        let Some(database) = &self.database else { return Ok(None) };
        database.goal(thread_id).await
    }
}
