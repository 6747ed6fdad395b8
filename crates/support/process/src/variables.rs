//! The host's variables that are never a child's.

use std::ffi::OsStr;

use percent_encoding::percent_decode_str;

/// Whether two names are of one variable. Windows ignores their letter case.
pub fn same_variable(one: impl AsRef<OsStr>, other: impl AsRef<OsStr>) -> bool {
    if cfg!(windows) { one.as_ref().eq_ignore_ascii_case(other) } else { one.as_ref() == other.as_ref() }
}

/// A child is not under the span that started the host, and has no use for the collector's keys.
pub(crate) fn is_the_hosts(name: &OsStr, value: &OsStr) -> bool {
    same_variable(name, "TRACEPARENT")
        || same_variable(name, "TRACESTATE")
        || !collector_keys(name, &value.to_string_lossy()).is_empty()
}

/// The keys in a variable that lists a collector's headers, or in the query of its address, as they are written and as they are sent.
///
/// ```
/// let keys = toolyard_process::collector_keys("OTEL_EXPORTER_OTLP_HEADERS".as_ref(), "authorization=Basic%20YQ%3D%3D");
/// assert_eq!(keys, ["Basic%20YQ%3D%3D", "YQ=="]);
/// let keys = toolyard_process::collector_keys("OTEL_EXPORTER_OTLP_ENDPOINT".as_ref(), "https://example.com/?key=a%2Fb");
/// assert_eq!(keys, ["a%2Fb", "a/b"]);
/// ```
pub fn collector_keys(name: &OsStr, value: &str) -> Vec<String> {
    #[cfg(windows)]
    let name = name.to_ascii_uppercase();
    let (list, separator) = match name.to_str().and_then(|name| name.strip_prefix("OTEL_EXPORTER_OTLP_")) {
        Some(name) if name.ends_with("HEADERS") => (value, ','),
        Some(name) if name.ends_with("ENDPOINT") => {
            (value.split_once('?').map_or("", |(_, query)| query), '&')
        }
        _ => return Vec::new(),
    };
    let headers = list.split(separator).filter(|header| !header.is_empty());
    let written = headers.map(|header| header.split_once('=').map_or(header, |(_, value)| value));
    let forms = |written: &str| {
        let sent = percent_decode_str(written).decode_utf8_lossy();
        // Without a scheme such as `Bearer`.
        [written.to_owned(), sent.split_whitespace().last().unwrap_or_default().to_owned()]
    };
    written.flat_map(forms).collect()
}
