//! The state machine: its data, how records change it, what it asks for, and views of it.

mod apply;
mod data;
mod next;
mod step;
mod turn;
mod views;

pub use data::ThreadState;
pub use next::Next;
pub use turn::{FinalAnswer, Stop};
pub use views::AnswerError;
