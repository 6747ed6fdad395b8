//! A subscriber that keeps spans, with content on and a propagation whose ids are places in a list.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, Once};

use toolyard_extension_api::telemetry::Telemetry;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Span, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// Under a root of this name nothing is propagated, as in a host that has only a subscriber.
pub(crate) const PLAIN: &str = "plain";

#[derive(Clone, Debug)]
pub(crate) struct Recorded {
    /// Only while it is open, since ids are used again.
    id: Option<Id>,
    parent: Option<usize>,
    pub(crate) fields: BTreeMap<&'static str, String>,
}

static SPANS: Mutex<Vec<Recorded>> = Mutex::new(Vec::new());

fn place(spans: &[Recorded], id: &Id) -> usize {
    spans.iter().rposition(|span| span.id.as_ref() == Some(id)).unwrap()
}

fn writer(span: &mut Recorded) -> impl FnMut(&Field, &dyn Debug) {
    |field, value| {
        let shown = format!("{value:?}");
        span.fields
            .insert(field.name(), toolyard_extension_api::serde_json::from_str(&shown).unwrap_or(shown));
    }
}

struct Recorder;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let parent = context.span(id).unwrap().parent().map(|parent| parent.id());
        let mut spans = SPANS.lock().unwrap();
        let (parent, fields) =
            (parent.map(|id| place(&spans, &id)), [("otel.name", attributes.metadata().name().into())]);
        let mut span = Recorded { id: Some(id.clone()), parent, fields: fields.into() };
        attributes.record(&mut writer(&mut span));
        spans.push(span);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let mut spans = SPANS.lock().unwrap();
        let place = place(&spans, id);
        values.record(&mut writer(&mut spans[place]));
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        let mut spans = SPANS.lock().unwrap();
        let place = place(&spans, &id);
        spans[place].id = None;
    }
}

/// Every test calls this first, so that no call site is met while the recorder is being set.
pub(crate) fn record() {
    static SET: Once = Once::new();
    SET.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Recorder)).unwrap();
        let telemetry = Telemetry::new().content(true).propagation(
            |span, carrier| {
                let spans = SPANS.lock().unwrap();
                let own = place(&spans, &span.id().unwrap());
                let root = std::iter::successors(Some(own), |&place| spans[place].parent).last().unwrap();
                if spans[root].fields["otel.name"] != PLAIN {
                    carrier.insert("traceparent".into(), own.to_string());
                    carrier.insert("baggage".into(), "user=ada".into());
                }
            },
            |span, carrier| {
                let mut spans = SPANS.lock().unwrap();
                let own = place(&spans, &span.id().unwrap());
                spans[own].parent = carrier["traceparent"].parse().ok();
            },
        );
        telemetry.install().unwrap();
    });
}

/// All below an open span, each with its depth, and parents before their children.
pub(crate) fn below(root: &Span) -> Vec<(usize, Recorded)> {
    fn walk(spans: &[Recorded], parent: usize, depth: usize, found: &mut Vec<(usize, Recorded)>) {
        for (place, span) in spans.iter().enumerate().filter(|(_, span)| span.parent == Some(parent)) {
            found.push((depth, span.clone()));
            walk(spans, place, depth + 1, found);
        }
    }
    let (spans, mut found) = (SPANS.lock().unwrap(), Vec::new());
    walk(&spans, place(&spans, &root.id().unwrap()), 0, &mut found);
    found
}

/// The same by their names, each with its type of error and whether it is still open.
pub(crate) fn tree(root: &Span) -> Vec<String> {
    let line = |(depth, span): (usize, Recorded)| {
        let error = span.fields.get("error.type").map(|kind| format!(" !{kind}")).unwrap_or_default();
        let open = if span.id.is_some() { " (open)" } else { "" };
        format!("{}{}{error}{open}", "  ".repeat(depth), span.fields["otel.name"])
    };
    below(root).into_iter().map(line).collect()
}
