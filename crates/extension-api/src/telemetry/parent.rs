//! How a trace reaches work on another task, or in another program.

use tracing::{Span, dispatcher};

use super::settings::{Carrier, propagation};

/// Baggage is the host's own, and is not for a stranger's server or a model's command.
const PASSED_ON: [&str; 2] = ["traceparent", "tracestate"];

/// The span that asked for some work, for work that starts later or elsewhere.
///
/// While a thread's data holds one, that thread's turns start under it. With
/// [propagation](super::Telemetry::propagation) it holds only ids. Without, it keeps its span open until it is dropped.
#[derive(Clone, Debug)]
pub struct TraceParent(Parent);

#[derive(Clone, Debug)]
enum Parent {
    Open(Span),
    Named(Carrier),
}

impl TraceParent {
    /// The current span.
    pub fn current() -> Self {
        let span = Span::current();
        Self::named(&span).unwrap_or(Self::open(span))
    }

    /// The span that a `traceparent` from another program names. It takes [propagation](super::Telemetry::propagation).
    pub fn remote(traceparent: impl Into<String>) -> Self {
        Self(Parent::Named(Carrier::from([(PASSED_ON[0].to_owned(), traceparent.into())])))
    }

    /// Adds the `tracestate` that came with a [remote](Self::remote) span.
    #[must_use]
    pub fn with_state(mut self, tracestate: impl Into<String>) -> Self {
        if let Parent::Named(carrier) = &mut self.0 {
            carrier.insert(PASSED_ON[1].to_owned(), tracestate.into());
        }
        self
    }

    /// [`trace_variables`] for this span, if it is held by its ids.
    pub fn variables(&self) -> Vec<(String, String)> {
        match &self.0 {
            Parent::Named(carrier) => variables(fields(carrier.clone())),
            Parent::Open(_) => Vec::new(),
        }
    }

    pub(super) fn open(span: Span) -> Self {
        Self(Parent::Open(span))
    }

    pub(super) fn named(span: &Span) -> Option<Self> {
        carrier(span).map(Parent::Named).map(Self)
    }

    /// Makes a span with `make`, as a child of this one.
    pub fn start(&self, make: impl FnOnce() -> Span) -> Span {
        match &self.0 {
            // This thread's own subscriber may be another, which does not know the span.
            Parent::Open(parent) => match parent.with_subscriber(|(_, subscriber)| subscriber.clone()) {
                Some(subscriber) => dispatcher::with_default(&subscriber, || parent.in_scope(make)),
                None => make(),
            },
            Parent::Named(carrier) => {
                let span = make();
                propagation().into_iter().for_each(|propagation| (propagation.adopt)(&span, carrier));
                span
            }
        }
    }
}

fn carrier(span: &Span) -> Option<Carrier> {
    let (propagation, mut carrier) = (propagation().filter(|_| !span.is_disabled())?, Carrier::new());
    (propagation.inject)(span, &mut carrier);
    carrier.contains_key(PASSED_ON[0]).then_some(carrier)
}

/// The current span's `traceparent` and `tracestate`, for a request to another program. Without
/// [propagation](super::Telemetry::propagation) there are none.
pub fn trace_fields() -> Vec<(&'static str, String)> {
    carrier(&Span::current()).map(fields).unwrap_or_default()
}

/// The first of those alone.
pub fn traceparent() -> Option<String> {
    carrier(&Span::current())?.remove(PASSED_ON[0])
}

fn fields(mut carrier: Carrier) -> Vec<(&'static str, String)> {
    let fields = PASSED_ON.into_iter().filter_map(|name| Some((name, carrier.remove(name)?)));
    fields.filter(|(_, value)| !value.is_empty() && !value.contains(char::is_control)).collect()
}

/// The same as `TRACEPARENT` and `TRACESTATE`, for a child process.
pub fn trace_variables() -> Vec<(String, String)> {
    variables(trace_fields())
}

fn variables(fields: Vec<(&'static str, String)>) -> Vec<(String, String)> {
    fields.into_iter().map(|(name, value)| (name.to_ascii_uppercase(), value)).collect()
}
