//! `toolyard serve`, as a client sees it.

#[cfg(unix)]
mod access;
mod approvals;
mod client;
#[cfg(unix)]
mod events;
mod order;
mod protocol;
mod requests;
mod threads;
