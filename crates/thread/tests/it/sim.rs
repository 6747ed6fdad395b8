//! A seeded host, model and tools around a `ThreadState` and a `ClaimTable`, driven as `toolyard-agent` drives them.
//!
//! It judges nothing, and takes the state's word for what may happen. It leaves a trace for the properties to judge.

mod calls;
mod driver;
mod host;
mod journal;
mod model;
mod trace;
mod world;

pub(crate) use host::simulate;
pub(crate) use journal::{Journal, load};
pub(crate) use trace::{Event, Trace};
