//! What a turn asks of the client: tool calls, approvals and answers.

mod approval;
mod asker;
mod input;
mod permissions;
mod tool_call;

pub(crate) use asker::Asker;
