use toolyard::dynamic::DynamicTools;

use super::{Context, Parts};
use crate::config::limits::millis;
use crate::failure::Failure;

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, Failure> {
    if let Some(ms) = context.keys.take("limits.dynamic_tool_timeout_ms")? {
        parts.defaults = parts.defaults.dynamic(DynamicTools::new().timeout(millis(ms)));
    }
    Ok(parts)
}
