//! The bridge as an MCP server on standard input and output. It is one more client of the daemon.
#![expect(deprecated, reason = "logging is the one way to notify a host, until MCP's 2026 revision")]

mod notifier;
mod results;
mod tools;

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, SetLevelRequestParams,
    },
    service::{NotificationContext, RequestContext},
};
use tokio::sync::watch;

use self::{
    notifier::Notifier,
    tools::{Call, as_typed},
};
use crate::{
    control::{Daemon, Request},
    exit::{Failure, Result},
    run::{Record, RunId},
};

const INSTRUCTIONS: &str = "Starts and supervises Codex runs. A run may stop to ask instead of finishing. If a result has \
    needsHuman true, show the request to the user and pass on their decision with codex_answer. Only the state \
    `completed` means that the run is done.";

pub(crate) async fn serve(daemon: Daemon) -> Result<()> {
    let server = Server { notifier: Arc::new(Notifier::new(daemon.clone())), daemon };
    let running = server.serve((tokio::io::stdin(), tokio::io::stdout())).await.map_err(Failure::refused)?;
    running.waiting().await.map(drop).map_err(Failure::refused)
}

struct Server {
    daemon: Daemon,
    notifier: Arc<Notifier>,
}

type Context = RequestContext<RoleServer>;

impl Server {
    async fn execute(&self, call: Call, context: &Context) -> Result<CallToolResult> {
        let daemon = self.daemon.within(call.time_limit());
        // A model can't start the daemon by itself. Only a wait must tell of an outage rather than mend it.
        if !matches!(call, Call::Wait(_)) {
            daemon.ensure_running().await?;
            self.notifier.connect().await;
        }
        let (request, waits) = match call {
            Call::Dispatch(it) => (Request::Dispatch(it.task), it.waiting.wait),
            Call::Resume(it) => {
                (Request::Resume { run_id: it.run_id, new_run: it.new_run, task: it.task }, it.waiting.wait)
            }
            Call::Status(it) => (Request::Wait { run_id: it.run_id, timeout_ms: 0 }, false),
            Call::Interrupt(it) => (Request::Interrupt { run_id: it.run_id }, false),
            Call::Answer(it) => {
                let (request, answer) = (as_typed(&it.request_id), as_typed(&it.answer));
                (Request::Answer { run_id: it.run_id, request, answer }, false)
            }
            Call::Wait(it) => return Self::wait(&daemon, it.run_id, context).await,
            Call::Diff(it) => return Ok(results::diff(&daemon.in_time(daemon.diff(it.run_id)).await?)),
            Call::Undo(it) => {
                daemon.in_time(daemon.undo(it.run_id.clone(), it.force)).await?;
                return Ok(results::undone(&it.run_id));
            }
            Call::List(it) => return Ok(results::listing(daemon.list(it.newest()).await?, &it)),
            Call::Events(it) => {
                let page = daemon.events(it.run_id, it.since, it.limit.min(tools::MOST_EVENTS)).await?;
                return Ok(results::events(page, it.since));
            }
        };
        if waits {
            let id = daemon.admit(&request).await?;
            return Self::wait(&daemon, id.clone(), context).await.map_err(|failure| failure.of_run(&id));
        }
        let (record, is_done) = daemon.run_in_time(&request).await?;
        Ok(results::run(&record, !is_done && !record.state.is_finished()))
    }

    async fn wait(daemon: &Daemon, run_id: RunId, context: &Context) -> Result<CallToolResult> {
        let (latest, mut updates) = watch::channel(String::new());
        let waited = daemon.wait(run_id, move |record: &Record| _ = latest.send(record.progress()));
        let reported = async {
            let Some(token) = context.meta.get_progress_token() else { return };
            let mut count = 0.0;
            while updates.changed().await.is_ok() {
                count += 1.0;
                let message = updates.borrow_and_update().clone();
                let progress = ProgressNotificationParam::new(token.clone(), count).with_message(message);
                _ = context.peer.notify_progress(progress).await;
            }
        };
        let record = tokio::join!(waited, reported).0?;
        Ok(results::run(&record, !record.state.is_settled()))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_logging().enable_tools().build())
            .with_server_info(Implementation::new("codex-bridge", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.notifier.start(context.peer);
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        self.notifier.set_level(request.level);
        Ok(())
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let Some(call) = Call::parse(&request.name, request.arguments.unwrap_or_default()) else {
            return Err(ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None));
        };
        // Cancelling ends the call, never the run.
        let result = context.ct.run_until_cancelled(async { self.execute(call?, &context).await }).await;
        let result = result.unwrap_or_else(|| Err(Failure::refused("the call was cancelled")));
        Ok(result.unwrap_or_else(|failure| CallToolResult::error(vec![ContentBlock::text(failure.message)])).into())
    }
}
