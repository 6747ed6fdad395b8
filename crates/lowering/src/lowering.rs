use std::sync::Arc;

use toolyard_protocol::{Diagnostic, HistoryEntry, ModelInfo, Prompt, ProviderInfo, ToolList, ToolShapes};

use crate::input::{self, WireEntry};
use crate::search::{Offer, Searched};
use crate::tools::Form;
use crate::{Lifter, Rules};

/// What one model at one provider can carry.
#[derive(Clone, Debug)]
pub struct Lowering {
    pub(crate) provider: String,
    pub(crate) rules: Rules,
    pub(crate) form: Form,
    pub(crate) reads_images: bool,
    pub(crate) images_in_outputs: bool,
}

impl Lowering {
    /// Unless the provider's shapes are [`ToolShapes::Native`], every tool becomes a function.
    pub fn new(provider: &ProviderInfo, model: &ModelInfo) -> Self {
        let form = match provider.tool_shapes {
            ToolShapes::Native if model.use_responses_lite => Form::NativeWithoutHosted,
            ToolShapes::Native => Form::Native,
            _ => Form::Functions,
        };
        Self {
            provider: provider.id.clone(),
            rules: Rules::Responses,
            form,
            reads_images: model.accepts_images(),
            images_in_outputs: form != Form::Functions,
        }
    }

    /// Sets the API whose demands the wire copy meets. The default is [`Rules::Responses`].
    #[must_use]
    pub fn rules(self, rules: Rules) -> Self {
        match rules {
            Rules::Responses => Self { rules, ..self },
            _ => Self { rules, form: Form::Functions, images_in_outputs: rules == Rules::Messages, ..self },
        }
    }

    /// Whether a call's output may hold images. If not, they follow the outputs in a user message.
    /// By default it may only where tools are native.
    #[must_use]
    pub fn images_in_outputs(self, allowed: bool) -> Self {
        Self { images_in_outputs: allowed, ..self }
    }

    /// Makes the wire copy of a prompt. Its tools are converted once for each [`ToolList`] and search.
    ///
    /// Reasoning and hosted items that another provider made are left out. An entry that names no provider
    /// counts as this one's.
    pub fn lower<'a>(&self, prompt: &'a Prompt) -> Lowered<'a> {
        let offer = prompt.tools.derived(&self.form, |specs| Offer::new(specs, self.form));
        let searched = offer.after(&prompt.input);
        Lowered { input: input::lower(self, &prompt.input, &searched), searched }
    }
}

/// The wire copy of a prompt's tools and input.
#[derive(Debug)]
pub struct Lowered<'a> {
    searched: Arc<Searched>,
    input: Vec<WireEntry<'a>>,
}

impl Lowered<'_> {
    /// The tools to send. While nothing changes this is the same list, so a client can cache its own form
    /// of it with [`ToolList::derived`].
    pub fn tools(&self) -> &ToolList {
        &self.searched.tools.list
    }

    /// The conversation to send.
    pub fn input(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> + ExactSizeIterator + Clone {
        self.input.iter().map(|entry| &**entry)
    }

    /// The tools that could not be sent, and why.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.searched.tools.diagnostics
    }

    /// What lifts the answer to this request.
    pub fn lifter(&self) -> Lifter {
        Lifter::new(Arc::clone(&self.searched.tools.names))
    }
}
