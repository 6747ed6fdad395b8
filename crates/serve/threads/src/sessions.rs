use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolyard_base::lock;

/// What a protocol keeps of each thread that its client has open.
#[derive(Debug)]
pub struct Sessions<S> {
    open: Mutex<HashMap<String, (Arc<S>, OwnedSemaphorePermit)>>,
    room: Arc<Semaphore>,
    limit: usize,
}

/// This many threads are open, and no more may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} threads are open, which is `limits.max_rpc_threads`")]
pub struct TooMany(usize);

impl<S> Sessions<S> {
    /// With room for `limit` of them.
    pub fn new(limit: usize) -> Self {
        Self {
            open: Mutex::default(),
            room: Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS))),
            limit,
        }
    }

    /// Takes room for one, and gives the function that fills it. Dropping that frees the room.
    pub fn reserve(&self) -> Result<impl FnOnce(&str, S) -> Arc<S>, TooMany> {
        let room = Arc::clone(&self.room).try_acquire_owned().map_err(|_| TooMany(self.limit))?;
        Ok(move |id: &str, session| {
            let session = Arc::new(session);
            lock(&self.open).insert(id.to_owned(), (Arc::clone(&session), room));
            session
        })
    }

    /// The one of this thread.
    pub fn get(&self, id: &str) -> Option<Arc<S>> {
        lock(&self.open).get(id).map(|(session, _)| Arc::clone(session))
    }

    /// Takes that one out.
    pub fn remove(&self, id: &str) -> Option<Arc<S>> {
        lock(&self.open).remove(id).map(|(session, _)| session)
    }

    /// Takes them all out.
    pub fn drain(&self) -> Vec<Arc<S>> {
        lock(&self.open).drain().map(|(_, (session, _))| session).collect()
    }
}
