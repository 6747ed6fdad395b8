//! Questions for the person at the terminal.

mod approval;
mod console;
mod input;

use std::sync::Arc;

use toolyard::{AgentBuilder, Approver, UserInput};

use self::console::Console;
pub(super) use self::console::between_questions;
pub(crate) use self::input::chosen;

/// Whether there is a terminal to ask at.
pub(crate) fn is_attended() -> bool {
    Console::open().is_some()
}

/// Lends the terminal for approvals and questions. Without one, approvals are refused and no question is offered.
pub(crate) fn lend(agent: AgentBuilder) -> AgentBuilder {
    match Console::open().map(Arc::new) {
        Some(console) => {
            agent.capability::<dyn Approver>(console.clone()).capability::<dyn UserInput>(console)
        }
        None => agent.capability::<dyn Approver>(Arc::new(approval::Unattended)),
    }
}
