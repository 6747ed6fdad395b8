//! A log on standard error, as `RUST_LOG` asks. It is meant to be attached to a report, so it holds no secret.

use std::fmt::{self, Write};
use std::sync::{PoisonError, RwLock};
use std::time::Instant;

use toolyard::tools::{Secrets, looks_secret, url_password};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::Context;
use tracing_subscriber::{Layer, Registry};

use crate::terminal;

/// The fields in which a span has what was said, if a collector has asked for that.
const CONTENT: [&str; 5] = [
    "gen_ai.system_instructions",
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.call.result",
];
/// Less than outputs need, since a garbled word in a log does no harm.
const SHORTEST_SECRET: usize = 6;

/// The longest first, so that none leaves the rest of another.
static WITHHELD: RwLock<Vec<String>> = RwLock::new(Vec::new());

pub(crate) type Log = Box<dyn Layer<Registry> + Send + Sync>;

/// `None` if no log is asked for.
pub(crate) fn layer() -> Option<Log> {
    let wanted = std::env::var("RUST_LOG").ok().filter(|wanted| !wanted.trim().is_empty())?;
    let targets: Result<Targets, _> = wanted.parse();
    let targets =
        targets.inspect_err(|error| terminal::warning(&format!("RUST_LOG is ignored: {error}"))).ok()?;
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    for (_, value) in variables.filter(|(name, value)| looks_secret(name, value)) {
        withhold(url_password(&value).map(String::from).into_iter().chain([value.clone()]));
    }
    // Other crates log headers, bodies and tokens, which we cannot tell from the rest.
    let is_wanted = move |what: &Metadata<'_>| {
        let is_measurement = what.is_event() && what.fields().field("message").is_none();
        what.target().starts_with("toolyard")
            && !is_measurement
            && targets.would_enable(what.target(), what.level())
    };
    Some(Lines.with_filter(filter_fn(is_wanted)).boxed())
}

/// Keeps these values out of the log from now on.
pub(crate) fn withhold(values: impl IntoIterator<Item = String>) {
    let mut withheld = WITHHELD.write().unwrap_or_else(PoisonError::into_inner);
    for value in values.into_iter().filter(|value| value.len() >= SHORTEST_SECRET) {
        // Also as a field's quotes have it.
        withheld.extend([value.escape_debug().to_string(), value]);
    }
    withheld.sort_unstable_by_key(|value| std::cmp::Reverse(value.len()));
}

/// One line for each event, and for each span as it ends.
struct Lines;

#[derive(Default)]
struct Fields(String);

struct Open(Fields, Instant);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        _ = match field.name() {
            "message" => write!(self.0, " {value:?}"),
            name if CONTENT.contains(&name) => Ok(()),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}

impl Layer<Registry> for Lines {
    fn on_event(&self, event: &Event<'_>, _context: Context<'_, Registry>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        write_line(event.metadata(), &fields.0);
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        context
            .span(id)
            .into_iter()
            .zip([fields])
            .for_each(|(span, fields)| span.extensions_mut().insert(Open(fields, Instant::now())));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, Registry>) {
        if let Some(span) = context.span(id)
            && let Some(Open(fields, _)) = span.extensions_mut().get_mut()
        {
            values.record(fields);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        if let Some(span) = context.span(&id)
            && let Some(Open(fields, start)) = span.extensions().get()
        {
            write_line(
                span.metadata(),
                &format!(" {} took {:.1?}{}", span.name(), start.elapsed(), fields.0),
            );
        }
    }
}

fn write_line(what: &Metadata<'_>, text: &str) {
    let withheld = WITHHELD.read().unwrap_or_else(PoisonError::into_inner);
    let text = withheld.iter().fold(text.to_owned(), |text, value| text.replace(value, Secrets::MASK));
    let (now, text) = (jiff::Timestamp::now(), text.replace('\n', "\\n"));
    terminal::tell(&format!("{now:.3} {} {}:{text}\n", what.level(), what.target()));
}
