use std::fmt;
use std::sync::Arc;

use toolyard_tools::{Capabilities, Capability, Secrets, ToolExecutor};

use crate::{
    ActionPolicy, ExposurePolicy, Observer, SurfaceContributor, ThreadHook, ToolContributor, ToolHook,
    ToolLayer, ToolSelector,
};

/// Something that a host adds in one line. Every [`ToolContributor`] is one.
///
/// Implement it yourself to bring several parts at once.
///
/// ```
/// use toolyard_extension_api::{CallOutcome, Extension, Extensions, NoArguments, Observer, ToolInvocation, tool_fn};
///
/// struct Audit;
///
/// impl Observer for Audit {
///     fn call_finished(&self, call: &ToolInvocation, outcome: CallOutcome) {
///         eprintln!("{} {outcome}", call.tool());
///     }
/// }
///
/// impl Extension for Audit {
///     fn install(self, extensions: &mut Extensions) {
///         let status = tool_fn("audit_status", "Say whether calls are audited.", |_: NoArguments, _| async { Ok(true) });
///         extensions.tool(status).observer(self);
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an extension",
    note = "implement `ToolContributor` or `Extension` for it; a single tool is added with `.tool(…)`"
)]
pub trait Extension {
    /// Registers its parts.
    fn install(self, extensions: &mut Extensions);
}

#[diagnostic::do_not_recommend]
impl<C: ToolContributor> Extension for C {
    fn install(self, extensions: &mut Extensions) {
        extensions.contributor(self);
    }
}

/// The parts that extensions have registered.
#[derive(Clone, Default)]
pub struct Extensions {
    /// All that it holds, for a [runtime](crate::runtime).
    pub parts: ExtensionParts,
}

/// What [`Extensions`] holds, each kind in the order of its registration.
#[derive(Clone, Default)]
pub struct ExtensionParts {
    /// Each with the name of the extension that added it.
    pub tools: Vec<(&'static str, Arc<dyn ToolExecutor>)>,
    /// The sources of tools.
    pub contributors: Vec<Arc<dyn ToolContributor>>,
    /// What reshapes the catalog.
    pub policies: Vec<Arc<dyn ExposurePolicy>>,
    /// What offers tools over the catalog.
    pub surfaces: Vec<Arc<dyn SurfaceContributor>>,
    /// The hooks on calls.
    pub hooks: Vec<Arc<dyn ToolHook>>,
    /// The hooks on threads.
    pub thread_hooks: Vec<Arc<dyn ThreadHook>>,
    /// What judges actions.
    pub action_policies: Vec<Arc<dyn ActionPolicy>>,
    /// Each with the tools that it wraps.
    pub layers: Vec<(ToolSelector, Arc<dyn ToolLayer>)>,
    /// What watches calls and turns.
    pub observers: Vec<Arc<dyn Observer>>,
    /// The services that are lent to tools.
    pub capabilities: Capabilities,
    /// The values to mask.
    pub secrets: Secrets,
    installing: Option<&'static str>,
}

impl Extensions {
    /// Installs another extension.
    pub fn extension<E: Extension>(&mut self, extension: E) -> &mut Self {
        let outer = self.parts.installing.replace(crate::short_type_name::<E>());
        extension.install(self);
        self.parts.installing = outer;
        self
    }

    /// Adds a tool that every step has. Its source is named after the extension that adds it, or else `host`.
    pub fn tool(&mut self, tool: impl ToolExecutor) -> &mut Self {
        self.parts.tools.push((self.parts.installing.unwrap_or("host"), Arc::new(tool)));
        self
    }

    /// Adds a source of tools.
    pub fn contributor(&mut self, contributor: impl ToolContributor) -> &mut Self {
        self.parts.contributors.push(Arc::new(contributor));
        self
    }

    /// Adds a policy over everyone's tools.
    pub fn policy(&mut self, policy: impl ExposurePolicy) -> &mut Self {
        self.parts.policies.push(Arc::new(policy));
        self
    }

    /// Adds a source of tools that are about the other tools.
    pub fn surface(&mut self, surface: impl SurfaceContributor) -> &mut Self {
        self.parts.surfaces.push(Arc::new(surface));
        self
    }

    /// Adds a hook on every call.
    pub fn hook(&mut self, hook: impl ToolHook) -> &mut Self {
        self.parts.hooks.push(Arc::new(hook));
        self
    }

    /// Adds a hook on the moments of every thread.
    pub fn thread_hook(&mut self, hook: impl ThreadHook) -> &mut Self {
        self.parts.thread_hooks.push(Arc::new(hook));
        self
    }

    /// Adds a judge of what calls would do.
    pub fn action_policy(&mut self, policy: impl ActionPolicy) -> &mut Self {
        self.parts.action_policies.push(Arc::new(policy));
        self
    }

    /// Wraps the handlers of these tools, inside the layers added so far.
    pub fn layer(&mut self, tools: impl Into<ToolSelector>, layer: impl ToolLayer) -> &mut Self {
        self.parts.layers.push((tools.into(), Arc::new(layer)));
        self
    }

    /// Adds an observer.
    pub fn observer(&mut self, observer: impl Observer) -> &mut Self {
        self.parts.observers.push(Arc::new(observer));
        self
    }

    /// Declares keys and tokens that the extension holds. Those of 16 characters or more are masked in every output.
    pub fn secrets(&mut self, values: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        self.parts.secrets.extend(values);
        self
    }

    /// Lends a service to every tool, under the type `T`. Name a trait object: `.capability::<dyn Clock>(clock)`.
    pub fn capability<T: Capability + ?Sized>(&mut self, capability: Arc<T>) -> &mut Self {
        self.parts.capabilities.insert(capability);
        self
    }

    /// The service of this type that the host or an earlier extension has lent.
    pub fn lent<T: Capability + ?Sized>(&self) -> Option<Arc<T>> {
        self.parts.capabilities.get()
    }
}

impl fmt::Debug for Extensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extensions").finish_non_exhaustive()
    }
}
