//! The shape that a list of tools is lowered to.

use crate::Rules;

/// Which forms of tool go on the wire as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Native,
    NativeWithoutHosted,
    Functions,
}

/// All that the wire copy of a tool list depends on, apart from the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub(crate) form: Form,
    pub(crate) rules: Rules,
    pub(crate) max_tools: Option<usize>,
    pub(crate) tool_references: bool,
    pub(crate) reserves_namespaces: bool,
}

impl Target {
    pub(crate) const NATIVE: Self = Self {
        form: Form::Native,
        rules: Rules::Responses,
        max_tools: None,
        tool_references: false,
        reserves_namespaces: false,
    };
}
