//! What one model at one provider can carry.

use toolyard_protocol::{ModelInfo, ProviderInfo, ToolShapes};

use crate::Rules;
use crate::target::Form;

/// What one model at one provider can carry.
///
/// # Tool shapes
///
/// Only Responses with `native_tools` carries these as they are. Elsewhere:
///
/// | Declared | Sent |
/// |---|---|
/// | `clock.curr_time` | The function `clock__curr_time`. A name that is over 64 bytes, has an illegal character or collides ends in a hash, whatever the order of the list. A namespace's description is added to its first function |
/// | A freeform tool | A function of one string, `input`, with the grammar in its description. The grammar is not enforced. Argument deltas come back as raw text |
/// | Tool search | The function `tool_search`, and its hits as functions |
/// | An image in an output | A user message after the outputs. On Messages it stays in the output |
/// | Hosted web search | Nothing; the host gets a diagnostic |
///
/// A model without image input gets a note in place of each image. Blank text is left out, and a user message with
/// nothing else reads `[An empty message.]`.
///
/// For a model with `reserves_namespaces`, the native namespaces `web`, `image_gen` and `collaboration` end in
/// `_tools` on the wire.
///
/// # Search hits
///
/// | Where | A hit is declared | The prompt cache |
/// |---|---|---|
/// | Responses with `native_tools` | In the search's output | Holds |
/// | Messages with `native_tools` and no `max_tools`, as on `anthropic` | At the end of `tools` with `defer_loading`. The output has a `tool_reference` to it | Holds |
/// | Elsewhere, or for a model without native tools | At the end of `tools`, in the order found. The output names it | Misses once for each search that finds a new tool |
///
/// # Schemas
///
/// | Declared | Sent | Where |
/// |---|---|---|
/// | An object without `properties`, an array without `items` | An empty one | Everywhere |
/// | `anyOf`, `oneOf`, `allOf` or `$ref` at the root | One object with the properties of every branch, up to 16 levels and 1,024 branches. Alternative `required` lists go into its description | Everywhere |
/// | `enum`, `const` or `not` at the root; an unknown `type`; a `$ref` that is external or points at nothing | Left out | Everywhere |
/// | A list as `items`; a boolean `exclusiveMinimum` or `exclusiveMaximum` | The spelling of draft 2020-12 | Everywhere |
/// | A `pattern` with a look-around, a back-reference or a Unicode class, also as a key of `patternProperties` or inside `not` | Words in the description | Everywhere |
/// | A length or item bound over 1,000; a `pattern` that is unanchored or has an escape, or a lazy or counted repetition | Words in the description, because servers that build grammars refuse them | Without native tools |
/// | A parameter name that is not 1 to 64 letters, digits, `_`, `.` or `-` | Words in the description, with additional properties allowed | Messages |
/// | Parameters that cannot be an object | The tool is left out, with a diagnostic that names it | Everywhere |
///
/// # Call ids
///
/// An id is kept if no earlier call has it and it has only letters, digits, `_` and `-`: at most 40 on Chat
/// Completions, else 64. Any other is replaced, in the call and its output, by a hash that is the same in every
/// request. With `short_call_ids`, every id is nine letters or digits.
///
/// # Order
///
/// - The calls of a response are followed by one output each, in call order, and then by whatever came between.
/// - A call without an output gets a failed one, which says that its effect is unknown. An output without a call is
///   left out.
/// - On Chat Completions and Messages, a response's text comes before its calls. On Messages, nothing moves past a
///   thinking block.
/// - Without native tools, arguments that are not a JSON object are replayed as `{}`.
///
/// # Reasoning
///
/// Reasoning, signatures, hosted items and item ids go back only to the provider whose id is on the history entry,
/// or to any if it has none. Reasoning also goes back only over the API that made it, and is left out if no item of
/// the model followed it or its binding no longer holds.
///
/// A model with `binds_reasoning`, such as Claude from 5.1 on, refuses its reasoning once anything before it has
/// changed. Each such item is stamped with a digest of the instructions, the listed tools and the hits before it,
/// and is sent only while that holds. An edit of the history drops the bound reasoning that follows it.
///
/// To spare that reasoning, a hit that its MCP server no longer lists stays in the request, and its calls fail. One
/// that the host removes is still taken out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lowering {
    pub(crate) provider: String,
    pub(crate) rules: Rules,
    pub(crate) reads_images: bool,
    pub(crate) short_call_ids: bool,
    pub(crate) binds_reasoning: bool,
    pub(crate) reserves_namespaces: bool,
    pub(crate) tool_references: bool,
    responses_form: Form,
    images_in_outputs: Option<bool>,
    pub(crate) max_tools: Option<usize>,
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
