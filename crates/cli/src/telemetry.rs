//! Exports traces and metrics by OTLP over HTTP, if the standard variables name a collector.

mod collector;
mod variables;

use std::collections::HashMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{ContextGuard, InstrumentationScope, KeyValue};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{Aggregation, Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use toolyard::telemetry::{Metric, Telemetry};
use tracing_opentelemetry::{MetricsLayer, OpenTelemetrySpanExt};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;

use self::collector::Collector;
use self::variables::{Signal, is_true, read};
use crate::log::Log;
use crate::terminal;

/// How long the exit waits for the collector.
const LAST_EXPORT: Duration = Duration::from_secs(1);

pub(crate) struct Export {
    traces: Option<(SdkTracerProvider, Collector)>,
    metrics: Option<(SdkMeterProvider, Collector)>,
    /// Puts what this thread starts under `TRACEPARENT`. Every command starts its turns there.
    _parent: ContextGuard,
}

/// With no collector and no log there is no subscriber, and so no cost. A bad setting costs a warning, and its signal.
pub(crate) fn start(mut log: Option<Log>) -> Option<Export> {
    let export = export(&mut log);
    if let Some(log) = log {
        _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log));
    }
    export
}

/// Takes the log into its own subscriber, if it has one.
fn export(log: &mut Option<Log>) -> Option<Export> {
    if is_true("OTEL_SDK_DISABLED") {
        return None;
    }
    let (traces, metrics) =
        (provider(Signal::Traces, tracer_provider), provider(Signal::Metrics, meter_provider));
    let mut warnings: Vec<_> =
        [traces.as_ref().err(), metrics.as_ref().err()].into_iter().flatten().collect();
    warnings.dedup();
    warnings.into_iter().for_each(|cause| terminal::warning(&format!("telemetry is not exported: {cause}")));
    let (traces, metrics) = (traces.ok().flatten(), metrics.ok().flatten());
    if traces.is_none() && metrics.is_none() {
        return None;
    }

    let spans = traces.as_ref().map(|(provider, _)| {
        let scope = InstrumentationScope::builder("toolyard").with_version(env!("CARGO_PKG_VERSION")).build();
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer_with_scope(scope))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            // Log messages may quote content, and a dependency's span may last as long as its connection.
            .with_filter(filter_fn(|what| what.is_span() && what.target().starts_with("toolyard")))
    });
    let measurements = metrics.as_ref().map(|(provider, _)| MetricsLayer::new(provider.clone()));
    tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(log.take()).with(spans).with(measurements),
    )
    .ok()?;
    Telemetry::new()
        .content(variables::wants_content())
        .propagation(
            |span, carrier| TraceContextPropagator::new().inject_context(&span.context(), carrier),
            |span, carrier| _ = span.set_parent(TraceContextPropagator::new().extract(carrier)),
        )
        .install()
        .ok()?;

    // As W3C has it, a parent that cannot be read starts a new trace.
    let given =
        ["TRACEPARENT", "TRACESTATE"].into_iter().filter_map(|name| Some((name.to_lowercase(), read(name)?)));
    let parent = TraceContextPropagator::new().extract(&given.collect::<HashMap<_, _>>());
    Some(Export { traces, metrics, _parent: parent.attach() })
}

impl Export {
    /// Sends what is left, and gives up soon. The error says what was lost.
    pub(crate) fn finish(self) -> Result<(), String> {
        let deadline = Instant::now() + LAST_EXPORT;
        let traces =
            self.traces.map(|(provider, collector)| flush(collector, move || _ = provider.shutdown()));
        let metrics =
            self.metrics.map(|(provider, collector)| flush(collector, move || _ = provider.shutdown()));
        let faults = [traces, metrics].into_iter().flatten().filter_map(|(collector, flushed)| {
            let is_late = flushed.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_err();
            let late = || format!("the collector did not answer within {} s", LAST_EXPORT.as_secs());
            collector.fault().or_else(|| is_late.then(late))
        });
        // Collected, so that one signal's fault does not cut the other's time short.
        match faults.collect::<Vec<_>>().first() {
            Some(fault) => Err(format!("some telemetry may be lost: {fault}")),
            None => Ok(()),
        }
    }
}

/// On a thread that nothing joins, since the SDK's own wait is longer than ours and cannot be set.
fn flush(collector: Collector, shutdown: impl FnOnce() + Send + 'static) -> (Collector, mpsc::Receiver<()>) {
    collector.stop_retrying();
    let (done, flushed) = mpsc::channel();
    _ = std::thread::Builder::new().name("telemetry".into()).spawn(move || {
        shutdown();
        done.send(())
    });
    (collector, flushed)
}

fn provider<P>(signal: Signal, make: fn(&Collector) -> Option<P>) -> Result<Option<(P, Collector)>, String> {
    let Some(destination) = signal.destination()? else { return Ok(None) };
    let collector = Collector::new(destination);
    // The exporter's own message would quote the setting.
    let provider = make(&collector).ok_or("one of the OTEL_EXPORTER_OTLP variables cannot be used")?;
    Ok(Some((provider, collector)))
}

fn tracer_provider(collector: &Collector) -> Option<SdkTracerProvider> {
    let exporter = SpanExporter::builder().with_http().with_endpoint(collector.url());
    let exporter = exporter.with_http_client(collector.clone()).build().ok()?;
    Some(SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter).build())
}

fn meter_provider(collector: &Collector) -> Option<SdkMeterProvider> {
    let exporter = MetricExporter::builder().with_http().with_endpoint(collector.url());
    let exporter = exporter.with_http_client(collector.clone()).build().ok()?;
    Some(
        SdkMeterProvider::builder()
            .with_resource(resource())
            .with_view(view)
            .with_periodic_exporter(exporter)
            .build(),
    )
}

fn view(instrument: &Instrument) -> Option<Stream> {
    let metric = Metric::named(instrument.name())?;
    let mut stream = Stream::builder().with_unit(metric.unit);
    if let Some(boundaries) = metric.buckets {
        stream = stream
            .with_aggregation(Aggregation::ExplicitBucketHistogram { boundaries, record_min_max: true });
    }
    stream.build().ok()
}

/// What the variables say, and our own name and version where they say nothing.
fn resource() -> Resource {
    let given = Resource::builder().build();
    let name = given.get(&"service.name".into());
    if name.is_some_and(|name| !name.as_str().starts_with("unknown_service")) {
        return given;
    }
    let version = given.get(&"service.version".into()).unwrap_or(env!("CARGO_PKG_VERSION").into());
    Resource::builder()
        .with_service_name("toolyard")
        .with_attribute(KeyValue::new("service.version", version))
        .build()
}
