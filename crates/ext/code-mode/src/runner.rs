//! Where an engine runs: on a thread of this process, or in a worker process. Both carry the same messages.

mod thread;
#[cfg(unix)]
mod worker;

use toolyard_extension_api::ThreadContext;

use crate::message::{Limits, Order, Report};
#[cfg(unix)]
pub use worker::Workers;

#[derive(Clone, Debug)]
pub(crate) enum Runner {
    InProcess,
    #[cfg(unix)]
    Workers(Workers),
}

impl Runner {
    /// An engine that waits for its script. An error is for the model.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(crate) async fn open(&self, thread: &ThreadContext, limits: &Limits) -> Result<Link, String> {
        match self {
            Self::InProcess => thread::Link::open(thread).map(Link::Thread),
            #[cfg(unix)]
            Self::Workers(workers) => workers.lease(thread, limits).await.map(Link::Worker),
        }
    }
}

/// The host's way to an engine. Dropping it ends the script, and waits for nothing.
pub(crate) enum Link {
    Thread(thread::Link),
    #[cfg(unix)]
    Worker(worker::Lease),
}

impl Link {
    /// It may go out only while [`Self::next`] is awaited.
    pub(crate) fn send(&mut self, order: Order) {
        match self {
            Self::Thread(link) => link.send(order),
            #[cfg(unix)]
            Self::Worker(lease) => lease.send(&order),
        }
    }

    /// The loss of the engine is reported as the script's end. Nothing is lost if the future is dropped.
    pub(crate) async fn next(&mut self) -> Report {
        match self {
            Self::Thread(link) => link.next().await,
            #[cfg(unix)]
            Self::Worker(lease) => lease.next().await,
        }
    }

    /// Ends the script, and does what is left to do about its engine. `is_clean` says that the script completed.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(crate) async fn close(self, is_clean: bool) {
        match self {
            Self::Thread(link) => link.close().await,
            #[cfg(unix)]
            Self::Worker(lease) => lease.close(is_clean).await,
        }
    }
}
