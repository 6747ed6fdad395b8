//! The token accounting of a context window.

use std::io;

use tokio::sync::watch;
use toolyard_extension_api::{
    BudgetScope, Completion, ContentItem, ContextBudget, History, ModelInfo, OutputBody, Prompt,
    ResponseItem, TruncationPolicy, async_trait,
};

use crate::log::Tokens;

/// Providers charge an image by its pixels, not by the length of its URL. This is about a megapixel's worth.
const IMAGE_TOKENS: u64 = 1500;

pub(crate) struct Budget(watch::Sender<Meter>);

struct Meter {
    window: Option<u64>,
    /// The window and the limit that the model was given.
    given: (Option<u64>, Option<u64>),
    limit: Option<u64>,
    scope: BudgetScope,
    responding: bool,
    reset_wanted: bool,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    /// What the provider last said that the window holds.
    reported: Option<u64>,
    /// An estimate of the tools and instructions, for as long as the provider has said nothing.
    overhead: u64,
    /// An estimate of the items since that report.
    unreported: u64,
    /// The input of the window's first request.
    baseline: Option<u64>,
}

impl Counts {
    fn used(&self) -> u64 {
        self.reported.unwrap_or(self.overhead).saturating_add(self.unreported)
    }
}

impl Meter {
    /// What a response states holds until the next, which another model may make.
    fn set_window(&mut self, stated: Option<u64>) {
        let (window, limit) = self.given;
        self.window = stated.or(window);
        self.limit = match stated {
            Some(stated) => Some(limit.unwrap_or(u64::MAX).min(default_limit(stated))),
            None => limit.or(window.map(default_limit)),
        };
    }

    /// The one answer to how much is left, for tools, events, compaction and the host alike.
    fn tokens_left(&self) -> Option<u64> {
        self.left_after(self.counts.used())
    }

    fn left_after(&self, used: u64) -> Option<u64> {
        if self.scope != BudgetScope::BodyAfterPrefix {
            return Some(self.limit?.saturating_sub(used));
        }
        let body = used.saturating_sub(self.counts.baseline.unwrap_or(used));
        let of_limit = self.limit.map(|limit| limit.saturating_sub(body));
        of_limit.into_iter().chain(self.window.map(|window| window.saturating_sub(used))).min()
    }
}

impl Budget {
    pub(crate) fn new(model: &ModelInfo) -> Self {
        let (scope, counts) = (BudgetScope::Total, Counts::default());
        let meter = Meter {
            window: None,
            given: (None, None),
            limit: None,
            scope,
            responding: false,
            reset_wanted: false,
            counts,
        };
        let budget = Self(watch::Sender::new(meter));
        budget.set_model(model);
        budget
    }

    pub(crate) fn set_model(&self, model: &ModelInfo) {
        self.0.send_modify(|meter| {
            meter.given = (model.context_window, model.auto_compact_token_limit);
            meter.set_window(None);
            meter.scope = model.auto_compact_token_limit_scope;
        });
    }

    pub(crate) fn tokens_left_now(&self) -> Option<u64> {
        self.0.borrow().tokens_left()
    }

    pub(crate) fn limit(&self) -> Option<u64> {
        self.0.borrow().limit
    }

    pub(crate) fn window(&self) -> Option<u64> {
        self.0.borrow().window
    }

    pub(crate) fn used(&self) -> u64 {
        self.0.borrow().counts.used()
    }

    /// Whether the window's first request already left nothing.
    pub(crate) fn started_full(&self) -> bool {
        let meter = self.0.borrow();
        meter.counts.baseline.and_then(|baseline| meter.left_after(baseline)) == Some(0)
    }

    pub(crate) fn add(&self, item: &ResponseItem) {
        let tokens = estimate(item);
        self.0.send_modify(|meter| meter.counts.unreported = meter.counts.unreported.saturating_add(tokens));
    }

