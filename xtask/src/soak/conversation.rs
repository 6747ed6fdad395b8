//! One conversation, from its set-up to its audit.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use fastrand::Rng;
use toolyard::{Feature, TurnOutcome};
use toolyard_testkit::mcp::ScriptedMcp;

use super::audit;
use super::host::Host;
use super::ledger::Ledger;
use super::model::Model;
use super::player::Player;
use super::script::{Conversation, Extra, Tag, Turn, Wire};
use super::tally::{Breach, Fault};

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
        let options = options.wait_for_answers(plan.waits);
        if plan.logged { options } else { options.ephemeral() }
    };

    let (rng, disk, setting) = (Rng::with_seed(plan.host_seed), &host.disk, &plan);
    let mut player = Player { agent, options: &options, disk, setting, ledger, rng, stretches: Vec::new() };
    let mut thread = options().start();
    for (place, turn) in (1..).zip(&plan.turns) {
        if plan.logged && place == plan.turns.len() {
            let Some(resumed) = player.restart(thread, turn).await? else { return Ok(()) };
            thread = resumed;
        }
        let Some(played) = player.play(thread, turn).await? else { return Ok(()) };
        thread = played;
    }
    player.settle().await;
    count_ends(&player.stretches, ledger);
    let (history, log) = (thread.history(), disk.log_of(thread.id()));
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
    book.tally.turns += plan.turns.len() as u64;
    audit::calls(&mut book);
    audit::requests(&mut book, &model.requests());
    audit::final_history(&mut book, &history);
    Ok(())
}

/// A turn ends once for each time that it has started or gone on.
fn count_ends(stretches: &[(String, &Turn)], ledger: &Ledger) {
    let mut turns = BTreeMap::new();
    stretches.iter().for_each(|(id, turn)| turns.entry(id).or_insert((turn, 0)).1 += 1);
    let mut book = ledger.book();
    for (id, (turn, count)) in turns {
        let ends = book.turn_ends.remove(id).unwrap_or_default();
        if ends.len() != count {
            book.breach(
                Breach::SecondOutcome,
                turn.number,
                format!("it ran {count} times, and ended as {ends:?}"),
            );
        } else if let Some(stop) = turn.stop.filter(|_| ends.contains(&TurnOutcome::Cancelled)) {
            book.tally.fault(if stop.by_drop { Fault::Drop } else { Fault::Cancel });
        }
    }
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
