//! The host's variables that are never a child's.

use std::ffi::OsStr;

use percent_encoding::percent_decode_str;

/// A child is not under the span that started the host, and has no use for the collector's keys.
pub(crate) fn is_the_hosts(name: &OsStr) -> bool {
    name == "TRACEPARENT" || name == "TRACESTATE" || holds_collector_keys(name)
}

/// `OTEL_EXPORTER_OTLP_HEADERS`, or its like for one signal.
fn holds_collector_keys(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.starts_with("OTEL_EXPORTER_OTLP_") && name.ends_with("_HEADERS"))
}

/// The keys in a variable that lists a collector's headers, as they are written and as they are sent.
///
/// ```
/// let keys = toolyard_process::collector_keys("OTEL_EXPORTER_OTLP_HEADERS".as_ref(), "authorization=Basic%20YQ%3D%3D");
/// assert_eq!(keys, ["Basic%20YQ%3D%3D", "YQ=="]);
/// ```
pub fn collector_keys(name: &OsStr, value: &str) -> Vec<String> {
    let headers = value.split(',').filter(|_| holds_collector_keys(name));
    let written = headers.map(|header| header.split_once('=').map_or(header, |(_, value)| value));
    let forms = |written: &str| {
        let sent = percent_decode_str(written).decode_utf8_lossy();
        // Without a scheme such as `Bearer`.
        [written.to_owned(), sent.split_whitespace().last().unwrap_or_default().to_owned()]
    };
    written.flat_map(forms).collect()
}
