//! Toolyard's turns as Temporal workflows. It needs the feature `sdk`, which the feature `temporal` of `toolyard` sets.
//!
//! Temporal does the scheduling, failover, timers and signals. The conversation stays in the thread's log, which knows
//! what has started, so a retry repeats no call and a turn of any length keeps a short history.
//! Start with `Temporal`.
#![cfg(feature = "sdk")]

mod activity;
mod attempt;
mod client;
mod error;
mod follow;
mod messages;
mod progress;
mod turn;
mod worker;
mod workflow;

pub use client::Temporal;
pub use error::TemporalError;
pub use follow::Followed;
pub use messages::{TurnRequest, TurnResult, WaitingCall};
pub use turn::{DurableTurn, Standing};
pub use worker::Worker;
