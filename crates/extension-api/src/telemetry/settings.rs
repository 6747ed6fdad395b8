use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use tracing::Span;

/// A span's place in its trace, as W3C's `traceparent` and `tracestate`.
pub(super) type Carrier = HashMap<String, String>;

type Inject = dyn Fn(&Span, &mut Carrier) + Send + Sync;
type Adopt = dyn Fn(&Span, &Carrier) + Send + Sync;

pub(super) struct Propagation {
    pub(super) inject: Box<Inject>,
    pub(super) adopt: Box<Adopt>,
}

static INSTALLED: OnceLock<Telemetry> = OnceLock::new();

/// What this process's spans hold, and how they reach other programs. Like a subscriber, it is set once.
///
/// ```
/// toolyard_extension_api::telemetry::Telemetry::new().content(true).install()?;
/// # Ok::<(), toolyard_extension_api::telemetry::AlreadyInstalled>(())
/// ```
#[derive(Default)]
#[must_use = "it has no effect until `install` is called"]
pub struct Telemetry {
    content: bool,
    propagation: Option<Propagation>,
}

/// [`Telemetry::install`] was called a second time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("telemetry settings are already installed; install them once, beside the subscriber")]
#[non_exhaustive]
pub struct AlreadyInstalled;

impl Telemetry {
    /// The defaults: no content, and no propagation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether spans hold messages, arguments, results and the texts of errors. They are masked and cut.
    pub fn content(self, content: bool) -> Self {
        Self { content, ..self }
    }

    /// Passes traces on to MCP servers, commands and hooks.
    ///
    /// `inject` writes a span's `traceparent` and `tracestate` into the map. `adopt` gives a new span the parent that
    /// such a map names, so that work which outlives a call does not keep the call's span open.
    pub fn propagation(
        self,
        inject: impl Fn(&Span, &mut HashMap<String, String>) + Send + Sync + 'static,
        adopt: impl Fn(&Span, &HashMap<String, String>) + Send + Sync + 'static,
    ) -> Self {
        Self { propagation: Some(Propagation { inject: Box::new(inject), adopt: Box::new(adopt) }), ..self }
    }

    /// Makes these the settings of the whole process.
    pub fn install(self) -> Result<(), AlreadyInstalled> {
        INSTALLED.set(self).map_err(|_| AlreadyInstalled)
    }
}

impl fmt::Debug for Telemetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Telemetry")
            .field("content", &self.content)
            .field("propagation", &self.propagation.is_some())
            .finish()
    }
}

pub(super) fn takes_content(span: &Span) -> bool {
    !span.is_disabled() && INSTALLED.get().is_some_and(|settings| settings.content)
}

pub(super) fn propagation() -> Option<&'static Propagation> {
    INSTALLED.get()?.propagation.as_ref()
}
