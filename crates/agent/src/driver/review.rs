//! Whether a reply can be the turn's answer.

use toolyard_core::PlannedTools;
use toolyard_extension_api::{
    Completion, Diagnostic, Json, ResponseItem, Schema, SchemaCheck, SchemaError, StopReason, ToolChoice,
    ToolName,
};
use toolyard_thread::{Flaw, FlawKind, ThreadState};

use super::run::{Attempt, Run};
use crate::input::Parse;

/// How models start a call in their own markup, which a server without a tool parser passes on as text.
const CALL_MARKUP: [&str; 7] = [
    "<tool_call>",
    "<function=",
    "<invoke name=",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call_begin|>",
    "<｜tool▁call▁begin｜>",
];

/// What a response has held so far.
#[derive(Default)]
pub(super) struct Reply {
    /// Its last message that has any text.
    text: String,
    has_calls: bool,
    /// Whether it has anything but reasoning and blank text.
    has_substance: bool,
}

impl Reply {
    /// Gives the item's text, if it is a message that has any.
    pub(super) fn add(&mut self, item: &ResponseItem) -> Option<String> {
        self.has_calls |= item.call_kind().is_some();
        let ResponseItem::Message(message) = item else {
            self.has_substance |= !matches!(item, ResponseItem::Reasoning(_));
            return None;
        };
        self.has_substance |=
            message.content.iter().any(|part| part.as_text().is_none_or(|text| !text.trim().is_empty()));
        Some(message.text()).filter(|text| !text.is_empty()).inspect(|text| self.text.clone_from(text))
    }
}

/// What is wrong with a whole response, if anything. The host is warned of a slip.
pub(super) fn review(run: &Run<'_>, attempt: &Attempt, reply: &Reply, end: &Completion) -> Option<Flaw> {
    let (schema, wants_only_answer, asks_again) = run.thread.read(|state: &ThreadState| {
        (
            state.turn().and_then(|turn| turn.output_schema.clone()),
            state.wants_only_answer(),
            state.tolerates_slip(),
        )
    });
    if end.stop == StopReason::ContentFilter || (reply.has_calls && !wants_only_answer) {
        return None;
    }
    // No server enforces all of every schema.
    let misfit = match schema {
        Some(schema) => Some(misfit(&schema, run.parse, &reply.text)?),
        None => None,
    };
    let Some(slip) = slip(attempt, reply, end).filter(|_| end.stop == StopReason::Finished) else {
        return misfit;
    };
    if !asks_again && misfit.is_some() {
        return misfit;
    }
    let sequel =
        if asks_again { "it is asked again" } else { "it has been asked twice more, so the turn ends here" };
    run.turn.emit(Diagnostic::warning(format!("{}; {sequel}", slip.fault)));
    Some(slip)
}

fn slip(attempt: &Attempt, reply: &Reply, end: &Completion) -> Option<Flaw> {
    let flaw =
        |kind, fault: &str, ask: &str| Some(Flaw { kind, fault: fault.to_owned(), ask: ask.to_owned() });
    let may_call = attempt.control.tool_choice != ToolChoice::None;
    if !reply.has_substance {
        flaw(
            FlawKind::Empty,
            "the model's reply is empty",
            "Your reply was empty. Go on with the task, or give your answer.",
        )
    } else if may_call && let Some(tool) = written_call(&reply.text, attempt.router.plan()) {
        flaw(
            FlawKind::LostCall,
            &format!(
                "the model wrote a call of `{tool}` as text, which is not run (the server may lack a tool parser)"
            ),
            &format!(
                "You wrote a call of `{tool}` as text, and it did not run. Make it as a real tool call."
            ),
        )
    } else if may_call && end.announces_calls {
        flaw(
            FlawKind::LostCall,
            "the response announced a tool call, and none arrived",
            "No tool call arrived with your reply. If you meant to make one, make it now; otherwise give your answer.",
        )
    } else {
        None
    }
}

/// How `text` misses `schema`, if it does. A schema that does not compile rules nothing out.
fn misfit(schema: &Schema, parse: Option<Parse>, text: &str) -> Option<Flaw> {
    let fault = match Json::parse(text).map(|answer| SchemaCheck::new(schema.clone()).validate(answer)) {
        Err(error) => format!("it is not bare JSON ({error})"),
        Ok(Err(SchemaError::Mismatch(fault))) => fault,
        Ok(_) => parse?(text).err()?.to_string(),
    };
    let ask =
        format!("Your answer does not fit its schema: {fault}. Give it again, as JSON and nothing else.");
    Some(Flaw { kind: FlawKind::Misfit, fault, ask })
}

/// The planned tool in whose markup `text` ends. In a code fence, or with words after it, it may be a quotation.
fn written_call<'a>(text: &'a str, plan: &PlannedTools) -> Option<&'a str> {
    let text = Some(text.trim_end()).filter(|text| text.ends_with(['>', '}', ']']))?;
    let (start, markup) =
        CALL_MARKUP.iter().filter_map(|markup| Some((text.rfind(markup)?, markup))).max()?;
    let is_fence = |line: &&str| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
    if text[..start].lines().filter(is_fence).count() % 2 == 1 {
        return None;
    }
    let is_name_part = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let words = text[start + markup.len()..].split(|c| !is_name_part(c)).filter(|word| !word.is_empty());
    // The name comes first, or after a word that announces it.
    let before = ["name"].into_iter().chain(words.clone());
    let mut names =
        before.zip(words).filter(|(before, _)| matches!(*before, "name" | "sep")).map(|(_, name)| name);
    names.find(|name| {
        let name = name.strip_prefix("functions.").unwrap_or(name);
        let mut splits =
            name.match_indices("__").map(|(at, _)| ToolName::namespaced(&name[..at], &name[at + 2..]));
        plan.get(name).is_some() || splits.any(|name| plan.get(name).is_some())
    })
}
