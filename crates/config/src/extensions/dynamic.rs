//! # Keys
//!
//! - `limits.dynamic_tool_timeout_ms` (integer; 300000): A client's time to answer a call of its tool.

use toolyard::dynamic::DynamicTools;

use super::context::{Context, Parts};
use crate::error::ConfigError;
use crate::limits::millis;

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    if let Some(ms) = context.keys.take("limits.dynamic_tool_timeout_ms")? {
        parts.defaults = parts.defaults.dynamic(DynamicTools::new().timeout(millis(ms)));
    }
    Ok(parts)
}
