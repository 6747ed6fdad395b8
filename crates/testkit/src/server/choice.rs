//! `tool_choice` on the two OpenAI APIs. Chat Completions nests each payload under its type, and Responses does not.

use super::field::{Checked, Field};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Flat,
    Nested,
}

impl Form {
    fn payload<'a>(self, entry: &Field<'a>) -> Field<'a> {
        if self == Self::Nested { entry.get(entry.kind()) } else { entry.clone() }
    }
}

/// `tools` has every declared tool, and the members of each namespace too.
pub(super) fn check(choice: &Field<'_>, tools: &[Field<'_>], form: Form) -> Checked {
    match choice.value.as_str() {
        _ if !choice.is_set() => Ok(()),
        Some("none" | "auto") => Ok(()),
        Some("required") => choice.require(!tools.is_empty(), "`required` is allowed only with `tools`"),
        Some(other) => choice.refuse(format_args!("expected `none`, `auto` or `required`, not `{other}`")),
        None if choice.kind() == "allowed_tools" => {
            let allowed = form.payload(choice);
            let mode = allowed.get("mode");
            mode.require(matches!(mode.text()?, "auto" | "required"), "expected `auto` or `required`")?;
            allowed.get("tools").filled_list()?.iter().try_for_each(|entry| declared(entry, tools, form))
        }
        None => declared(choice, tools, form),
    }
}

fn declared(entry: &Field<'_>, tools: &[Field<'_>], form: Form) -> Checked {
    let kind = entry.get("type").text()?;
    let named = matches!(kind, "function" | "custom" | "namespace");
    let name = if named { Some(form.payload(entry).get("name").text()?) } else { None };
    let is_it = |tool: &Field<'_>| {
        tool.kind() == kind && name.is_none_or(|name| form.payload(tool).value["name"] == name)
    };
    let fault = format_args!("Tool choice '{}' not found in 'tools' parameter.", name.unwrap_or(kind));
    entry.require(tools.iter().any(is_it), fault)
}
