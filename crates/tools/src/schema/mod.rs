//! JSON Schemas: deriving them from types, and holding values to them.

mod check;
mod derive;
mod effort;
mod normalize;
mod strict;

pub use check::{SchemaCheck, SchemaError};
pub use derive::{answer_schema_for, input_schema_for, output_schema_for};
pub use strict::strict_mode_fault;
