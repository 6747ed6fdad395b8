//! Plays the host's part in one conversation.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use toolyard::{Answer, Feature, LogError, ModelErrorKind, Thread, ThreadOptions, TurnError, TurnOutcome};
use toolyard_testkit::mcp::ScriptedMcp;

use super::audit;
use super::host::Host;
use super::ledger::Ledger;
use super::model::{ANSWER, Model, input_of};
use super::script::{Conversation, Extra, Network, Tag, Turn, Wire};
use super::tally::{Breach, Fault};

const POLL: Duration = Duration::from_millis(2);

/// An error is the harness's own. What the agent does wrong goes in the ledger.
pub(super) async fn hold(host: &Host, mut plan: Conversation, ledger: &Ledger) -> Result<()> {
    let (model, client) = Model::start(&mut plan, ledger).await?;
    let client = host.saboteur.wrap(client);
    let mcp = (plan.extra == Extra::Mcp).then(|| host.with_mcp()).transpose()?;
    let agent = mcp.as_ref().map_or(&host.agent, |(agent, ..)| agent);
    let cut = match plan.wire {
        Wire::InProcess => Fault::CutInProcess,
        Wire::Responses { .. } => Fault::CutResponses,
        Wire::Chat => Fault::CutChat,
        Wire::Messages => Fault::CutMessages,
    };
    let options = || {
        let listener = ledger.clone();
        let options = agent.thread_options().model(Arc::clone(&client)).data(ledger.clone());
        let options = options.feature(Feature::CODE_MODE, plan.extra != Extra::None);
        let options = options.on_event(move |event| listener.hear(event, cut));
        if plan.logged { options } else { options.ephemeral() }
    };

    let mut thread = options().start();
    let mut ids = Vec::new();
    for turn in &plan.turns {
        if plan.logged && ids.len() + 1 == plan.turns.len() {
            ended(&ids, &plan, ledger).await;
            ledger.book().awaiting = (turn.number, "the log to be free");
            let Some(resumed) = resume(thread, options, ledger).await else { return Ok(()) };
            thread = resumed;
        }
        ledger.book().awaiting = (turn.number, "the turn's end");
        ids.push(play(&thread, turn, &plan, ledger).await);
    }
    ended(&ids, &plan, ledger).await;
    let (history, log) = (thread.history(), host.log_of(thread.id()));
    drop(thread);
    if plan.logged {
        std::fs::remove_file(log)?;
    }
    if let Some((agent, mcp, script)) = mcp {
        ledger.book().awaiting.1 = "the MCP server's end";
        if plan.shuts_down {
            mcp.shutdown().await;
        }
        drop((agent, mcp));
        note_mcp_calls(&script, ledger);
    }

    let mut book = ledger.book();
    audit::calls(&mut book);
    audit::requests(&mut book, &model.requests());
    audit::final_history(&mut book, &history);
    for (turn, id) in plan.turns.iter().zip(&ids) {
        book.tally.turns += 1;
        match (book.turn_ends.remove(id).unwrap_or_default().as_slice(), turn.stop) {
            ([TurnOutcome::Cancelled], Some(stop)) => {
                book.tally.fault(if stop.by_drop { Fault::Drop } else { Fault::Cancel });
            }
            ([_], _) => {}
            (ends, _) => {
                book.breach(Breach::SecondOutcome, turn.number, format!("the turn ended as {ends:?}"))
            }
        }
    }
    Ok(())
}

/// Gives the turn's id. A dropped turn is not waited for, so the next one starts on its heels.
async fn play(thread: &Thread, plan: &Turn, setting: &Conversation, ledger: &Ledger) -> String {
    let mut turn = thread.start(input_of(plan.number));
    let id = turn.id().to_owned();
    if let Some(stop) = plan.stop {
        _ = tokio::time::timeout(stop.wait, turn.by_ref().take(stop.events).count()).await;
        if stop.by_drop {
            return id;
        }
        turn.cancel();
    }
    let result = turn.finish().await;
    if !is_explained(&result, plan, setting) {
        ledger.book().breach(Breach::WrongOutcome, plan.number, format!("the turn ended with {result:?}"));
    }
    id
}

/// Only these faults may cost a turn its answer.
fn is_explained(result: &Result<Answer, TurnError>, plan: &Turn, setting: &Conversation) -> bool {
    match result {
        Ok(answer) => answer.text == ANSWER,
        Err(TurnError::Cancelled) => plan.stop.is_some(),
        Err(TurnError::Fatal(_)) => plan.may_be_fatal,
        Err(TurnError::Internal(_)) => plan.may_panic,
        // A busy machine can use up the retries of a client that has so little patience.
        Err(TurnError::Model(error)) => {
            setting.network == Network::Stalls
                && matches!(error.kind(), ModelErrorKind::BrokenStream | ModelErrorKind::Unreachable)
        }
        Err(_) => false,
    }
}

async fn ended(ids: &[String], plan: &Conversation, ledger: &Ledger) {
    for (id, turn) in ids.iter().zip(&plan.turns) {
        ledger.book().awaiting = (turn.number, "the turn's last event");
        while !ledger.book().turn_ends.contains_key(id) {
            tokio::time::sleep(POLL).await;
        }
    }
}

async fn resume(thread: Thread, options: impl Fn() -> ThreadOptions, ledger: &Ledger) -> Option<Thread> {
    let (id, before) = (thread.id().to_owned(), thread.history());
    drop(thread);
    let fault = loop {
        match options().resume(&id).await {
            // The task of a dropped turn holds the log for a moment after its last event.
            Err(LogError::InUse(_)) => tokio::time::sleep(POLL).await,
            Err(error) => break error.to_string(),
            Ok(thread) if thread.history() == before => {
                ledger.fault(Fault::Resume);
                return Some(thread);
            }
            Ok(thread) => {
                let after = thread.history();
                let same = before.iter().zip(after.iter()).take_while(|(old, new)| old == new).count();
                break format!(
                    "item {same} was {:?}, and came back as {:?}",
                    before.get(same),
                    after.get(same)
                );
            }
        }
    };
    ledger.book().breach_in_any_turn(Breach::LogDiffers, fault);
    None
}

/// The server's processes keep their own record of what reached them.
fn note_mcp_calls(script: &ScriptedMcp, ledger: &Ledger) {
    for call in script.received("tools/call") {
        let call = &call["params"];
        if let Some(tag) = call["arguments"]["tag"].as_str().and_then(Tag::find) {
            ledger.executed(tag);
        }
        match call["name"].as_str() {
            Some("die") => ledger.fault(Fault::McpDeath),
            Some("ignore") => ledger.fault(Fault::McpSilence),
            _ => {}
        }
    }
}
