//! Values that no output may show.

mod matcher;
mod stream;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolyard_protocol::{Decision, EventKind, Json, JsonRef, Resolution};

use self::matcher::{Matcher, is_long};
pub use self::stream::MaskedStream;

/// The values that a thread masks in what its tools put out. Clones are cheap.
///
/// The call pipeline masks every output and event. A tool needs this only if it splits a text itself.
///
/// ```
/// let mut secrets = toolyard_tools::Secrets::default();
/// secrets.extend(["sk-0123456789abcdef", "short"]);
/// assert_eq!(secrets.mask("short KEY=sk-0123456789abcdef"), "short KEY=[masked secret]");
/// ```
///
/// # What counts
///
/// Only a value of 16 characters or more is masked. A child agent masks all that its parent did when it started.
///
/// | Source | Values | To add your own |
/// |---|---|---|
/// | The model | Its key, the password in its URL, headers from variables, and headers and query parameters whose names look secret. Those of fallback and child models too | `ModelClient::secrets`, which a wrapper must forward |
/// | An environment | The variables that it withholds from commands, and the keys in a project's `.env` files | `Environment::secrets` |
/// | Extensions | The keys of Brave and the Images API. An MCP server's token and headers from variables, and those of its headers, query parameters, variables and `--name=value` arguments that look secret | `Extensions::secrets`, in `install` |
/// | The `toolyard` command | The keys of all providers and services, in use or not | |
/// | The host | | `AgentBuilder::secrets` or `PlannerBuilder::secrets`; for a running thread, `ThreadContext::add_secrets` |
///
/// # Spellings and cuts
///
/// A secret is found as it is, escaped for JSON once or twice, and with a terminal's line ends. Each of its words
/// or lines that has 16 characters is also found alone. The search is one pass over the output, and a thread with
/// no secrets skips it.
///
/// Masking comes before an output is cut. A command's output is masked as it arrives, and the start of a secret is
/// held back until the next poll. If a tool has cut a text itself, with `cut_middle` or `preview`, the pieces on
/// either side of the marker are masked. In both cases, up to three bytes may show.
///
/// # Edits
///
/// A patch may quote a masked line as context, and the file keeps its secret. A patch that would write the mask is
/// refused with advice, unless the file already has that text and holds no secret. A command, typed text or a
/// memory note with the mask is refused too.
///
/// A diff with a mask in it no longer applies to the file.
#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<Known>>);

struct Known {
    values: BTreeSet<String>,
    matcher: OnceLock<Matcher>,
}

impl Secrets {
    /// What stands in the place of a secret. It is shorter than any, so an output stays within its limit.
    pub const MASK: &str = "[masked secret]";

    /// The text with each secret masked: as it is, escaped for JSON, or broken by [`cut_middle`](crate::cut_middle).
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.matcher().map(|matcher| matcher.in_text(text)).unwrap_or_default();
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for span in spans {
            if span.start >= done {
                masked.extend([&text[done..span.start], Self::MASK]);
            }
            done = done.max(span.end);
        }
        Cow::Owned(masked + &text[done..])
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    pub(crate) fn mask_json(&self, json: &mut Json) {
        if let Some(masked) = self.masked_json(json) {
            *json = masked;
        }
    }

    pub(crate) fn mask_value(&self, value: &mut Value) {
        if let Some(masked) = self.masked_json(&Json::from(&*value)) {
            *value = masked.to_value();
        }
    }

    fn masked_json(&self, json: &Json) -> Option<Json> {
        let masked = |scalar: JsonRef<'_>| {
            let text = scalar.as_str().unwrap_or(scalar.text().into());
            match self.mask(&text) {
                Cow::Owned(masked) => Some(masked.into()),
                Cow::Borrowed(_) => None,
            }
        };
        self.0.as_ref().and_then(|_| json.map_scalars(masked))
    }

    /// The model's own messages are no output, and stay as they are.
    pub(crate) fn mask_event(&self, event: &mut EventKind) {
        if self.is_empty() {
            return;
        }
        let mask = |text: &mut String| self.mask_in_place(text);
        match event {
            EventKind::CallStarted(started) => mask(&mut started.input),
            EventKind::CallFinished(finished) => mask(&mut finished.output),
            EventKind::Progress(progress) => progress.message.iter_mut().for_each(mask),
            EventKind::Notification(notice) => mask(&mut notice.text),
            EventKind::CommandEnded(ended) => mask(&mut ended.command),
            EventKind::HookRan(ran) => ran.message.iter_mut().chain([&mut ran.hook]).for_each(mask),
            EventKind::PlanUpdated(update) => {
                update
                    .plan
                    .iter_mut()
                    .map(|step| &mut step.step)
                    .chain(&mut update.explanation)
                    .for_each(mask);
            }
            EventKind::PatchPreview(preview) => {
                for file in &mut preview.files {
                    file.move_to.iter_mut().chain([&mut file.path]).for_each(mask);
                }
            }
            EventKind::TurnDiff(turn) => mask(&mut turn.diff),
            EventKind::Retrying(retrying) => mask(&mut retrying.reason),
            EventKind::Diagnostic(diagnostic) => mask(&mut diagnostic.message),
            EventKind::Custom(custom) => self.mask_value(&mut custom.data),
            EventKind::TurnFinished(finished) => finished.error.iter_mut().for_each(mask),
            _ => {}
        }
    }

    /// Masks them in the answer to a question.
    pub fn mask_resolution(&self, resolution: &mut Resolution) {
        match resolution {
            Resolution::Decision(Decision::Deny(why)) => self.mask_in_place(why),
            Resolution::Answers(answers) => answers.texts_mut().for_each(|text| self.mask_in_place(text)),
            Resolution::Result(value) => self.mask_json(value),
            _ => {}
        }
    }

    fn matcher(&self) -> Option<&Matcher> {
        let known = self.0.as_ref()?;
        Some(known.matcher.get_or_init(|| Matcher::new(&known.values)))
    }
}

/// Adds the values that have 16 characters or more, not counting the space around them.
impl<S: AsRef<str>> Extend<S> for Secrets {
    fn extend<I: IntoIterator<Item = S>>(&mut self, values: I) {
        let known = self.0.as_ref().map(|known| &known.values);
        let is_news = |value: &&str| is_long(value) && !known.is_some_and(|known| known.contains(*value));
        let news = |value: S| Some(value.as_ref().trim()).filter(is_news).map(str::to_owned);
        let mut values: BTreeSet<_> = values.into_iter().filter_map(news).collect();
        if !values.is_empty() {
            values.extend(known.into_iter().flatten().cloned());
            self.0 = Some(Arc::new(Known { values, matcher: OnceLock::new() }));
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
