//! The names that most programs need: `use toolyard::prelude::*;`.

pub use toolyard_agent::{Agent, Budget, FileStore, Thread};
pub use toolyard_extension_api::prelude::*;

pub use crate::defaults::Defaults;
