//! Namespaces that a provider keeps for its own tools get a suffix on the wire.

use toolyard_protocol::{ToolName, ToolSpec};

const RESERVED: [&str; 3] = ["collaboration", "image_gen", "web"];
const SUFFIX: &str = "_tools";

/// A name that looks like a stand-in gets one too, so that no two meet and each can be read back.
fn is_affected(namespace: &str) -> bool {
    RESERVED.contains(&namespace.trim_end_matches(SUFFIX))
}

pub(crate) fn stand_in(namespace: &str) -> Option<String> {
    is_affected(namespace).then(|| format!("{namespace}{SUFFIX}"))
}

pub(crate) fn rename(spec: &mut ToolSpec) {
    if let ToolSpec::Namespace(namespace) = spec
        && let Some(name) = stand_in(&namespace.name)
    {
        namespace.name = name;
    }
}

pub(crate) fn wire_name(tool: &ToolName) -> Option<ToolName> {
    Some(ToolName::namespaced(stand_in(tool.namespace()?)?, tool.name()))
}

pub(crate) fn real(namespace: &str) -> Option<&str> {
    namespace.strip_suffix(SUFFIX).filter(|real| is_affected(real))
}
