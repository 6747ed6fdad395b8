use std::sync::Arc;

use toolyard_protocol::{Diagnostic, History, HistoryEntry, Prompt, Severity, ToolList, ToolName};

use crate::binding::Stamps;
use crate::input::{Entry, Terms};
use crate::search::Searched;
use crate::settings::Lowering;
use crate::target::Target;
use crate::tools::WireTools;
use crate::{Lifter, Rules, reserved, settled};

/// The wire copy of a prompt's tools and input.
#[derive(Debug)]
pub struct Lowered<'a> {
    pub(crate) prompt: &'a Prompt,
    pub(crate) searched: Arc<Searched>,
    pub(crate) settled: History,
    pub(crate) open: Vec<Entry>,
    pub(crate) stamp: Option<String>,
    pub(crate) renames_reserved: bool,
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

impl Lowering {
    /// Makes the wire copy of a prompt. Its tools are converted once for each [`ToolList`](toolyard_protocol::ToolList) and search, and each entry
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
}
