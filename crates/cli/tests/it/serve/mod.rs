//! `toolyard serve`, as a client sees it.

mod approvals;
mod client;
mod protocol;
mod requests;
mod threads;
