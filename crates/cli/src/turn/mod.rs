//! A turn at the terminal.

mod children;
mod follow;

pub(crate) use children::ChildWork;
pub(crate) use follow::follow;
