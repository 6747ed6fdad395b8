//! Holding values to JSON Schemas.

mod assertions;
mod candidates;
mod decimal;
mod effort;
mod faults;
mod normalize;
mod patterns;
mod schema_check;
mod soundness;
mod validate;

pub use schema_check::{SchemaCheck, SchemaError};
pub use soundness::{TYPE_NAMES, misuse_of_keyword};
