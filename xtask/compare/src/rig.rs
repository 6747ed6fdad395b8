//! rig's side.

use anyhow::{Context, Result};
use futures::StreamExt;
use rig_agent::agent::MultiTurnStreamItem;
use rig_agent::tool::{DynamicTool, ToolExecutionError, ToolOutput};
use rig_agent::{Agent, AgentBuilder, AgentRunner};
use rig_core::DynModel;
use rig_core::message::{
    AssistantContent, Message, ToolCall, ToolFunction, ToolName, ToolResultContent, UserContent,
};
use rig_core::operation::Completion;
use rig_core::providers::openai::OpenAIConfig;
use rig_core::test_utils::{MockCompletionModel, MockStreamEvent, MockTurn};
use rig_reqwest::{ReqwestClient, reqwest};
use serde_json::Value;

use crate::work::{self, ANSWER, Arguments, DESCRIPTION, QUESTION, Shape};

/// rig's two ways to run a turn.
#[derive(Clone, Copy)]
pub enum Mode {
    Run,
    Stream,
}

pub fn agent(model: impl Into<DynModel<Completion>>, tools: usize) -> Result<Agent> {
    let tool = |index| {
        let name = ToolName::new(work::tool_name(index))?;
        Ok(DynamicTool::new(name, DESCRIPTION, schema(), |arguments| {
            Box::pin(async {
                let arguments = serde_json::from_value(arguments).map_err(ToolExecutionError::from_error)?;
                Ok(ToolOutput::text(work::handle(arguments).await))
            })
        }))
    };
    Ok(AgentBuilder::new(model).dynamic_tools((0..tools).map(tool).collect::<Result<_>>()?).build())
}

/// Derived for each tool, as Toolyard's is, and without the two keys that Toolyard leaves out.
fn schema() -> Value {
    let mut schema = toolyard::schemars::schema_for!(Arguments);
    schema.remove("$schema");
    schema.remove("title");
    schema.to_value()
}

pub async fn turn(agent: &Agent, mode: Mode, concurrency: u32) -> Result<()> {
    let runner = agent.prompt(QUESTION).max_turns(2).tool_concurrency(concurrency as usize);
    work::check_answer(&match mode {
        Mode::Run => runner.run().await?.output(),
        Mode::Stream => streamed_answer(runner).await?,
    })
}

async fn streamed_answer(runner: AgentRunner) -> Result<String> {
    let (mut stream, mut answer) = (runner.stream(), None);
    while let Some(item) = stream.next().await {
        if let MultiTurnStreamItem::FinalResponse(response) = item? {
            answer = Some(response.output());
        }
    }
    answer.context("rig's stream ended without a final response")
}

pub fn mock(shape: Shape, turns: usize, mode: Mode) -> Result<MockCompletionModel> {
    Ok(match mode {
        Mode::Run => {
            let calls = shape.calls().map(|(id, tool, arguments)| {
                let function = ToolFunction::new(ToolName::new(tool)?, arguments);
                Ok(AssistantContent::ToolCall(ToolCall::from_wire(id, function)))
            });
            // Without a document of its own, the mock would serialise each reply inside the timed turn.
            let replies =
                [MockTurn::from_contents(calls.collect::<Result<Vec<_>>>()?), MockTurn::text(ANSWER)]
                    .map(|reply| reply.with_raw(Value::Null));
            MockCompletionModel::from_turns((0..turns).flat_map(|_| replies.clone()))
        }
        Mode::Stream => {
            let calls =
                shape.calls().map(|(id, tool, arguments)| MockStreamEvent::tool_call(id, tool, arguments));
            let end = MockStreamEvent::final_response_with_default_usage;
            let replies = [calls.chain([end()]).collect(), vec![MockStreamEvent::text(ANSWER), end()]];
            MockCompletionModel::from_stream_turns((0..turns).flat_map(|_| replies.clone()))
        }
    })
}

pub fn check(model: &MockCompletionModel, shape: Shape) -> Result<()> {
    model.requests().iter().skip(1).step_by(2).try_for_each(|request| {
        let outputs: Vec<_> = request.chat_history.iter().flat_map(outputs).collect();
        shape.check(request.tools.len(), &outputs)
    })
}

fn outputs(message: &Message) -> Vec<String> {
    let Message::User { content } = message else { return Vec::new() };
    let text = |part: &UserContent| match part {
        UserContent::ToolResult(result) => match result.content.first()? {
            ToolResultContent::Text(text) => Some(text.text.clone()),
            _ => None,
        },
        _ => None,
    };
    content.iter().filter_map(text).collect()
}

/// rig's client of the Responses API, for a server on this machine.
#[allow(deprecated, reason = "ring is the TLS provider that Toolyard links")]
pub fn client(base_url: &str) -> Result<DynModel<Completion>> {
    // `reqwest` is built without a default for TLS, as Toolyard has it. An error says that one is installed.
    _ = rustls::crypto::ring::default_provider().install_default();
    let http = ReqwestClient::from(reqwest::Client::builder().no_proxy().build()?);
    Ok(OpenAIConfig::new("unused").with_base_url(base_url).connect(http).responses("scripted").into())
}
