//! A turn at the terminal.

mod children;
mod follow;
mod silence;

pub(crate) use children::ChildWork;
pub(crate) use follow::follow;
