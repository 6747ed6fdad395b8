//! A measurement is an event whose fields name the metrics.

use tracing::level_filters::LevelFilter;

use super::names;

/// It has no parent, so that it does not also become an event of the current span.
macro_rules! measure {
    ($($fields:tt)*) => {
        tracing::event!(target: "toolyard::metrics", parent: None, tracing::Level::TRACE, { $($fields)* })
    };
}
pub(super) use measure;

/// Whether any subscriber might take a measurement.
pub(super) fn may_be_taken() -> bool {
    LevelFilter::current() == LevelFilter::TRACE
}

/// What an event cannot say of a metric. Give it to the meter provider as a view.
///
/// ```
/// let metric = toolyard_extension_api::telemetry::Metric::named("gen_ai.execute_tool.duration").unwrap();
/// assert_eq!((metric.unit, metric.buckets.unwrap()[0]), ("s", 0.01));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metric {
    /// Its unit, in UCUM.
    pub unit: &'static str,
    /// The upper bounds of its buckets, if it is a histogram.
    pub buckets: Option<Vec<f64>>,
}

impl Metric {
    /// One of Toolyard's metrics.
    pub fn named(name: &str) -> Option<Self> {
        use names::*;
        let growing =
            |first: f64, factor: f64, count| Some((0..count).map(|n| first * factor.powi(n)).collect());
        let field = |instrument| format!("{instrument}.{name}");
        let of = |field: &str| match field {
            TURN_DURATION | MCP_SESSION_DURATION => Some(("s", growing(0.1, 2.0, 16))),
            CHAT_DURATION | CHAT_FIRST_CHUNK | TOOL_DURATION | MCP_DURATION => {
                Some(("s", growing(0.01, 2.0, 16)))
            }
            TURN_REQUESTS => Some(("{inference_call}", growing(1.0, 2.0, 11))),
            TURN_CALLS => Some(("{tool_call}", growing(1.0, 2.0, 11))),
            CHAT_INPUT | CHAT_OUTPUT => Some(("{token}", growing(1.0, 4.0, 14))),
            USED_INPUT | USED_OUTPUT | USED_CACHE_READ | USED_CACHE_WRITE | USED_REASONING => {
                Some(("{token}", None))
            }
            _ => None,
        };
        let (unit, buckets) = of(&field("histogram")).or_else(|| of(&field("monotonic_counter")))?;
        Some(Self { unit, buckets })
    }
}
