//! JSON Schemas: deriving them from types, and the rewrites that several crates need.

mod derive;
mod drafts;
mod root;
mod strict;

pub use derive::{answer_schema_for, input_schema_for, output_schema_for};
pub use drafts::{add_to_description, respell_old_drafts};
pub use root::flatten_root;
pub use strict::strict_mode_fault;
