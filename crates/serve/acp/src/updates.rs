//! Turns a thread's updates into `session/update`.

use std::path::PathBuf;

use serde_json::{Value, json};
use toolyard_extension_api::{Event, EventKind, PlanStep};
use toolyard_serve_threads::{At, Item, Screen, Stream, Update};

use crate::calls;
use crate::editor::Editor;

pub(crate) struct Reporter {
    editor: Editor,
    folder: PathBuf,
    context_window: Option<u64>,
}

impl Screen for Reporter {
    fn show(&mut self, at: At<'_>, update: Update<'_>) {
        let id = |call_id: &str| calls::id_in(at.root, at.thread, call_id);
        let (kind, fields) = match update {
            Update::Started(Item::Call(call)) => {
                ("tool_call", calls::whole(&id(&call.id), call, &self.folder))
            }
            Update::Revealed(Item::Call(call)) => {
                ("tool_call_update", calls::whole(&id(&call.id), call, &self.folder))
            }
            Update::Completed(Item::Call(call)) => {
                ("tool_call_update", calls::ending(json!({"toolCallId": id(&call.id)}).into(), call))
            }
            // A child's words are for its parent.
            Update::Delta { id, stream, text } if at.thread == at.root => match stream {
                Stream::Message => ("agent_message_chunk", chunk(id, text).into()),
                Stream::Thought => ("agent_thought_chunk", chunk(id, text).into()),
            },
            Update::Event(event) => return self.event(at, event),
            _ => return,
        };
        self.editor.update(at.root, kind, fields);
    }
}

impl Reporter {
    pub(crate) fn new(editor: Editor, folder: PathBuf, context_window: Option<u64>) -> Self {
        Self { editor, folder, context_window }
    }

    fn event(&self, at: At<'_>, event: &Event) {
        match &event.kind {
            EventKind::Diagnostic(problem) => self.editor.warn(at.root, &problem.message),
            _ if at.thread != at.root => {}
            EventKind::Retrying(retry) => {
                self.editor.warn(at.root, &format!("the model is asked again: {}", retry.reason));
            }
            EventKind::PlanUpdated(update) => {
                let entry = |step: &PlanStep| json!({"content": step.step, "priority": "medium", "status": step.status});
                self.editor.update(
                    at.root,
                    "plan",
                    json!({"entries": update.plan.iter().map(entry).collect::<Value>()}),
                );
            }
            EventKind::TokenCount(count) => {
                let used = count.usage.input_tokens.saturating_add(count.usage.output_tokens);
                if let Some(size) = self.context_window {
                    self.editor.update(at.root, "usage_update", json!({"used": used, "size": size}));
                }
            }
            _ => {}
        }
    }
}

pub(crate) fn chunk(id: &str, text: &str) -> Value {
    json!({"messageId": id, "content": {"type": "text", "text": text}})
}
