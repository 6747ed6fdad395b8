//! JSON Schemas: deriving them from types, holding values to them, and the rewrites that several crates need.

mod assertions;
mod candidates;
mod check;
mod decimal;
mod derive;
mod drafts;
mod effort;
mod faults;
mod normalize;
mod patterns;
mod root;
mod soundness;
mod strict;
mod validate;

pub use check::{SchemaCheck, SchemaError};
pub use derive::{answer_schema_for, input_schema_for, output_schema_for};
pub use drafts::{add_to_description, respell_old_drafts};
pub use root::flatten_root;
pub use soundness::{TYPE_NAMES, misuse_of_keyword};
pub use strict::strict_mode_fault;
