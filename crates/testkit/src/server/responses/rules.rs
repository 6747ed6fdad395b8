//! What the Responses API refuses, beyond calls and outputs that do not pair up.

use std::collections::{HashMap, HashSet};

use crate::server::api::Incoming;
use crate::server::choice::{self, Form};
use crate::server::field::{Checked, Field};
use crate::server::{content, schema};

const MAX_NAME: usize = 128;
const MAX_NAMESPACE: usize = 64;
const MAX_CALL_ID: usize = 64;
const MAX_OUTPUT: usize = 10 << 20;

/// The rules that depend on the model or a header, and those of `tool_choice`.
pub(super) fn check(Incoming { body, model, name, http, .. }: &Incoming<'_>) -> Checked {
    let lite = http.header("x-openai-internal-codex-responses-lite").is_some();
    if lite && body.value["reasoning"]["context"] != "all_turns" {
        return Err(
            "X-OpenAI-Internal-Codex-Responses-Lite requires `reasoning.context` to be `all_turns`.".into()
        );
    }
    let lacks_search = model.gpt_in(..(5, 4)) || (model.gpt_in(..=(5, 4)) && model.has("nano"));
    let mut declared = Vec::new();
    for holder in std::iter::once(body).chain(&content::items(body)) {
        for tool in holder.get("tools").list()? {
            if lacks_search && tool.kind() == "tool_search" {
                return Err(format!("Tool 'tool_search' is not supported with {name}."));
            }
            let members = tool.get("tools").list()?;
            if model.gpt_in((5, 6)..) {
                members.iter().try_for_each(|member| not_reserved(&tool, member))?;
            }
            declared.extend(members.into_iter().chain([tool]));
        }
    }
    if model.is_gpt() {
        declared.iter().try_for_each(|tool| schema::no_look_around(&tool.get("parameters")))?;
        schema::no_look_around(&body.get("text").get("format").get("schema"))?;
    }
    choice::check(&body.get("tool_choice"), &declared, Form::Flat)
}

/// Only OpenAI's own schemas pass under these names, and here none does.
fn not_reserved(namespace: &Field<'_>, function: &Field<'_>) -> Checked {
    match (namespace.get("name").text()?, function.get("name").text()?) {
        (space @ "web", name @ "run")
        | (space @ "image_gen", name @ "imagegen")
        | (space @ "collaboration", name) => Err(format!(
            "Invalid Value: 'tools'. Function '{space}.{name}' is reserved for use by this model \
                 and must match the configured schema."
        )),
        _ => Ok(()),
    }
}

/// `reasoned` has, by item id, the reasoning item that each call came after.
pub(super) fn form(body: &Field<'_>, reasoned: &HashMap<String, String>) -> Checked {
    let offered = body.get("tools").list()?;
    tools(&offered)?;
    if !offered.iter().any(|tool| tool.kind() == "tool_search") {
        for tool in &offered {
            for function in tool.get("tools").list()?.iter().chain([tool]) {
                let deferred = function.value["defer_loading"] == true;
                function.require(!deferred, "a deferred tool needs a `tool_search` tool")?;
            }
        }
    }
    let input = body.get("input");
    let items = if input.value.is_string() { Vec::new() } else { input.list()? };
    let mut reasoning = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        let id = item.value["id"].as_str().unwrap_or_default();
        match item.kind() {
            "additional_tools" | "tool_search_output" => tools(&item.get("tools").list()?)?,
            "function_call" | "custom_tool_call" => {
                call(item)?;
                if let Some(needed) = reasoned.get(id).filter(|needed| !reasoning.contains(needed.as_str())) {
                    return item.refuse(format_args!("the call came without its reasoning item `{needed}`"));
                }
            }
            "function_call_output" | "custom_tool_call_output" => {
                item.get("call_id").sized(MAX_CALL_ID)?;
                let output = item.get("output");
                match output.value.as_str() {
                    Some("") => {}
                    Some(_) => drop(output.sized(MAX_OUTPUT)?),
                    None => output.require(output.value.is_array(), "expected a string or a list")?,
                }
            }
            "reasoning" => {
                reasoning.insert(id);
                item.require(item.value["summary"].is_array(), "a reasoning item needs a `summary` list")?;
                let followed = items.get(index + 1).is_some_and(|next| {
                    let kind = next.kind();
                    kind == "reasoning" || kind.ends_with("_call") || next.value["role"] == "assistant"
                });
                let fault = "of type 'reasoning' was provided without its required following item.";
                item.require(followed, format_args!("Item '{id}' {fault}"))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn call(item: &Field<'_>) -> Checked {
    item.get("call_id").sized(MAX_CALL_ID)?;
    item.get("name").name(MAX_NAME)?;
    item.get(if item.kind() == "function_call" { "arguments" } else { "input" }).text()?;
    let namespace = item.get("namespace");
    if namespace.is_set() {
        namespace.name(MAX_NAMESPACE)?;
    }
    Ok(())
}

fn tools(list: &[Field<'_>]) -> Checked {
    let (mut names, mut namespaces) = (HashSet::new(), HashSet::new());
    for tool in list {
        match tool.kind() {
            "function" => {
                tool.get("name").new_name(MAX_NAME, &mut names)?;
                schema::openai(&tool.get("parameters"), tool.value["strict"] == true)?;
            }
            "custom" => {
                tool.get("name").new_name(MAX_NAME, &mut names)?;
                let format = tool.get("format");
                if format.kind() == "grammar" {
                    let syntax = format.get("syntax");
                    syntax
                        .require(matches!(syntax.text()?, "lark" | "regex"), "expected `lark` or `regex`")?;
                }
            }
            "namespace" => {
                tool.get("name").new_name(MAX_NAMESPACE, &mut namespaces)?;
                tool.get("description").text()?;
                tools(&tool.get("tools").filled_list()?)?;
            }
            _ => {}
        }
    }
    Ok(())
}
