//! Turns a request that a server cuts in silence into the overflow that any other server reports.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use toolyard_base::lock;
use toolyard_extension_api::{
    Diagnostic, ModelError, ModelErrorKind, ModelEvent, ModelStream, ResponseItem, TruncationPolicy,
};
use toolyard_lowering::Lowered;

use crate::held;

/// Below this, the tools and a few outputs fill the window.
const CRAMPED: u64 = 16_384;
const BYTES_PER_TOKEN: u64 = TruncationPolicy::BYTES_PER_TOKEN as u64;
const THREADS_REMEMBERED: usize = 64;
/// Text seldom has longer tokens than this, and growth by fewer bytes says too little.
const MOST_BYTES_PER_TOKEN: u64 = 6;
const TELLING_GROWTH: u64 = 1024;

pub(super) struct Truncation {
    model: String,
    cure: &'static str,
    /// The last request of each thread that was read whole, newest first.
    last: Mutex<VecDeque<(String, Size)>>,
}

#[derive(Clone, Copy)]
struct Size {
    bytes: u64,
    tokens: u64,
}

impl Truncation {
    pub(super) fn new(model: &str, cure: &'static str) -> Self {
        Self { model: model.to_owned(), cure, last: Mutex::default() }
    }

    /// Holds items back until the usage shows that the model has read the whole request, so that no call runs blind.
    pub(super) fn guard(
        self: &Arc<Self>,
        events: ModelStream,
        lowered: &Lowered<'_>,
        window: Option<u64>,
    ) -> ModelStream {
        let Text { bytes, tokens: expected } = Text::of(lowered);
        if window.is_some_and(|window| expected > window) {
            return stream::iter(self.overflow(window)).boxed();
        }
        let warning = window.filter(|window| *window < CRAMPED).map(|_| Ok(self.warning(window)));
        let (this, thread) = (Arc::clone(self), lowered.prompt().cache_key.clone());
        let events = events.flat_map(move |event| {
            let was_cut = |tokens| this.was_cut(thread.as_deref(), Size { bytes, tokens }, window);
            stream::iter(match &event {
                Ok(ModelEvent::Completed(end))
                    if end.usage.is_some_and(|usage| was_cut(usage.input_tokens)) =>
                {
                    this.overflow(window)
                }
                _ => vec![event],
            })
        });
        held::until_completed(stream::iter(warning).chain(events).boxed())
    }

    /// What is left of a cut request fills the window, or is much less than its text, or has grown by less than that.
    fn was_cut(&self, thread: Option<&str>, now: Size, window: Option<u64>) -> bool {
        let is_near = |window: u64| now.bytes / BYTES_PER_TOKEN > window - window / 4;
        let is_short = (1..now.bytes / MOST_BYTES_PER_TOKEN).contains(&now.tokens);
        if window.is_some_and(|window| now.tokens >= window - window / 20 || (is_near(window) && is_short)) {
            return true;
        }
        let Some(thread) = thread.filter(|_| now.tokens > 0) else { return false };
        let mut last = lock(&self.last);
        let before = last.iter().position(|(key, _)| key == thread).and_then(|at| last.remove(at));
        let stalled = before.is_some_and(|(_, before)| {
            let growth = now.bytes.saturating_sub(before.bytes);
            growth >= TELLING_GROWTH
                && window.is_none_or(|window| before.tokens.saturating_add(growth) > window)
                && now.tokens < before.tokens.saturating_add(growth / MOST_BYTES_PER_TOKEN)
        });
        if !stalled {
            last.push_front((thread.to_owned(), now));
            last.truncate(THREADS_REMEMBERED);
        }
        stalled
    }

    fn overflow(&self, window: Option<u64>) -> Vec<Result<ModelEvent, ModelError>> {
        let error = ModelError::new(ModelErrorKind::ContextOverflow, self.message(window));
        vec![Ok(self.warning(window)), Err(error)]
    }

    fn warning(&self, window: Option<u64>) -> ModelEvent {
        ModelEvent::Diagnostic(Diagnostic::warning(self.message(window)))
    }

    fn message(&self, window: Option<u64>) -> String {
        let size = window.map_or("too few".to_owned(), |tokens| format!("only {tokens}"));
        format!("the server gives `{}` {size} tokens of context; {}", self.model, self.cure)
    }
}

/// A request without images, which count by their pixels, and reasoning, which a chat template may leave out.
#[derive(Clone, Default)]
struct Text {
    bytes: u64,
    /// An estimate. Many tokenisers give each digit and each line break a token of its own.
    tokens: u64,
}

impl Text {
    fn of(lowered: &Lowered<'_>) -> Self {
        let settled = lowered.settled_input();
        let mut text = settled.fold(&(), |text: &mut Self, entry| text.add_item(&entry.item));
        lowered.input_from(settled.len()).for_each(|entry| text.add_item(&entry.item));
        text.add(lowered.prompt().instructions.as_deref().unwrap_or_default());
        text.add(lowered.tools().json().get());
        text
    }

    fn add_item(&mut self, item: &ResponseItem) {
        match item {
            ResponseItem::Message(message) => self.add(&message.text()),
            ResponseItem::FunctionCall(call) => self.add(&call.arguments),
            ResponseItem::FunctionCallOutput(output) => self.add(&output.output.text()),
            _ => {}
        }
    }

    fn add(&mut self, text: &str) {
        let alone = text.bytes().filter(|byte| byte.is_ascii_digit() || *byte == b'\n').count() as u64;
        self.bytes += text.len() as u64;
        self.tokens += alone + (text.len() as u64 - alone) / BYTES_PER_TOKEN;
    }
}
