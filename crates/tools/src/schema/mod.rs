//! JSON Schemas: deriving them from types, holding values to them, and the rewrites that several crates need.

mod candidates;
mod check;
mod derive;
mod drafts;
mod effort;
mod indexed;
mod normalize;
mod root;
mod strict;

pub use check::{SchemaCheck, SchemaError};
pub use derive::{answer_schema_for, input_schema_for, output_schema_for};
pub use drafts::{add_to_description, respell_old_drafts};
pub use root::flatten_root;
pub use strict::strict_mode_fault;
