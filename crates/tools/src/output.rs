use serde_json::Value;
use toolyard_protocol::{
    ContentItem, HistoryEntry, Json, OutputBody, PayloadKind, ResponseItem, ToolList, ToolSearchOutput,
    ToolSpec, TruncationPolicy,
};

use crate::Secrets;
use crate::error::FAILURE_MARKER;
use crate::truncate::{cut_parts, preview, size_in_unit};

/// What a call produced, with a view of it for each reader: the model, a script, post hooks and the log.
///
/// ```
/// use serde_json::json;
/// use toolyard_tools::ToolOutput;
///
/// let output = ToolOutput::text("3 rows").with_value(json!({"rows": 3}));
/// assert_eq!(output.model_text(), "3 rows");
/// assert_eq!(output.value()["rows"], 3);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ToolOutput {
    parts: Vec<ContentItem>,
    found: Option<Vec<Json>>,
    header: String,
    /// Whether the failure marker goes before the header.
    marked: bool,
    value: Option<Json>,
    is_mcp_result: bool,
    hook_view: Option<Json>,
    success: bool,
    external_context: bool,
    already_cut: bool,
    whole: Option<String>,
}

impl ToolOutput {
    /// Text. A script gets it as a string.
    pub fn text(text: impl Into<String>) -> Self {
        Self::content(vec![ContentItem::text(text)])
    }

    /// A value. The model reads it as compact JSON.
    pub fn json(value: impl Into<Json>) -> Self {
        let value = value.into();
        Self::text(value.text()).with_value(value)
    }

    /// Text and images.
    pub fn content(parts: Vec<ContentItem>) -> Self {
        Self {
            parts,
            found: None,
            header: String::new(),
            marked: false,
            value: None,
            is_mcp_result: false,
            hook_view: None,
            success: true,
            external_context: false,
            already_cut: false,
            whole: None,
        }
    }

    /// The result of a tool search: specs that the model can load. Only functions can be results.
    pub fn found_tools(specs: impl IntoIterator<Item = ToolSpec>) -> Self {
        let loadable = specs.into_iter().filter(|spec| !spec.functions().is_empty()).map(|mut spec| {
            spec.functions_mut().iter_mut().for_each(|function| function.defer_loading = true);
            spec
        });
        let specs = ToolList::merge_namespaces(loadable);
        let names: Vec<_> =
            specs.iter().flat_map(ToolSpec::tool_names).map(|name| name.to_string()).collect();
        let found: Vec<_> = specs.iter().map(ToolSpec::to_json).collect();
        Self { found: Some(found), ..Self::text(names.join(", ")) }
    }

    /// Sets what a script receives. It should fit the tool's output schema.
    pub fn with_value(self, value: impl Into<Json>) -> Self {
        Self { value: Some(value.into()), is_mcp_result: false, ..self }
    }

    /// Sets a value that is a whole result of MCP's `tools/call`, and says what the text says. An MCP client gets it as
    /// it is, with its audio and resources, unless the text is replaced or cut.
    pub fn with_mcp_result(self, result: impl Into<Json>) -> Self {
        Self { is_mcp_result: true, ..self.with_value(result) }
    }

    /// The value, while it is [an MCP result](Self::with_mcp_result) that the text stands for.
    pub fn mcp_result(&self) -> Option<&Json> {
        self.value.as_ref().filter(|_| self.is_mcp_result)
    }

    /// Sets what post hooks see, in place of [`Self::value`].
    pub fn with_hook_view(self, view: impl Into<Json>) -> Self {
        Self { hook_view: Some(view.into()), ..self }
    }

    /// Puts a short text before what the model reads. It is never cut, and scripts and hooks do not see it.
    pub fn with_header(self, header: impl Into<String>) -> Self {
        Self { header: header.into(), ..self }
    }

    /// Declares that it holds text from outside, such as a web page.
    pub fn with_external_context(self) -> Self {
        Self { external_context: true, ..self }
    }

    /// Declares that the tool has kept to [`ToolInvocation::output_limit`](crate::ToolInvocation::output_limit)
    /// itself, as one must whose whole output does not fit in memory. It is then not cut a second time.
    pub fn already_cut(self) -> Self {
        Self { already_cut: true, ..self }
    }

    /// Gives the whole of a text that the tool has cut, for the host's `OutputStore`. It is kept once the post hooks
    /// have let the output pass as it is.
    pub fn with_whole_text(self, whole: impl Into<String>) -> Self {
        Self { whole: Some(whole.into()), ..self }
    }

    /// Replaces all that any reader gets of it by `text`.
    pub fn replaced_by(self, text: impl Into<String>) -> Self {
        let Self { marked, success, external_context, .. } = self;
        Self { marked, success, external_context, ..Self::text(text) }
    }

    /// The text without the header, which may say how long the call took.
    pub fn body_text(&self) -> String {
        self.texts().collect::<Vec<_>>().join("\n")
    }

    /// Makes it a failure in someone else's words. The model reads it after a marker, and a script still gets its value.
    pub fn failed(self) -> Self {
        Self { marked: true, ..self.unsuccessful() }
    }

    /// Makes it a failure whose own text says so. A script still gets its value.
    pub fn unsuccessful(self) -> Self {
        Self { success: false, ..self }
    }

    /// Whether the call succeeded.
    pub fn is_success(&self) -> bool {
        self.success
    }

