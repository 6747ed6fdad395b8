use std::sync::Arc;

use toolyard_protocol::{
    Diagnostic, History, HistoryEntry, ModelInfo, Prompt, ProviderInfo, Severity, ToolList, ToolName,
    ToolShapes,
};

use crate::binding::Stamps;
use crate::input::{Entry, Terms};
use crate::search::Searched;
use crate::tools::{Form, Target, WireTools};
use crate::{Lifter, Rules, reserved, settled};

/// What one model at one provider can carry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lowering {
    pub(crate) provider: String,
    pub(crate) rules: Rules,
    pub(crate) reads_images: bool,
    pub(crate) short_call_ids: bool,
    binds_reasoning: bool,
    reserves_namespaces: bool,
    tool_references: bool,
    responses_form: Form,
    images_in_outputs: Option<bool>,
    max_tools: Option<usize>,
}

impl Lowering {
    /// Unless the provider's shapes are [`ToolShapes::Native`], every tool becomes a function.
    pub fn new(provider: &ProviderInfo, model: &ModelInfo) -> Self {
        Self {
            provider: provider.id.clone(),
            rules: Rules::default(),
            reads_images: model.accepts_images(),
            short_call_ids: false,
            binds_reasoning: model.binds_reasoning,
            reserves_namespaces: model.reserves_namespaces,
            tool_references: false,
            responses_form: match provider.tool_shapes {
                ToolShapes::Native if model.use_responses_lite => Form::NativeWithoutHosted,
                ToolShapes::Native => Form::Native,
                _ => Form::Functions,
            },
            images_in_outputs: None,
            max_tools: provider.max_tools,
        }
    }

    /// Sets the API whose demands the wire copy meets. The default is [`Rules::Responses`], the only one with
    /// native tools.
    #[must_use]
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Whether a call's output may hold images. If not, they follow the outputs in a user message.
    /// By default it may where tools are native, and under [`Rules::Messages`].
    #[must_use]
    pub fn images_in_outputs(self, allowed: bool) -> Self {
        Self { images_in_outputs: Some(allowed), ..self }
    }

    /// Whether every call id is sent as nine letters or digits, as Mistral's models need.
    #[must_use]
    pub fn short_call_ids(self, short: bool) -> Self {
        Self { short_call_ids: short, ..self }
    }

    /// Whether a search's hits go by reference under [`Rules::Messages`], which keeps the provider's cache. They then
    /// have `defer_loading`, and the search's output is a `ToolSearchOutput` of `tool_reference` blocks.
    #[must_use]
    pub fn tool_references(self, tool_references: bool) -> Self {
        Self { tool_references, ..self }
    }

    /// Makes the wire copy of a prompt. Its tools are converted once for each [`ToolList`] and search, and each entry
    /// once for as long as its history only grows.
    ///
    /// In the copy, the calls of each response have unique ids and are followed by one output each, in call order.
    /// Reasoning and hosted items that another provider made are left out. An entry that names no provider
    /// counts as this one's.
    ///
    /// For a model that [binds its reasoning](ModelInfo::binds_reasoning), so is reasoning that was made under other
    /// instructions or tools.
    pub fn lower<'a>(&self, prompt: &'a Prompt) -> Lowered<'a> {
        let target = Target {
            form: self.form(),
            rules: self.rules,
            max_tools: self.max_tools,
            tool_references: self.tool_references && self.rules == Rules::Messages,
            reserves_namespaces: self.renames_reserved(),
        };
        let unsearched = prompt.tools.derived(&target, |specs| Searched::new(specs, target));
        let searched = unsearched.after(&prompt.input, target);
        let instructions = prompt.instructions.as_deref().unwrap_or_default();
        let stamps = self.binds_reasoning.then(|| Stamps::new(instructions, searched.digests()));
        let terms = Terms { lowering: self, searched: &searched, stamps: stamps.as_ref() };
        let (settled, open) = settled::lower(&prompt.input, terms);
        Lowered {
            prompt,
            settled,
            open,
            searched,
            stamp: stamps.and_then(Stamps::into_last),
            renames_reserved: target.reserves_namespaces,
        }
    }

    /// A flat name is in no namespace.
    pub(crate) fn renames_reserved(&self) -> bool {
        self.reserves_namespaces && self.form() != Form::Functions
    }

    pub(crate) fn form(&self) -> Form {
        if self.rules == Rules::Responses { self.responses_form } else { Form::Functions }
    }

    pub(crate) fn outputs_hold_images(&self) -> bool {
        self.images_in_outputs.unwrap_or(self.rules == Rules::Messages || self.form() != Form::Functions)
    }
}

/// The wire copy of a prompt's tools and input.
#[derive(Debug)]
pub struct Lowered<'a> {
    prompt: &'a Prompt,
    searched: Arc<Searched>,
    settled: History,
    open: Vec<Entry>,
    stamp: Option<String>,
    renames_reserved: bool,
}

impl<'a> Lowered<'a> {
    /// The prompt that it is a copy of.
    pub fn prompt(&self) -> &'a Prompt {
        self.prompt
    }

    /// The tools to send. While nothing changes this is the same list, so a client can cache its own form
    /// of it with [`ToolList::derived`].
    pub fn tools(&self) -> &ToolList {
        &self.searched.tools.list
    }

    /// The name by which the model calls a tool that it can see in this request, a search's hit included.
    pub fn wire_name(&self, tool: &ToolName) -> Option<ToolName> {
        let WireTools { list, names, found, .. } = &self.searched.tools;
        let renamed = reserved::wire_name(tool).filter(|_| self.renames_reserved);
        let name = names.wire(tool).map(ToolName::plain).or(renamed).unwrap_or_else(|| tool.clone());
        (found.contains(tool) || list.iter().any(|spec| spec.tool_names().contains(&name))).then_some(name)
    }

    /// The conversation to send.
    pub fn input(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> + ExactSizeIterator + Clone {
        self.input_from(0)
    }

    /// The conversation to send, without its first `start` entries.
    pub fn input_from(
        &self,
        start: usize,
    ) -> impl DoubleEndedIterator<Item = &HistoryEntry> + ExactSizeIterator + Clone {
        let settled = self.settled.len();
        (start..settled + self.open.len())
            .map(move |index| self.settled.get(index).unwrap_or_else(|| &self.open[index - settled]))
    }

    /// The start of [`Self::input`] that the conversation's next request will most likely repeat. A client can
    /// [carry](History::carry) its encoding of these entries from one request to the next.
    pub fn settled_input(&self) -> &History {
        &self.settled
    }

    /// The tools that could not be sent, and why.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.searched.tools.diagnostics
    }

    /// Why the request would be refused, and so should not be sent: it has more tools than the provider takes.
    pub fn error(&self) -> Option<&Diagnostic> {
        self.diagnostics().iter().find(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// What lifts the answer to this request.
    pub fn lifter(&self) -> Lifter {
        Lifter::new(Arc::clone(&self.searched.tools.names), self.stamp.clone(), self.renames_reserved)
    }
}
