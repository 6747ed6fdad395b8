//! Toolyard's side.

use anyhow::Result;
use toolyard::{Agent, AgentBuilder, ModelClient, tool_fn};
use toolyard_testkit::{Reply, Request, ScriptedModel};

use crate::work::{self, ANSWER, Arguments, DESCRIPTION, QUESTION, Shape};

pub fn agent(model: impl ModelClient, tools: usize) -> AgentBuilder {
    (0..tools).fold(Agent::builder(model), |agent, index| {
        let handler = |arguments: Arguments, _call| async { Ok(work::handle(arguments).await) };
        agent.tool(tool_fn(work::tool_name(index), DESCRIPTION, handler).parallel())
    })
}

/// Runs the turn of a new thread, and reads its events as a host would.
pub async fn turn(agent: &Agent) -> Result<()> {
    let mut turn = agent.thread().start(QUESTION);
    while turn.next_event().await.is_some() {}
    work::check_answer(&turn.finish().await?.text)
}

pub fn mock(shape: Shape, turns: usize) -> ScriptedModel {
    let calls = shape.calls().map(|(id, tool, arguments)| Reply::call(tool, arguments).id(id));
    let calls = calls.reduce(Reply::and);
    ScriptedModel::new((0..turns).flat_map(|_| calls.clone().into_iter().chain([Reply::text(ANSWER)])))
}

/// Checks the requests that a scripted model or server received, from either library.
pub fn check(requests: &[Request], shape: Shape) -> Result<()> {
    let mut second_requests = requests.iter().skip(1).step_by(2);
    second_requests.try_for_each(|request| shape.check(request.tool_names().len(), &request.outputs()))
}
