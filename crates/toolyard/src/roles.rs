//! Roles that name bundled tools.

use toolyard_extension_api::{Role, ToolMode};

/// A reviewer that can run commands and look at images, by direct calls only.
pub fn guardian_role() -> Role {
    Role::new("guardian").only(["exec_command", "write_stdin", "view_image"]).with_tool_mode(ToolMode::Direct)
}
