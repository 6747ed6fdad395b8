use serde_json::json;
use toolyard_protocol::*;

#[test]
fn the_tool_mode_comes_from_the_role_then_the_model_then_the_features() {
    let mut settings = StepSettings::new(ModelInfo::new("m"), ProviderInfo::new("p", ToolShapes::Native));
    assert_eq!(settings.tool_mode(), ToolMode::Direct);
    settings.features.set(Feature::CODE_MODE, true);
    assert_eq!(settings.tool_mode(), ToolMode::CodeMode);
    settings.features.set(Feature::CODE_MODE_ONLY, true);
    assert_eq!(settings.tool_mode(), ToolMode::CodeModeOnly);
    for mode in [ToolMode::Direct, ToolMode::CodeMode] {
        settings.model.tool_mode = Some(mode);
        assert_eq!(settings.tool_mode(), mode);
    }
    settings.role = Role::new("reviewer").with_tool_mode(ToolMode::Direct);
    assert_eq!(settings.tool_mode(), ToolMode::Direct);
}

#[test]
fn a_role_can_be_narrowed_but_never_widened() {
    let role = Role::new("reviewer").only(["exec_command", "view_image"]).only(["view_image", "apply_patch"]);
    let allowed =
        ["view_image", "apply_patch", "exec_command", "mcp.view_image"].map(|name| role.allows(&name.into()));
    assert_eq!(allowed, [true, false, false, false]);
}

#[test]
fn each_model_field_has_its_own_default() {
    let partial = json!({"name": "m", "truncation_policy": {"mode": "bytes", "limit": 9}});
    let mut expected = ModelInfo::new("m");
    expected.truncation_policy = TruncationPolicy::Bytes(9);
    assert_eq!(serde_json::from_value::<ModelInfo>(partial).unwrap(), expected);
}
