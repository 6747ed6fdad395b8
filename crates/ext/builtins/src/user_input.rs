//! `request_user_input`: a tool that waits for a person.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Assessment, CollaborationMode, Contribution, Feature, Question, QuestionOption, Resolution, StepContext,
    ToolError, ToolExposure, ToolInvocation, UserInput, preview, tool_fn,
};

/// Offers `request_user_input` in Default mode as well as in Plan mode. Off by default.
pub const DEFAULT_MODE_REQUEST_USER_INPUT: Feature = Feature::off("default_mode_request_user_input");

const DESCRIPTION: &str = "Put a few multiple-choice questions to the user, and wait for the answers. \
    Ask only what you cannot find out yourself. The user may also answer in their own words, or skip a question.";

const MIN_WAIT_MS: f64 = 60_000.0;
const MAX_WAIT_MS: f64 = 240_000.0;

pub(crate) fn contribute(step: &StepContext, tools: &mut Contribution) {
    // Where it can only refuse, it is not advertised. A model that calls it from habit still learns why.
    let exposure = if refusal(step).is_some() { ToolExposure::Hidden } else { ToolExposure::DirectModelOnly };
    tools.add_if(
        step.capability::<dyn UserInput>().is_some() || step.settings().waits_for_answers,
        tool_fn("request_user_input", DESCRIPTION, request_user_input)
            .with_exposure(exposure)
            .with_assessment(assess)
            .read_only(),
        "the host lends no `UserInput`, such as a terminal, so nobody could answer",
    );
    if step.settings().role.depth() > 0 {
        tools.explain("request_user_input", "only the root thread may ask the user");
    } else if exposure == ToolExposure::Hidden {
        tools.explain(
            "request_user_input",
            "the `collaboration_mode` is not `plan`, and the feature `default_mode_request_user_input` is off",
        );
    }
}

fn refusal(step: &StepContext) -> Option<&'static str> {
    let settings = step.settings();
    if settings.role.depth() > 0 {
        Some("request_user_input can only be used by the root thread")
    } else if settings.collaboration_mode != CollaborationMode::Plan
        && !step.enabled(DEFAULT_MODE_REQUEST_USER_INPUT)
    {
        Some("request_user_input is unavailable in Default mode")
    } else {
        None
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Best kept to three or fewer.
    questions: Vec<Asked>,
    /// Stop waiting after this many milliseconds, from 60000 to 240000. Leave it out if you cannot go on unanswered.
    #[serde(rename = "autoResolutionMs")]
    auto_resolution_ms: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Asked {
    /// A key of your choice, under which the answer comes back.
    id: String,
    /// A title of a word or two.
    header: String,
    /// The question, in one sentence.
    question: String,
    /// The choices, with the one that you advise first.
    options: Vec<Choice>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// The answer, in a few words.
    label: String,
    /// What choosing it would mean.
    description: String,
}

#[derive(Serialize, JsonSchema)]
struct Answered {
    /// By question id. A question that was skipped is left out.
    answers: BTreeMap<String, Answer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
struct Answer {
    answers: Vec<String>,
}

fn assess(args: Arguments, call: &ToolInvocation, assessment: Assessment) -> Result<Assessment, ToolError> {
    if let Some(refusal) = refusal(call.step()) {
        return Err(ToolError::respond(refusal));
    }
    check(&args.questions)
        .map_err(|need| ToolError::respond(format!("request_user_input requires {need}")))?;
    Ok(assessment.needs_answers(args.questions.into_iter().map(Question::from).collect()))
}

async fn request_user_input(args: Arguments, call: ToolInvocation) -> Result<Answered, ToolError> {
    let questions: Vec<_> = args.questions.into_iter().map(Question::from).collect();
    let asking = call.untimed(async {
        match call.answer() {
            Some(Resolution::Answers(answers)) => Ok(answers),
            _ => {
                call.capability::<dyn UserInput>()
                    .ok_or("nobody can answer here")?
                    .ask(&call, &questions)
                    .await
            }
        }
    });
    let answers = match args.auto_resolution_ms {
        None => Some(asking.await),
        Some(ms) => {
            let limit = Duration::from_millis(ms.clamp(MIN_WAIT_MS, MAX_WAIT_MS) as u64);
            tokio::time::timeout(limit, asking).await.ok()
        }
    };
    let Some(answers) = answers.transpose()? else {
        let note = Some("The user did not answer in time. Go on with your best judgement.");
        return Ok(Answered { answers: BTreeMap::new(), note });
    };
    let answered = questions.into_iter().filter_map(|Question { id, .. }| {
        let answers = answers.get(&id).to_vec();
        (!answers.is_empty()).then_some((id, Answer { answers }))
    });
    Ok(Answered { answers: answered.collect(), note: None })
}

fn check(questions: &[Asked]) -> Result<(), String> {
    let mut ids = HashSet::new();
    if questions.is_empty() {
        Err("at least one question".into())
    } else if questions.iter().any(|question| question.options.is_empty()) {
        Err("non-empty options for every question".into())
    } else if let Some(twice) = questions.iter().find(|question| !ids.insert(&question.id)) {
        Err(format!("a different id for every question, but `{}` is repeated", preview(&twice.id)))
    } else {
        Ok(())
    }
}

impl From<Asked> for Question {
    fn from(Asked { id, header, question, options }: Asked) -> Self {
        let options = options.into_iter().map(|choice| QuestionOption::new(choice.label, choice.description));
        Self::new(id, header, question, options)
    }
}
