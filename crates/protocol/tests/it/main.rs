//! Tests of the wire data, against the JSON of the Responses API.
#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod items;
mod json;
mod names;
mod settings;
mod specs;
