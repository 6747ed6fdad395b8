use std::sync::{Arc, Mutex};

use serde::Deserialize;
use tokio::task::JoinHandle;
use toolyard_postgres::PostgresStore;
use toolyard_temporal::{DurableTurn, Standing, Temporal, TemporalError, TurnRequest, WaitingCall, Worker};
use toolyard_testkit::services::{Postgres, TemporalServer};
use toolyard_testkit::{
    Agent, AgentBuilder, CancellationToken, JsonSchema, NoArguments, Pause, Reply, ScriptedModel, Threads,
    json, schemars, tool_fn,
};

pub(crate) const QUEUE: &str = "shop";

#[derive(Deserialize, JsonSchema)]
struct Refund {
    note: String,
}

pub(crate) struct Shop {
    pub(crate) server: TemporalServer,
    pub(crate) temporal: Temporal,
    pub(crate) threads: Threads,
    pub(crate) model: ScriptedModel,
    /// Holds each call of `slow`.
    pub(crate) pause: Pause,
    database: Postgres,
    ran: Arc<Mutex<Vec<String>>>,
}

impl Shop {
    pub(crate) async fn open(settings: &[&str], replies: impl IntoIterator<Item = Reply>) -> Self {
        let (server, database) = (TemporalServer::start(settings).unwrap(), Postgres::start().unwrap());
        let temporal = Temporal::connect(server.address(), "default").await.unwrap();
        let threads = Threads::new(PostgresStore::connect(database.url()).await.unwrap());
        let (model, pause) = (ScriptedModel::new(replies), Pause::new());
        Self { server, temporal, threads, model, pause, database, ran: Arc::default() }
    }

    pub(crate) fn agent(&self) -> AgentBuilder {
        let (refunds, slows, pause) = (Arc::clone(&self.ran), Arc::clone(&self.ran), self.pause.clone());
        let refund = tool_fn("refund", "Pays back.", move |refund: Refund, _call| {
            refunds.lock().unwrap().push(refund.note);
            async { Ok("refunded") }
        });
        let slow = tool_fn("slow", "Takes long.", move |_: NoArguments, _call| {
            slows.lock().unwrap().push("slow".into());
            let pause = pause.clone();
            async move {
                pause.wait().await;
                Ok("finished")
            }
        });
        let store = PostgresStore::options(self.database.url()).build().unwrap();
        Agent::builder(self.model.clone())
            .tool(refund.parallel().requires_approval())
            .tool(slow)
            .thread_store(store)
    }

    pub(crate) fn worker(&self) -> Worker {
        self.temporal.worker(self.agent().build().unwrap(), QUEUE)
    }

    pub(crate) async fn start(&self, prompt: &str) -> DurableTurn {
        self.temporal.start(QUEUE, TurnRequest::new("t", prompt)).await.unwrap()
    }

    pub(crate) fn ran(&self) -> Vec<String> {
        self.ran.lock().unwrap().clone()
    }
}

pub(crate) struct Running(pub(crate) CancellationToken, JoinHandle<Result<(), TemporalError>>);

impl Running {
    pub(crate) fn of(worker: Worker) -> Self {
        let stop = CancellationToken::new();
        Self(stop.clone(), tokio::spawn(worker.run_until(stop.cancelled_owned())))
    }

    pub(crate) async fn stop(self) {
        self.0.cancel();
        self.1.await.unwrap().unwrap();
    }
}

pub(crate) fn refund(note: &str) -> Reply {
    Reply::call("refund", json!({"note": note}))
}

pub(crate) fn slow() -> Reply {
    Reply::call("slow", json!({}))
}

pub(crate) fn echo() -> Reply {
    Reply::from_fn(|request| Reply::text(request.outputs().join("|")))
}

pub(crate) async fn waiting(turn: &DurableTurn) -> Vec<WaitingCall> {
    match turn.standing().await.unwrap() {
        Standing::Waiting(calls) => calls,
        Standing::Answered(result) => unreachable!("{result:?}"),
    }
}
