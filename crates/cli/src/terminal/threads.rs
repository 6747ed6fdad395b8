//! Saved threads, as a person reads them.

use toolyard::TokenUsage;
use toolyard::threads::{ThreadSummary, Transcript, TranscriptItem};
use toolyard::tools::Secrets;
use toolyard_config::resume_arguments;

use super::output::one_line;
use super::{ResumeCommand, table, waiting};

/// How much of a first prompt a list shows, in characters.
const PROMPT: usize = 60;

pub(crate) fn list(threads: &[ThreadSummary]) -> String {
    let head = ["ID", "UPDATED", "STATUS", "USAGE", "FOLDER", "FIRST PROMPT"].map(String::from);
    let rows = threads.iter().map(|thread| {
        let (id, status) = (thread.id.clone(), thread.status.to_string());
        [
            id,
            time(thread.updated_at),
            status,
            usage(&thread.usage),
            folder(thread).into(),
            first_prompt(thread),
        ]
    });
    table([head].into_iter().chain(rows))
}

/// With a number for each, to pick one by.
pub(crate) fn choices(threads: &[ThreadSummary]) -> String {
    table((1_u32..).zip(threads).map(|(number, thread)| {
        [number.to_string(), time(thread.updated_at), thread.status.to_string(), first_prompt(thread)]
    }))
}

/// What was said in the last turn, to take up the conversation by.
pub(crate) fn last_words(transcript: &Transcript) -> String {
    let items = transcript.turns.last().map_or(&[][..], |turn| &turn.items);
    let asked = items.iter().find(|item| matches!(item, TranscriptItem::Input { .. }));
    let answered = items.iter().rfind(|item| matches!(item, TranscriptItem::Message { .. }));
    asked.into_iter().chain(answered).map(item).collect()
}

/// What a turn has cost, beside its thread.
pub(crate) fn spending(turn: &TokenUsage, thread: &TokenUsage, tokens_left: Option<u64>) -> String {
    let cached = Some(turn.cached_input_tokens)
        .filter(|cached| *cached > 0)
        .map(|cached| format!(" ({cached} cached)"));
    let (cost, left) = (
        turn.cost.map(|cost| format!(", {cost}")),
        tokens_left.map(|left| format!(" Room for {left} more.")),
    );
    let [cached, cost, left] = [cached, cost, left].map(Option::unwrap_or_default);
    format!(
        "{} tokens in{cached}, {} out{cost}. Thread: {}.{left}",
        turn.input_tokens,
        turn.output_tokens,
        usage(thread)
    )
}

fn first_prompt(thread: &ThreadSummary) -> String {
    let mut prompt: String = thread.first_prompt.chars().take(PROMPT).collect();
    prompt.extend((prompt.len() < thread.first_prompt.len()).then_some('…'));
    prompt
}

pub(crate) fn show(transcript: &Transcript) -> String {
    let thread = &transcript.summary;
    let facts = [
        ("Thread:", thread.id.clone()),
        ("Folder:", folder(thread).into()),
        ("Status:", thread.status.to_string()),
        ("Usage:", usage(&thread.usage)),
    ];
    let facts = facts.into_iter().chain(thread.parent.clone().map(|parent| ("Parent:", parent)));
    let mut text = table(facts.map(|(name, value)| [name.to_owned(), value]));
    for (number, turn) in (1..).zip(&transcript.turns) {
        text += &format!("\nTurn {number}, {}: {}\n", time(turn.started_at), turn.status);
        text.extend(turn.items.iter().map(item));
        text.extend(turn.error.as_deref().map(|error| quote("Error:", error)));
    }
    match &thread.parent {
        Some(parent) if !transcript.questions.is_empty() => {
            text + &format!(
                "\nA call waits. To answer it, see `toolyard threads show {}`.\n",
                one_line(parent)
            )
        }
        _ => {
            let options = ["--suspend".to_owned()].into_iter().chain(resume_arguments(&thread.restrictions));
            text + &waiting(
                &transcript.questions,
                &ResumeCommand::with_options(options).of(&thread.id, &Secrets::default()),
            )
        }
    }
}

fn item(item: &TranscriptItem) -> String {
    match item {
        TranscriptItem::Input { text } => quote("User:", text),
        TranscriptItem::Message { text } => quote("Model:", text),
        TranscriptItem::Call { call_id, tool, input, answer, output, failed, .. } => {
            let is_denied = answer.as_ref().is_some_and(|answer| answer.denial().is_some());
            let ending = match output {
                Some(output) if is_denied => quote("Denied:", output),
                Some(output) if *failed => quote("Failed:", output),
                Some(output) => quote("Output:", output),
                None => "No output. If it has started, it may have taken effect.\n".into(),
            };
            quote(&format!("Call {call_id}, {tool}:"), input) + &ending
        }
        TranscriptItem::Compacted => "The conversation was compacted.\n".into(),
        _ => String::new(),
    }
}

/// Only our own lines start at the margin.
fn quote(head: &str, text: &str) -> String {
    text.trim_end().lines().fold(one_line(head) + "\n", |all, line| all + "  | " + line + "\n")
}

fn folder(thread: &ThreadSummary) -> &str {
    thread.folder.as_deref().unwrap_or("-")
}

fn usage(usage: &TokenUsage) -> String {
    let cost = usage.cost.map(|cost| format!(", {cost}")).unwrap_or_default();
    format!("{} tokens{cost}", usage.input_tokens.saturating_add(usage.output_tokens))
}

fn time(seconds: u64) -> String {
    let known = i64::try_from(seconds).ok().filter(|seconds| *seconds > 0);
    let time = known.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    time.map_or("time unknown".into(), |time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
}
