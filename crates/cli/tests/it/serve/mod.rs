//! `toolyard serve`, as a client sees it.

#[cfg(unix)]
mod access;
mod approvals;
mod client;
#[cfg(unix)]
mod events;
#[cfg(unix)]
mod exact;
mod order;
mod protocol;
mod requests;
mod threads;
