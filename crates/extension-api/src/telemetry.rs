//! Traces and metrics in OpenTelemetry's GenAI conventions, v0.1.0, as `tracing` spans and events.
//!
//! A subscriber gets the spans with no set-up. [`Telemetry`] adds what `tracing` cannot do alone: it passes a trace on
//! to other programs, and lets content in.

mod chat;
mod content;
mod mcp;
mod metrics;
mod names;
mod operation;
mod parent;
mod settings;
mod tool;
mod turn;

pub use chat::{note_sampling, stream};
pub use mcp::{McpPeer, McpSession, McpSpan};
pub use metrics::Metric;
pub use operation::note_server;
pub use parent::{TraceParent, trace_fields, trace_variables, traceparent};
pub use settings::{AlreadyInstalled, Telemetry};
pub use tool::ToolSpan;
pub use turn::TurnSpan;
