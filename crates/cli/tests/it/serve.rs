//! `toolyard serve`, as a client sees it.

#[cfg(unix)]
pub(crate) mod access;
pub(crate) mod approvals;
pub(crate) mod client;
#[cfg(unix)]
mod events;
#[cfg(unix)]
mod exact;
mod history;
#[cfg(unix)]
mod items;
#[cfg(unix)]
mod leaving;
mod order;
mod protocol;
mod requests;
#[cfg(unix)]
mod reviewer;
mod threads;
