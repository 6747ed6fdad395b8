//! Signs thinking, and checks it when it comes back.
//!
//! A signature holds digests of the block's text, of all that came before it but thinking, and of the thinking block
//! before it. The server keeps no state for this, so a thread can go on with a second server.

use serde_json::Value;
use toolyard_extension_api::{ModelEvent, ResponseItem};

use crate::reply::Beat;
use crate::server::api::Incoming;
use crate::server::field::Checked;
use crate::server::flatten::reasoning;
use crate::server::segment::{Place, digest, replayed};

pub(super) const INVALID_SIGNATURE: &str = "Invalid `signature` in `thinking` block.";
pub(super) const BOUND_ELSEWHERE: &str = "The block is bound to a different conversation. Remove the block, or set \
                                          `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".";
const UNSCRIPTED_SUMMARY: &str = "Thinking about the next step.";

/// What the next thinking block is bound to.
#[derive(Default)]
pub(super) struct Binding {
    prefix: u64,
    /// Of the signature of the last thinking block.
    previous: Option<u64>,
}

impl Binding {
    /// Checks each thinking block of a request, and gives the binding at its end.
    pub(super) fn after(request: &Incoming<'_>) -> Checked<Self> {
        let binds = request.model.claude_in((5, 1)..);
        let drops =
            request.body.value["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
        let mut binding = Self::default();
        for segment in &request.segments {
            match segment.place {
                // A sum, so that the order of the tools does not count.
                Place::Tool => binding.prefix = binding.prefix.wrapping_add(segment.digest),
                Place::Item(message, block) if segment.value["type"] == "thinking" => {
                    let fault = |cause| {
                        Err(format!("messages.{message}.content.{block}: {INVALID_SIGNATURE} {cause}"))
                    };
                    let [text, signature] =
                        ["thinking", "signature"].map(|key| segment.value[key].as_str().unwrap_or_default());
                    if !signature.starts_with(&seal(text)) {
                        return fault("The block was changed, or another provider made it.");
                    }
                    // The oldest blocks may be left out, so the first that is sent may follow any.
                    let expected = binding.signature(text);
                    if !binds
                        || signature == expected
                        || binding.previous.is_none() && signature.starts_with(&expected)
                    {
                        binding.previous = Some(digest(signature));
                    } else if !drops {
                        return fault(BOUND_ELSEWHERE);
                    }
                }
                _ => binding.extend(segment.digest),
            }
        }
        Ok(binding)
    }

    /// Signs the next block of a response.
    pub(super) fn sign(&mut self, text: &str) -> String {
        let signature = self.signature(text);
        self.previous = Some(digest(&signature));
        signature
    }

    /// Passes a block of the response that is no thinking.
    pub(super) fn pass(&mut self, block: &Value) {
        self.extend(replayed(block));
    }

    fn extend(&mut self, block: u64) {
        self.prefix = digest((self.prefix, block));
    }

    fn signature(&self, text: &str) -> String {
        let previous = self.previous.map(|previous| format!("{previous:016x}")).unwrap_or_default();
        format!("{}{:016x}{previous}", seal(text), self.prefix)
    }
}

fn seal(text: &str) -> String {
    format!("signed{:016x}", digest(text))
}

/// Opens the response with thinking where the real model would, unless the script has some of its own.
pub(super) fn add_unscripted(request: &Incoming<'_>, beats: &mut Vec<Beat>) {
    let (model, settings) = (&request.model, request.body.get("thinking"));
    let thinks = match settings.kind() {
        "" => model.claude_in((5, 0)..),
        mode => model.is_claude() && matches!(mode, "enabled" | "adaptive"),
    };
    let scripted = beats.iter().any(|beat| {
        matches!(
            beat,
            Beat::Event(ModelEvent::ReasoningDelta(_) | ModelEvent::Item(ResponseItem::Reasoning(_)))
        )
    });
    let is_content =
        |beat: &Beat| matches!(beat, Beat::Event(event) if !matches!(event, ModelEvent::Completed(_)));
    if let Some(first) = beats.iter().position(is_content).filter(|_| thinks && !scripted) {
        let shown =
            settings.value["display"].as_str().map_or(!model.claude_in((4, 7)..), |form| form != "omitted");
        let thought = reasoning(if shown { UNSCRIPTED_SUMMARY } else { "" });
        beats.insert(first, Beat::Event(ModelEvent::Item(thought)));
    }
}
