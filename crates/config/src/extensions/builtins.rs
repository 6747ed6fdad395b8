//! # Keys
//!
//! - `features.update_plan` (boolean; true): `update_plan`.
//! - `features.token_budget` (boolean; false): `get_context_remaining` and `new_context`.
//! - `features.current_time_reminder` (boolean; false): `clock.curr_time`.
//! - `features.current_time_reminder.sleep_tool` (boolean; false): `clock.sleep` too.
//! - `features.default_mode_request_user_input` (boolean; false): `request_user_input` outside plan mode.
//! - `features.request_permissions_tool` (boolean; false): `request_permissions`.
//! - `features.deferred_executor` (boolean; false): `wait_for_environment`.
//! - `features.kept_outputs` (boolean; false): `read_output`, for outputs that were cut.
//! - `limits.max_image_bytes` (integer; 50 MiB): A file for `view_image`.
//! - `limits.max_kept_output_bytes` (integer; 32 MiB): A thread's kept outputs. The oldest go first.

use toolyard::Feature;
use toolyard::builtins::{
    Builtins, CURRENT_TIME_REMINDER, DEFAULT_MODE_REQUEST_USER_INPUT, DEFERRED_EXECUTOR, KeptOutputs,
    REQUEST_PERMISSIONS_TOOL, TOKEN_BUDGET, UPDATE_PLAN,
};

use super::context::{Context, Parts};
use super::withheld::Withheld;
use crate::error::ConfigError;

const KEPT_OUTPUTS: Feature = Feature::off("kept_outputs");

pub(super) const FEATURES: &[Feature] = &[
    UPDATE_PLAN,
    TOKEN_BUDGET,
    CURRENT_TIME_REMINDER,
    KEPT_OUTPUTS,
    DEFAULT_MODE_REQUEST_USER_INPUT,
    DEFERRED_EXECUTOR,
    REQUEST_PERMISSIONS_TOOL,
];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let sleep = context.keys.take("features.current_time_reminder.sleep_tool")?.unwrap_or(false);
    let mut builtins = Builtins::new().sleep_tool(sleep);
    if let Some(bytes) = context.keys.take::<std::num::NonZeroU64>("limits.max_image_bytes")? {
        builtins = builtins.max_image_bytes(bytes.get());
    }
    parts.defaults = parts.defaults.builtins(builtins);

    let max_bytes = context.keys.take("limits.max_kept_output_bytes")?.map(std::num::NonZeroUsize::get);
    if context.features.enabled(KEPT_OUTPUTS) {
        let kept = max_bytes.map_or_else(KeptOutputs::new, |bytes| KeptOutputs::new().max_bytes(bytes));
        parts.agent = parts.agent.extension(kept);
    } else {
        parts.agent = parts.agent.extension(Withheld {
            source: "KeptOutputs",
            tools: &["read_output"],
            reason: "the feature `kept_outputs` is off",
        });
    }
    parts.agent = parts.agent.extension(Withheld {
        source: "Plugins",
        tools: &["list_available_plugins_to_install", "request_plugin_install"],
        reason: "the `toolyard` command has no plugin installer; only a host of your own can supply one",
    });
    Ok(parts)
}
