//! A service whose agent pays refunds. A large one waits for a person, and any instance can take the answer.
//!
//! ```sh
//! export DATABASE_URL=postgres://shop@localhost/shop SERVICE_TOKEN=$(openssl rand -hex 16)
//! cargo run --example refunds --features postgres &
//! call() { curl -N -H "authorization: Bearer $SERVICE_TOKEN" "localhost:8080/threads/$@"; }
//! call ann/turns --json '{"prompt": "Refund 9000 cents of order 42."}'
//! call ann/questions
//! call ann/answers --json '{"call_id": "call_1", "allow": true}'
//! ```
//!
//! With `MODEL` and `OPENAI_API_KEY` it uses a real model, and otherwise a script. `ADDRESS` is where it listens.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use toolyard::approvals::OpenQuestion;
use toolyard::postgres::PostgresStore;
use toolyard::providers::Provider;
use toolyard::threads::{Budget, ReplyError};
use toolyard::{
    Agent, Decision, JsonSchema, LogError, ModelClient, ModelInfo, Thread, ToolError, ToolInvocation, Turn,
    json, schemars, tool_fn_with,
};
use toolyard_testkit::{Reply, ScriptedModel};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let setting =
        |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or(format!("set {name}"));
    let (url, token) = (setting("DATABASE_URL")?, setting("SERVICE_TOKEN")?);
    let model: Arc<dyn ModelClient> = match setting("MODEL") {
        Ok(name) => Arc::new(Provider::openai().client(ModelInfo::new(name))?),
        Err(_) => Arc::new(script()),
    };
    let bank = PathBuf::from(setting("BANK").unwrap_or("target/bank".into()));
    let refund = tool_fn_with(bank, "refund", "Pay money back to a customer.", pay)
        .writes(|refund: &Refund| format!("order:{}", refund.order))
        .requires_approval_if(|refund: &Refund| refund.cents > 5_000)
        .safe_to_repeat();
    let agent = Agent::builder(model)
        .instructions("You handle refunds for a small shop.")
        .tool(refund)
        .thread_store(PostgresStore::connect(url).await?)
        .wait_for_answers()
        .budget(Budget::calls(20))
        .build()?;

    let app = Router::new()
        .route("/threads/{id}/turns", post(start))
        .route("/threads/{id}/questions", get(questions))
        .route("/threads/{id}/answers", post(answer))
        .route("/threads/{id}/retries", post(retry))
        .layer(from_fn_with_state(format!("Bearer {token}"), authorize))
        .with_state(agent);
    let listener =
        tokio::net::TcpListener::bind(setting("ADDRESS").unwrap_or("127.0.0.1:8080".into())).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    /// The order number.
    order: u64,
    /// The amount.
    cents: u64,
}

/// A folder stands in for the payment provider, which likewise pays once for each idempotency key.
async fn pay(bank: PathBuf, refund: Refund, call: ToolInvocation) -> Result<String, ToolError> {
    let receipt = format!("Paid {} cents back for order {}.", refund.cents, refund.order);
    std::fs::create_dir_all(&bank)?;
    std::fs::write(bank.join(call.idempotency_key().replace('/', "_")), &receipt)?;
    Ok(receipt)
}

#[derive(Deserialize)]
struct Prompt {
    prompt: String,
}

async fn start(
    State(agent): State<Agent>,
    Path(id): Path<String>,
    Json(body): Json<Prompt>,
) -> Result<Response, Refusal> {
    let thread = match agent.resume(&id).await {
        Err(LogError::NotFound(_)) => agent.thread_options().id(id).start(),
        resumed => resumed?,
    };
    Ok(events(thread.start(body.prompt), thread))
}

async fn questions(
    State(agent): State<Agent>,
    Path(id): Path<String>,
) -> Result<Json<Vec<OpenQuestion>>, Refusal> {
    Ok(Json(agent.threads()?.questions(&id).await?))
}

#[derive(Deserialize)]
struct Verdict {
    call_id: String,
    allow: bool,
}

async fn answer(
    State(agent): State<Agent>,
    Path(id): Path<String>,
    Json(body): Json<Verdict>,
) -> Result<Response, Refusal> {
    let thread = agent.resume(&id).await?;
    let decision =
        if body.allow { Decision::Allow } else { Decision::Deny("A manager has declined.".into()) };
    match thread.answer(body.call_id, decision).await {
        Ok(()) => Ok(events(thread.go_on(), thread)),
        Err(ReplyError::Log(error)) => Err(error.into()),
        Err(refused) => Err(Refusal(StatusCode::CONFLICT, refused.to_string())),
    }
}

/// Goes on with a turn that failed, or whose instance died.
async fn retry(State(agent): State<Agent>, Path(id): Path<String>) -> Result<Response, Refusal> {
    let thread = agent.resume(&id).await?;
    Ok(events(thread.go_on(), thread))
}

/// The turn has a task of its own, so a client that leaves or stops reading does not stop it. The stream ends once the thread is free.
fn events(mut turn: Turn, thread: Thread) -> Response {
    let (mut sender, receiver) = futures::channel::mpsc::channel(64);
    tokio::spawn(async move {
        while let Some(event) = turn.next_event().await {
            if tokio::time::timeout(Duration::from_secs(10), sender.send(event)).await.is_err() {
                sender.disconnect();
            }
        }
        if let Err(error) = thread.close().await {
            eprintln!("{error}");
        }
    });
    Sse::new(receiver.map(|event| sse::Event::default().json_data(event)))
        .keep_alive(KeepAlive::new())
        .into_response()
}

/// One token stands in for your own sign-in, which would also say who may approve.
async fn authorize(State(expected): State<String>, request: Request, next: Next) -> Response {
    let given = request.headers().get("authorization").map_or(&[][..], |value| value.as_bytes());
    let difference = given.iter().zip(expected.bytes()).fold(0, |sum, (one, other)| sum | (one ^ other));
    if given.len() == expected.len() && difference == 0 {
        next.run(request).await
    } else {
        StatusCode::UNAUTHORIZED.into_response()
    }
}

struct Refusal(StatusCode, String);

impl From<LogError> for Refusal {
    fn from(error: LogError) -> Self {
        let status = match error {
            LogError::NotFound(_) | LogError::InvalidId(_) => StatusCode::NOT_FOUND,
            LogError::InUse(_) => StatusCode::CONFLICT,
            LogError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}

fn script() -> ScriptedModel {
    let reply = Reply::from_fn(|request| match request.items().last().and_then(|item| item.call_id()) {
        Some(call_id) => Reply::text(request.output(call_id)),
        None => Reply::call("refund", json!({"order": 42, "cents": 9000}))
            .id(format!("call_{}", request.outputs().len() + 1)),
    });
    ScriptedModel::new([reply.repeated()])
}
