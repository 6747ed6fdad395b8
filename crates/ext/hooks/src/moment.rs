//! A configured command at a moment of a thread.

use std::sync::Arc;
use std::time::Duration;

use toolyard_extension_api::{
    Json, Message, OnPrompt, OnStop, StartCause, StepContext, ThreadHook, ToolError, async_trait, json,
};

use crate::answer::{Answer, Verdict};
use crate::config::Handler;
use crate::input::Fields;
use crate::point::Point;
use crate::run::{Occasion, run};
use crate::settings::{HOOKS, Settings};

pub(crate) struct MomentHook {
    pub(crate) handler: Handler,
    pub(crate) settings: Arc<Settings>,
}

impl MomentHook {
    /// Runs the command if it is for this event and matches `subject`.
    async fn ask(
        &self,
        step: &StepContext,
        point: Point,
        subject: &str,
        fields: impl FnOnce() -> Fields,
    ) -> Result<Answer, ToolError> {
        if self.handler.point != point || !step.enabled(HOOKS) || !self.handler.matcher.spells(subject) {
            return Ok(Answer::default());
        }
        run(&self.handler, &self.settings, Occasion::Moment(step), fields()).await
    }
}

/// Its role, if it is a child's step.
fn child(step: &StepContext) -> Option<&str> {
    Some(&step.settings().role).filter(|role| role.depth() > 0).map(|role| role.name())
}

fn masked(step: &StepContext, text: &str) -> Json {
    step.thread().secrets().mask(text).as_ref().into()
}

fn trigger(is_requested: bool) -> &'static str {
    if is_requested { "manual" } else { "auto" }
}

#[async_trait]
impl ThreadHook for MomentHook {
    async fn started(&self, step: &StepContext, cause: StartCause) -> Result<Option<String>, ToolError> {
        let source = match cause {
            StartCause::New => "startup",
            StartCause::Resumed => "resume",
            StartCause::Compacted => "compact",
            _ => "clear",
        };
        let answer = match (child(step), cause) {
            (None, _) => {
                self.ask(step, Point::SessionStart, source, || vec![("source", source.into())]).await?
            }
            (Some(role), StartCause::New | StartCause::Resumed) => {
                self.ask(step, Point::SubagentStart, role, Vec::new).await?
            }
            _ => Answer::default(),
        };
        Ok(answer.context)
    }

    async fn prompt(&self, step: &StepContext, input: &Message) -> Result<OnPrompt, ToolError> {
        let answer =
            self.ask(step, Point::Prompt, "", || vec![("prompt", masked(step, &input.text()))]).await?;
        Ok(match answer.verdict {
            Verdict::Block(reason) | Verdict::Stop(reason) => OnPrompt::Block(reason),
            _ => answer.context.map_or(OnPrompt::Allow, OnPrompt::AddContext),
        })
    }

    async fn stopping(&self, step: &StepContext, answer: &str, sent_back: u32) -> Result<OnStop, ToolError> {
        let (point, role) = child(step).map_or((Point::Stop, ""), |role| (Point::SubagentStop, role));
        let fields = || {
            let mut fields: Fields = vec![
                ("stop_hook_active", json!(sent_back > 0).into()),
                ("last_assistant_message", masked(step, answer)),
            ];
            fields.extend((point == Point::SubagentStop).then(|| ("agent_transcript_path", Json::default())));
            fields
        };
        Ok(match self.ask(step, point, role, fields).await?.verdict {
            Verdict::Block(reason) => OnStop::GoOn(reason),
            Verdict::Stop(_) => OnStop::End,
            _ => OnStop::Allow,
        })
    }

    async fn compacting(&self, step: &StepContext, is_requested: bool) -> Result<Option<String>, ToolError> {
        let trigger = trigger(is_requested);
        let fields = || vec![("trigger", trigger.into()), ("custom_instructions", "".into())];
        Ok(match self.ask(step, Point::PreCompact, trigger, fields).await?.verdict {
            Verdict::Block(reason) | Verdict::Stop(reason) => Some(reason),
            _ => None,
        })
    }

    async fn compacted(
        &self,
        step: &StepContext,
        is_requested: bool,
        summary: &str,
    ) -> Result<(), ToolError> {
        let trigger = trigger(is_requested);
        let fields = || vec![("trigger", trigger.into()), ("compact_summary", masked(step, summary))];
        self.ask(step, Point::PostCompact, trigger, fields).await.map(drop)
    }

    async fn ended(&self, step: &StepContext) -> Result<(), ToolError> {
        self.ask(step, Point::SessionEnd, "other", || vec![("reason", "other".into())]).await.map(drop)
    }

    fn name(&self) -> &str {
        &self.handler.label
    }

    fn is_advisory(&self) -> bool {
        self.handler.advisory
    }

    /// Each run has its own.
    fn timeout(&self) -> Option<Duration> {
        None
    }
}
