//! A turn against a loopback server that streams its calls slowly, through each library's Responses client.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::runtime::Builder;
use toolyard::providers::Provider;
use toolyard::{Limits, ModelInfo};
use toolyard_testkit::{Pause, Reply, ScriptedServer};

use crate::rig::{self, Mode};
use crate::work::{self, ANSWER, Shape};
use crate::{ours, table};

const ROUNDS: usize = 9;
const SHAPE: Shape = Shape { tools: 10, calls: 8 };
/// How long the model takes to write a call.
const GAP: Duration = Duration::from_millis(25);

struct Case {
    name: &'static str,
    concurrency: u32,
    /// How long the first call runs, and how long each of the others.
    millis: (u64, u64),
}

pub fn print() -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let many = Limits::default().max_calls_in_flight;
    let title = format!("A response of {} calls, one every {} ms", SHAPE.calls, GAP.as_millis());
    table::head(&title, &["The calls take", "At once", "Toolyard", "rig `stream`", "rig ÷ Toolyard"]);
    for case in [
        Case { name: "25 ms each", concurrency: many, millis: (25, 25) },
        Case { name: "200 ms the first, 25 ms the others", concurrency: many, millis: (200, 25) },
        Case { name: "25 ms each", concurrency: 1, millis: (25, 25) },
    ] {
        let (mut of_ours, mut of_rig) = (Vec::new(), Vec::new());
        let (our_server, rig_server) = (ScriptedServer::responses([])?, ScriptedServer::responses([])?);
        let mut limits = Limits::default();
        limits.max_calls_in_flight = case.concurrency;
        let client = Provider::new("scripted", our_server.base_url()).client(ModelInfo::new("scripted"))?;
        let our_agent = ours::agent(client, SHAPE.tools).limits(limits).build()?;
        let rig_agent = rig::agent(rig::client(&rig_server.base_url())?, SHAPE.tools)?;
        for _ in 0..ROUNDS {
            of_ours.push(runtime.block_on(measure(&case, &our_server, ours::turn(&our_agent)))?);
            let turn = rig::turn(&rig_agent, Mode::Stream, case.concurrency);
            of_rig.push(runtime.block_on(measure(&case, &rig_server, turn))?);
        }
        ours::check(&our_server.requests(), SHAPE)?;
        ours::check(&rig_server.requests(), SHAPE)?;
        let (ours, rig) = (table::median(of_ours), table::median(of_rig));
        table::row(&[
            case.name.into(),
            case.concurrency.to_string(),
            table::time(ours),
            table::time(rig),
            table::ratio(rig, ours),
        ]);
    }
    Ok(())
}

async fn measure(
    case: &Case,
    server: &ScriptedServer,
    turn: impl Future<Output = Result<()>>,
) -> Result<Duration> {
    let pauses: Vec<_> = (0..SHAPE.calls).map(|_| Pause::new()).collect();
    let calls = pauses.iter().enumerate().map(|(id, pause)| {
        let millis = if id == 0 { case.millis.0 } else { case.millis.1 };
        Reply::pause(pause).and(Reply::call(work::tool_name(id), work::arguments(id, millis)))
    });
    server.extend([calls.reduce(Reply::and).context("the response has no call")?, Reply::text(ANSWER)]);
    let pace = async {
        for pause in &pauses {
            pause.reached().await;
            tokio::time::sleep(GAP).await;
            pause.release();
        }
        Ok(())
    };
    let start = Instant::now();
    futures::future::try_join(turn, pace).await?;
    Ok(start.elapsed())
}