    /// Forgets what the provider has reported, and counts `history` with the tools and instructions.
    pub(crate) fn restart(&self, history: &History) {
        let unreported = size_of_history(history);
        self.0.send_modify(|Meter { counts, .. }| {
            *counts = Counts { unreported, overhead: counts.overhead, ..Counts::default() };
        });
    }

    /// The counts, for the log.
    pub(crate) fn save(&self) -> Tokens {
        let Counts { reported, overhead, unreported, baseline, .. } = self.0.borrow().counts;
        Tokens { reported, overhead, unreported, baseline }
    }

    pub(crate) fn restore(&self, tokens: Tokens) {
        self.0.send_modify(|Meter { counts, .. }| {
            (counts.reported, counts.overhead) = (tokens.reported, tokens.overhead);
            (counts.unreported, counts.baseline) = (tokens.unreported, tokens.baseline);
        });
    }

    /// Marks a response as under way until the guard is dropped.
    pub(crate) fn request(&self, prompt: &Prompt) -> Responding<'_> {
        let bytes =
            prompt.tools.json().get().len() + prompt.instructions.as_ref().map_or(0, |text| text.len());
        let mut input = 0;
        self.0.send_modify(|meter| {
            meter.responding = true;
            meter.counts.overhead = tokens_of(bytes);
            input = meter.counts.used();
        });
        Responding { budget: self, estimated_input: input }
    }

    /// Starts a new window if one was asked for, and says whether it did.
    pub(crate) fn take_reset(&self) -> bool {
        self.0.send_if_modified(|meter| {
            let wanted = std::mem::take(&mut meter.reset_wanted);
            if wanted {
                meter.counts = Counts::default();
            }
            wanted
        })
    }
}

pub(crate) struct Responding<'a> {
    budget: &'a Budget,
    estimated_input: u64,
}

impl Responding<'_> {
    pub(crate) fn completed(self, completion: &Completion) {
        let usage = completion.usage;
        self.budget.0.send_modify(|meter| {
            meter.set_window(completion.context_window);
            let counts = &mut meter.counts;
            counts.baseline.get_or_insert(usage.map_or(self.estimated_input, |usage| usage.input_tokens));
            if let Some(usage) = usage {
                (counts.reported, counts.unreported) = (Some(usage.total()), 0);
            }
        });
    }
}

impl Drop for Responding<'_> {
    fn drop(&mut self) {
        self.budget.0.send_modify(|meter| meter.responding = false);
    }
}

#[async_trait]
impl ContextBudget for Budget {
    async fn tokens_left(&self) -> Option<u64> {
        // A call starts before its response has said what it cost. Waiting makes the answer the same every time.
        self.0.subscribe().wait_for(|meter| !meter.responding).await.ok()?.tokens_left()
    }

    fn request_new_window(&self) {
        self.0.send_modify(|meter| meter.reset_wanted = true);
    }
}

fn default_limit(window: u64) -> u64 {
    window - window.div_ceil(10)
}

pub(crate) fn size_of_history(history: &History) -> u64 {
    history.items().map(estimate).sum()
}

pub(crate) fn estimate(item: &ResponseItem) -> u64 {
    let parts = match item {
        ResponseItem::Message(message) => &message.content,
        ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
            match &output.output {
                OutputBody::Content(parts) => parts,
                _ => return tokens_of(json_len(item)),
            }
        }
        _ => return tokens_of(json_len(item)),
    };
    let of_part = |part: &ContentItem| match part {
        ContentItem::InputImage(_) => IMAGE_TOKENS,
        part => tokens_of(json_len(part)),
    };
    parts.iter().map(of_part).sum()
}

fn tokens_of(bytes: usize) -> u64 {
    bytes.div_ceil(TruncationPolicy::BYTES_PER_TOKEN) as u64
}

fn json_len(value: &impl toolyard_extension_api::serde::Serialize) -> usize {
    struct Count(usize);

    impl io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut count = Count(0);
    serde_json::to_writer(&mut count, value).map_or(0, |()| count.0)
}
