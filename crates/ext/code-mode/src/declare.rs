//! TypeScript declarations of tools, from their schemas.
//!
//! A schema is read into types, the types are settled into a form that TypeScript accepts, and then
//! printed. Whatever cannot be expressed, or lies past a limit, becomes a wider type and never an error.

mod print;
mod read;
mod settle;
mod syntax;
mod types;

use toolyard_extension_api::{FreeformFormat, Schema, SchemaTree, Subschema, ToolName, ToolSpec};

use print::Printer;
use types::{Definition, Type};

const MAX_DESCRIPTION_BYTES: usize = 64 << 10;
const MCP_RESULT: &str = "type McpResult<T = unknown> = { content: { type: string; text?: string; \
                          [key: string]: unknown }[]; structuredContent?: T; isError?: boolean };\n";

/// One tool, ready for [`render`].
#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    /// The named types that it needs. They start with its name, so no two tools share one.
    pub(crate) types: String,
    /// Its doc comment and signature.
    pub(crate) member: String,
    returns_mcp_result: bool,
}

/// The tool's key in `tools`. Two tools may ask for the same one.
pub(crate) fn script_name(tool: &ToolName) -> String {
    match tool.namespace() {
        Some(namespace) => format!("{namespace}__{}", tool.name()),
        None => tool.name().to_owned(),
    }
}

/// Declares the one tool of `spec`.
pub(crate) fn member(script_name: &str, spec: &ToolSpec) -> Declaration {
    let function = spec.functions().first();
    let parameters = match spec {
        ToolSpec::ToolSearch(search) => Some(&search.parameters),
        _ => function.map(|function| &function.parameters),
    };
    let parameters = parameters.map(Schema::to_tree);
    let output = function.and_then(|function| function.output_schema.as_ref()).map(Schema::to_tree);
    let output = output.as_ref().map(SchemaTree::root);
    let structured = output.and_then(structured_content);

    let mut definitions: Vec<Definition> = Vec::new();
    let mut read = |schema: Option<Subschema<'_>>, hint| {
        schema.map_or(Type::Unknown, |schema| read::schema(schema, hint, &mut definitions))
    };
    let mut input = read(parameters.as_ref().map(SchemaTree::root), "Args");
    let mut result = read(structured.or(output), "Result");
    let [arguments, _] = settle::all(&mut definitions, [&mut input, &mut result]);

    let mut printer = Printer::new(script_name, &definitions, [&input, &result]);
    let parameter = match (spec, printer.print(&input)) {
        (ToolSpec::Freeform(_), _) => "input: string".to_owned(),
        (_, input) if input == "unknown" => "args?: Record<string, unknown>".to_owned(),
        (_, input) if arguments.allows_empty_object => format!("args?: {input}"),
        (_, input) => format!("args: {input}"),
    };
    let result = match (structured, printer.print(&result)) {
        (None, result) => result,
        (Some(_), result) if result == "unknown" => "McpResult".to_owned(),
        (Some(_), result) => format!("McpResult<{result}>"),
    };
    let (comment, key) = (syntax::comment(&description(spec)), syntax::key(script_name));
    let line_end = if comment.is_empty() { "" } else { "\n" };
    Declaration {
        member: format!("{comment}{line_end}{key}({parameter}): Promise<{result}>;"),
        types: printer.named_types(),
        returns_mcp_result: structured.is_some(),
    }
}

/// The types, and then `declare const tools: { … };`.
pub(crate) fn render(declarations: &[Declaration]) -> String {
    let mut text = String::new();
    if declarations.iter().any(|declaration| declaration.returns_mcp_result) {
        text += MCP_RESULT;
    }
    text.extend(declarations.iter().map(|declaration| declaration.types.as_str()));
    text += "declare const tools: {\n";
    text.extend(declarations.iter().flat_map(|declaration| [declaration.member.as_str(), "\n"]));
    text + "};"
}

fn description(spec: &ToolSpec) -> String {
    let mut text = syntax::shortened(spec.description(), MAX_DESCRIPTION_BYTES);
    // A model that calls only from scripts sees the grammar nowhere else.
    if let ToolSpec::Freeform(freeform) = spec
        && let FreeformFormat::Grammar(grammar) = &freeform.format
    {
        let definition = syntax::shortened(&grammar.definition, MAX_DESCRIPTION_BYTES);
        text += &format!("\nThe input must match this {} grammar:\n{definition}", grammar.syntax);
    }
    text
}

/// The schema of `structuredContent`, if `output` is that of an MCP tool's result.
fn structured_content(output: Subschema<'_>) -> Option<Subschema<'_>> {
    let block = output.property("content")?.item(0)?;
    let is_result = output.named("properties").count() == 3
        && output.property("isError")?.has_type("boolean")
        && block.property("type")?.has_type("string")
        && block.property("text")?.has_type("string")
        && output.required().eq(["content"]);
    output.property("structuredContent").filter(|_| is_result)
}
