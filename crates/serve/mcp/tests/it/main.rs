//! A server as its clients meet it, in raw JSON-RPC. `cargo xtask interop` has the official clients.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod approvals;
mod bad_input;
mod calls;
mod http;
mod rounds;
mod search;
mod support;
