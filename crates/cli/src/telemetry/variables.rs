//! OpenTelemetry's variables. Any value may hold a key, so no message quotes one.

use std::time::Duration;

use opentelemetry_http::Request;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The SDK reads these itself. It would spin at 0, and sets aside a queue's whole memory at once.
const BOUNDED: [(&str, u32); 4] = [
    ("OTEL_BSP_MAX_QUEUE_SIZE", 1_000_000),
    ("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 1_000_000),
    ("OTEL_BSP_SCHEDULE_DELAY", u32::MAX),
    ("OTEL_METRIC_EXPORT_INTERVAL", u32::MAX),
];

#[derive(Clone, Copy)]
pub(super) enum Signal {
    Traces,
    Metrics,
}

pub(super) struct Destination {
    pub(super) url: String,
    /// For one request.
    pub(super) timeout: Duration,
}

impl Signal {
    /// `None` if it is not to be exported.
    pub(super) fn destination(self) -> Result<Option<Destination>, String> {
        let Some((variable, mut url)) = self.setting("ENDPOINT") else { return Ok(None) };
        let exporters = read(&format!("OTEL_{}_EXPORTER", self.name()));
        if exporters.is_some_and(|list| !list.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp")))
        {
            return Ok(None);
        }
        if !variable.contains(self.name()) {
            let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
            url = format!("{}/v1/{}{query}", base.trim_end_matches('/'), self.name().to_lowercase());
        }
        let request = Request::post(&url).body(());
        if !request.is_ok_and(|request| matches!(request.uri().scheme_str(), Some("http" | "https"))) {
            return Err(format!("{variable} is not an HTTP URL; write it like http://127.0.0.1:4318"));
        }
        if let Some((variable, _)) =
            self.setting("PROTOCOL").filter(|(_, name)| name.eq_ignore_ascii_case("grpc"))
        {
            return Err(format!("{variable} asks for gRPC; use http/protobuf, usually at port 4318"));
        }
        // The exporter reads them itself, and would drop a bad one in silence.
        if let Some((variable, _)) =
            self.setting("HEADERS").filter(|(_, list)| !list.split_terminator(',').all(is_header))
        {
            return Err(format!("{variable} is not a list like name=value,name=value"));
        }
        for (variable, most) in BOUNDED {
            if read(variable)
                .is_some_and(|value| !value.parse().is_ok_and(|number| (1..=most).contains(&number)))
            {
                return Err(format!("{variable} is not a number from 1 to {most}"));
            }
        }
        let timeout = match self.setting("TIMEOUT") {
            None => DEFAULT_TIMEOUT,
            Some((variable, millis)) => match millis.parse::<u32>() {
                Ok(0) => DEFAULT_TIMEOUT,
                Ok(millis) => Duration::from_millis(millis.into()),
                Err(_) => return Err(format!("{variable} is not a number of milliseconds")),
            },
        };
        Ok(Some(Destination { url, timeout }))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Traces => "TRACES",
            Self::Metrics => "METRICS",
        }
    }

    /// The name and value of this signal's own variable, or else of the common one.
    fn setting(self, name: &str) -> Option<(String, String)> {
        let variables =
            [format!("OTEL_EXPORTER_OTLP_{}_{name}", self.name()), format!("OTEL_EXPORTER_OTLP_{name}")];
        variables.into_iter().find_map(|variable| read(&variable).map(|value| (variable, value)))
    }
}

fn is_header(entry: &str) -> bool {
    entry
        .split_once('=')
        .is_some_and(|(name, value)| Request::builder().header(name.trim(), value.trim()).body(()).is_ok())
}

/// An empty variable counts as unset.
pub(super) fn read(variable: &str) -> Option<String> {
    Some(std::env::var_os(variable)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn is_true(variable: &str) -> bool {
    read(variable).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// Other instrumentations take either `true` or the places for content, of which we have only spans.
pub(super) fn wants_content() -> bool {
    let wish = read("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT").unwrap_or_default();
    matches!(&*wish.to_lowercase(), "true" | "span_only" | "span_and_event")
}
