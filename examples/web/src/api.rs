//! What the page can ask for. Each route is about one call to the library.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{self, DefaultBodyLimit, Path},
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Response, Sse,
        sse::{self, KeepAlive},
    },
    routing::{get, post},
};
use codex_agent::{Decision, Diff, ErrorKind, Request, protocol::Turn};
use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::conversations::Conversations;

const MAX_BODY_BYTES: usize = 256 << 10;
const MAX_LISTED: usize = 100;
static STREAMS: Semaphore = Semaphore::const_new(64);

type State = extract::State<Arc<Conversations>>;
pub type Result<T> = std::result::Result<T, Refusal>;

pub fn routes(conversations: Arc<Conversations>) -> Router {
    Router::new()
        .route("/conversations", get(list).post(start))
        .route("/conversations/{id}/turns", get(history).post(run))
        .route("/conversations/{id}/turns/{turn}/diff", get(diff))
        .route("/conversations/{id}/turns/{turn}/undo", post(undo))
        .route("/conversations/{id}/events", get(events))
        .route("/conversations/{id}/steer", post(steer))
        .route("/conversations/{id}/interrupt", post(interrupt))
        .route("/conversations/{id}/requests", get(pending))
        .route("/conversations/{id}/requests/{request}", post(answer))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(conversations)
}

#[derive(Deserialize)]
struct Prompt {
    text: String,
}

#[derive(Deserialize)]
struct Answer {
    decision: Decision,
    /// For the model, with a denial.
    #[serde(default)]
    message: String,
}

async fn list(all: State) -> Result<Json<Value>> {
    let threads = all.client.threads().in_folder(&all.folder).list().take(MAX_LISTED);
    let threads = threads.map_ok(|thread| json!({"id": thread.id, "title": thread.name.unwrap_or(thread.preview)}));
    let threads: Vec<_> = threads.try_collect().await?;
    Ok(Json(json!({"folder": all.folder.to_string_lossy(), "isFake": all.scratch.is_some(), "conversations": threads})))
}

async fn start(all: State, Json(prompt): Json<Prompt>) -> Result<Json<String>> {
    let session = all.start().await?;
    session.run(prompt.text).start().await?.detach();
    Ok(Json(session.id().into()))
}

async fn history(all: State, Path(id): Path<String>) -> Result<Json<Vec<Turn>>> {
    Ok(Json(all.client.history(all.get(&id).await?.id()).await?))
}

async fn run(all: State, Path(id): Path<String>, Json(prompt): Json<Prompt>) -> Result<()> {
    all.get(&id).await?.run(prompt.text).start().await?.detach();
    Ok(())
}

async fn diff(all: State, Path((id, turn)): Path<(String, String)>) -> Result<Json<Diff>> {
    Ok(Json(all.get(&id).await?.diff_turns(&turn, &turn).await?))
}

async fn undo(all: State, Path((id, turn)): Path<(String, String)>) -> Result<()> {
    Ok(all.get(&id).await?.undo().since(turn).await?)
}

/// A browser that reconnects names the last event that it got.
async fn events(all: State, Path(id): Path<String>, headers: HeaderMap) -> Result<Response> {
    let after = headers.get("last-event-id").map(|id| id.to_str().unwrap_or_default().parse()).transpose()?;
    let permit = STREAMS.try_acquire().map_err(|_| Refusal(StatusCode::TOO_MANY_REQUESTS, "too many tabs".into()))?;
    let events = all.get(&id).await?.subscribe(after).map(move |entry| {
        let _held_by_the_stream = &permit;
        sse::Event::default().id(entry.cursor.to_string()).json_data(&entry.event)
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::new()).into_response())
}

async fn steer(all: State, Path(id): Path<String>, Json(prompt): Json<Prompt>) -> Result<()> {
    let over = || Refusal(StatusCode::CONFLICT, "the run is over; send this as a new message".into());
    Ok(all.get(&id).await?.current_run().ok_or_else(over)?.steer(prompt.text).await?)
}

async fn interrupt(all: State, Path(id): Path<String>) -> Result<()> {
    if let Some(run) = all.get(&id).await?.current_run() {
        run.interrupt().await;
    }
    Ok(())
}

async fn pending(all: State, Path(id): Path<String>) -> Result<Json<Value>> {
    let show =
        |it: &Request| json!({"id": it.id(), "summary": it.summary(), "details": it.details(), "action": it.action()});
    Ok(Json(all.get(&id).await?.pending().iter().map(show).collect()))
}

async fn answer(all: State, Path((id, request)): Path<(String, String)>, Json(answer): Json<Answer>) -> Result<()> {
    // A server with accounts would name the one that is signed in.
    let ruling = answer.decision.by("you").telling(answer.message);
    Ok(all.get(&id).await?.answer(&request.parse()?, ruling)?)
}

/// An error, in words that the page shows.
pub struct Refusal(pub StatusCode, pub String);

impl From<codex_agent::Error> for Refusal {
    fn from(error: codex_agent::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Rejected => StatusCode::BAD_REQUEST,
            ErrorKind::ThreadNotFound | ErrorKind::NoCheckpoint => StatusCode::NOT_FOUND,
            ErrorKind::Busy | ErrorKind::Conflict | ErrorKind::NotPending | ErrorKind::ThreadInUse => {
                StatusCode::CONFLICT
            }
            ErrorKind::Closed => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_GATEWAY,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