    /// Whether it holds text from outside.
    pub fn has_external_context(&self) -> bool {
        self.external_context
    }

    /// The text that the model reads, before any cut.
    pub fn model_text(&self) -> String {
        self.lead() + &self.body_text()
    }

    /// What a script receives: the value that was set, or else the text.
    pub fn exact_value(&self) -> Json {
        match (&self.value, &self.found) {
            (Some(value), _) => value.clone(),
            (None, Some(found)) => Json::array(found),
            (None, None) => self.body_text().as_str().into(),
        }
    }

    /// [`Self::exact_value`] as a tree, to look into. It may sort keys and round numbers.
    pub fn value(&self) -> Value {
        self.exact_value().to_value()
    }

    /// What post hooks see.
    pub fn exact_hook_view(&self) -> Json {
        self.hook_view.clone().unwrap_or_else(|| self.exact_value())
    }

    /// [`Self::exact_hook_view`] as a tree, to look into. It may sort keys and round numbers.
    pub fn hook_view(&self) -> Value {
        self.exact_hook_view().to_value()
    }

    /// The text, cut to the size that logs and events carry.
    pub fn log_preview(&self) -> String {
        let images = self.parts.iter().filter(|part| matches!(part, ContentItem::InputImage(_)));
        let text = preview(&self.model_text());
        match images.count() {
            0 => text,
            1 => text + "[image]",
            count => format!("{text}[{count} images]"),
        }
    }

    /// Replaces what the model reads, and keeps the value that a script receives.
    pub fn with_model_text(mut self, text: impl Into<String>) -> Self {
        let value = self.value.take().unwrap_or_else(|| self.exact_value());
        let Self { hook_view, marked, success, external_context, .. } = self;
        Self { hook_view, marked, success, external_context, ..Self::text(text).with_value(value) }
    }

    /// Masks secrets in every view.
    pub fn mask(&mut self, secrets: &Secrets) {
        if secrets.is_empty() {
            return;
        }
        for part in &mut self.parts {
            match part {
                ContentItem::InputText(part) | ContentItem::OutputText(part) => {
                    secrets.mask_in_place(&mut part.text)
                }
                ContentItem::Other(part) => secrets.mask_value(part),
                _ => {}
            }
        }
        self.whole.iter_mut().chain([&mut self.header]).for_each(|text| secrets.mask_in_place(text));
        let values = self.found.iter_mut().flatten().chain(&mut self.value).chain(&mut self.hook_view);
        values.for_each(|value| secrets.mask_json(value));
    }

    /// The whole text, if the model will be shown less.
    pub fn take_whole(&mut self, limit: TruncationPolicy) -> Option<String> {
        self.whole.take().or_else(|| self.exceeds(limit).then(|| self.model_text()))
    }

    /// Whether [`Self::into_entry`] will cut it.
    fn exceeds(&self, limit: TruncationPolicy) -> bool {
        !self.already_cut && self.found.is_none() && self.text_bytes() > limit.max_bytes()
    }

    /// What enters the history. `hint` tells the model where the whole of a cut output is.
    pub fn into_entry(
        mut self,
        kind: PayloadKind,
        call_id: &str,
        limit: TruncationPolicy,
        hint: Option<&str>,
    ) -> HistoryEntry {
        if self.exceeds(limit) {
            let total = self.text_bytes();
            cut_parts(&mut self.parts, total, limit);
            let hint = hint.map(|hint| format!(" {hint}")).unwrap_or_default();
            let trailer = format!("\n[The whole output has {}.{hint}]", size_in_unit(total as u64, limit));
            match self.parts.last_mut() {
                Some(ContentItem::InputText(last)) => last.text.push_str(&trailer),
                _ => self.parts.push(ContentItem::text(trailer)),
            }
        } else if let (Some(hint), Some(ContentItem::InputText(last))) = (hint, self.parts.last_mut()) {
            let gap = if last.text.is_empty() || last.text.ends_with('\n') { "" } else { "\n" };
            last.text.push_str(&format!("{gap}[{hint}]"));
        }
        let mut entry = if kind == PayloadKind::ToolSearch {
            let note = self.found.is_none().then(|| self.model_text());
            let tools = self.found.filter(|_| self.success).unwrap_or_default();
            let mut entry = HistoryEntry::new(ResponseItem::ToolSearchOutput(ToolSearchOutput::completed(
                call_id, tools,
            )));
            entry.note = note;
            entry
        } else {
            let lead = self.lead();
            match self.parts.as_mut_slice() {
                _ if lead.is_empty() => {}
                [ContentItem::InputText(only)] => only.text.insert_str(0, &lead),
                _ => self.parts.insert(0, ContentItem::text(lead)),
            }
            HistoryEntry::new(ResponseItem::output(kind, call_id, OutputBody::from(self.parts)))
        };
        entry.failed = !self.success;
        entry
    }

    /// What stands before the body, and is never cut.
    fn lead(&self) -> String {
        format!("{}{}", if self.marked { FAILURE_MARKER } else { "" }, self.header)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match part {
            ContentItem::InputText(content) | ContentItem::OutputText(content) => Some(content.text.as_str()),
            _ => None,
        })
    }

    fn text_bytes(&self) -> usize {
        self.texts().map(str::len).sum()
    }
}
