use toolyard_protocol::ToolName;
use toolyard_tools::StepContext;

use crate::{Catalog, Contribution, Revision};

/// A source of tools that are about the other tools, such as search and code mode. It runs after the policies.
pub trait SurfaceContributor: Send + Sync + 'static {
    /// Looks at the catalog, may reshape it, and adds its own tools.
    ///
    /// It runs for each thread whose tools differ. Keep the catalog's tools in a [`ToolSet`](crate::ToolSet), and such
    /// threads share what they have in common.
    fn contribute(&self, step: &StepContext, catalog: &mut Catalog, tools: &mut Contribution);

    /// The names that no ordinary contributor may take in this step.
    fn reserved_names(&self, step: &StepContext) -> Vec<ToolName>;

    /// Where its tools go, which is also when it runs.
    fn placement(&self) -> Placement {
        Placement::Append
    }

    /// Names it in plans and diagnostics. By default, its type's name.
    fn name(&self) -> &str {
        crate::short_type_name::<Self>()
    }

    /// Lets a plan be reused while this stays the same. With `None`, every step is planned afresh.
    fn revision(&self, step: &StepContext) -> Option<Revision> {
        let _ = step;
        None
    }
}

/// Where a surface contributor's tools go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Placement {
    /// After the collected tools. These surfaces run first.
    Append,
    /// Before all others. These surfaces run last, and so see what was appended.
    Prepend,
}
