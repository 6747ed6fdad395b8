//! A step is planned before it is known which model answers, so the plan must suit them all.

use toolyard_extension_api::{AgentVersion, ModelInfo, PatchToolType, ProviderInfo, ShellType, ToolShapes};

/// The lower of two limits. One that is unknown limits nothing.
fn lower<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}

/// What only shapes a request stays as it is, since each member writes its own.
pub(super) fn narrow_model(all: &mut ModelInfo, one: &ModelInfo) {
    all.context_window = lower(all.context_window, one.context_window);
    all.max_output_tokens = lower(all.max_output_tokens, one.max_output_tokens);
    all.auto_compact_token_limit = lower(all.auto_compact_token_limit, one.auto_compact_token_limit)
        // A limit that was set for a larger window would never be reached.
        .filter(|limit| all.context_window.is_none_or(|window| *limit < window));
    if one.truncation_policy.max_bytes() < all.truncation_policy.max_bytes() {
        all.truncation_policy = one.truncation_policy;
    }
    all.supports_search_tool &= one.supports_search_tool;
    all.supports_parallel_tool_calls &= one.supports_parallel_tool_calls;
    all.supports_image_detail_original &= one.supports_image_detail_original;
    all.use_responses_lite |= one.use_responses_lite;
    all.binds_reasoning |= one.binds_reasoning;
    all.input_modalities.retain(|modality| one.input_modalities.contains(modality));
    all.experimental_supported_tools.retain(|tool| one.experimental_supported_tools.contains(tool));
    if one.native_tools == Some(false) {
        all.native_tools = Some(false);
    }
    if all.shell_type != ShellType::Disabled && one.shell_type != ShellType::UnifiedExec {
        all.shell_type = one.shell_type;
    }
    if one.apply_patch_tool_type == PatchToolType::Disabled {
        all.apply_patch_tool_type = PatchToolType::Disabled;
    }
    all.file_tools = all.file_tools.max(one.file_tools);
    if one.multi_agent_version == AgentVersion::Disabled {
        all.multi_agent_version = AgentVersion::Disabled;
    }
}

pub(super) fn narrow_provider(all: &mut ProviderInfo, one: &ProviderInfo) {
    all.max_tools = lower(all.max_tools, one.max_tools);
    all.enforces_schema_with_tools &= one.enforces_schema_with_tools;
    if all.tool_shapes == ToolShapes::Native || one.tool_shapes == ToolShapes::FunctionsOnly {
        all.tool_shapes = one.tool_shapes;
    }
}
