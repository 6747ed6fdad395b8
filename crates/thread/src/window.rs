//! The token accounting of a context window.

use std::io;

use serde::{Deserialize, Serialize};
use toolyard_protocol::{
    BudgetScope, ContentItem, ModelInfo, OutputBody, ResponseItem, TokenUsage, TruncationPolicy,
};

/// Providers charge an image by its pixels, not by the length of its URL. This is about a megapixel's worth.
const IMAGE_TOKENS: u64 = 1500;

/// How full a thread's context is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub(crate) counts: Counts,
    limits: Option<WindowLimits>,
    /// The size that the last response stated. It holds until the next, which another model may make.
    stated: Option<u64>,
}

/// What a model says of its context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowLimits {
    size: Option<u64>,
    compact_at: Option<u64>,
    scope: BudgetScope,
}

impl WindowLimits {
    /// Those of this model.
    pub fn of(model: &ModelInfo) -> Self {
        Self {
            size: model.context_window,
            compact_at: model.auto_compact_token_limit,
            scope: model.auto_compact_token_limit_scope,
        }
    }
}

/// The tokens in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// What the provider last said that the window holds.
    reported: Option<u64>,
    /// An estimate of the tools and instructions, for as long as the provider has said nothing.
    pub(crate) overhead: u64,
    /// An estimate of the items since that report.
    unreported: u64,
    /// The input of the window's first request.
    baseline: Option<u64>,
}

impl Window {
    /// The tokens that it holds.
    pub fn used(&self) -> u64 {
        self.counts.reported.unwrap_or(self.counts.overhead).saturating_add(self.counts.unreported)
    }

    /// The tokens left before it counts as full. `None` if no limit applies.
    pub fn tokens_left(&self) -> Option<u64> {
        self.left_after(self.used())
    }

    /// Its size, if that is known.
    pub fn size(&self) -> Option<u64> {
        self.stated.or(self.limits?.size)
    }

    /// The count at which it is full, if there is one.
    pub fn limit(&self) -> Option<u64> {
        let given = self.limits.and_then(|limits| limits.compact_at);
        let nine_tenths = |size: u64| size - size.div_ceil(10);
        match self.stated {
            Some(stated) => Some(given.unwrap_or(u64::MAX).min(nine_tenths(stated))),
            None => given.or(self.size().map(nine_tenths)),
        }
    }

    /// Whether its first request already left nothing.
    pub fn started_full(&self) -> bool {
        self.counts.baseline.and_then(|baseline| self.left_after(baseline)) == Some(0)
    }

    /// The limits that it was last given.
    pub fn limits(&self) -> Option<WindowLimits> {
        self.limits
    }

    fn left_after(&self, used: u64) -> Option<u64> {
        if self.limits.is_none_or(|limits| limits.scope != BudgetScope::BodyAfterPrefix) {
            return Some(self.limit()?.saturating_sub(used));
        }
        let body = used.saturating_sub(self.counts.baseline.unwrap_or(used));
        let of_limit = self.limit().map(|limit| limit.saturating_sub(body));
        of_limit.into_iter().chain(self.size().map(|size| size.saturating_sub(used))).min()
    }

    pub(crate) fn set_limits(&mut self, limits: WindowLimits) {
        (self.limits, self.stated) = (Some(limits), None);
    }

    pub(crate) fn add(&mut self, item: &ResponseItem) {
        self.counts.unreported = self.counts.unreported.saturating_add(estimate_tokens(item));
    }

    /// Forgets all but the tools and instructions.
    pub(crate) fn empty(&mut self) {
        self.counts = Counts { overhead: self.counts.overhead, ..Counts::default() };
    }

    /// `input` is the estimate that the request was sent with.
    pub(crate) fn responded(&mut self, input: u64, usage: Option<TokenUsage>, stated: Option<u64>) {
        self.stated = stated;
        self.counts.baseline.get_or_insert(usage.map_or(input, |usage| usage.input_tokens));
        if let Some(usage) = usage {
            (self.counts.reported, self.counts.unreported) = (Some(usage.total()), 0);
        }
    }
}

/// Roughly what an item costs in a request.
pub fn estimate_tokens(item: &ResponseItem) -> u64 {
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

fn json_len(value: &impl Serialize) -> usize {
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
