use toolyard_protocol::{FunctionSpec, PayloadKind, ToolName, ToolSpec};

use crate::names::Names;
use crate::tools::{INPUT, declared, flatten};

/// One flat name for each of some tools, as lowering gives them, for a protocol that knows only plain functions.
#[derive(Clone, Debug)]
pub struct FlatNames(Names);

impl FlatNames {
    /// The one parameter of a freeform tool's function.
    pub const INPUT: &'static str = INPUT;

    /// Names the tools of these specs, whatever their order. A hosted tool gets no name.
    pub fn new<'a>(specs: impl IntoIterator<Item = &'a ToolSpec>) -> Self {
        let mut names = Names::default();
        names.add(specs.into_iter().flat_map(declared));
        Self(names)
    }

    /// The tool that has this flat name, and the form in which it is called.
    pub fn tool(&self, flat: &str) -> Option<&(ToolName, PayloadKind)> {
        self.0.real(flat)
    }

    /// The spec's tools as plain functions under their flat names. Their schemas stay as they are.
    pub fn functions(&self, spec: &ToolSpec) -> Vec<FunctionSpec> {
        flatten(spec, &self.0)
    }
}
