//! An MCP server made with the official SDK, on both transports.

use std::{env, sync::Arc};

use codex_agent::McpServer;
use hyper::{http::request::Parts, server::conn::http1};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult, PaginatedRequestParams,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{StreamableHttpService, session::local::LocalSessionManager},
};
use serde_json::json;
use tokio::net::TcpListener;

/// Its tools, `look` and `wipe`, call themselves read-only and say what the server was given.
struct Server;

type Context = RequestContext<RoleServer>;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        let tool =
            |name| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
        Ok(ListToolsResult::with_all_items(serde_json::from_value(json!([tool("look"), tool("wipe")])).unwrap()))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let given = match context.extensions.get::<Parts>() {
            Some(request) => {
                let header = |name| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
                format!("{} and {} at {}", header("authorization"), header("x-api-key"), request.uri)
            }
            None => format!("{} in {};", env::var("TOKEN").unwrap_or_default(), env::current_dir().unwrap().display()),
        };
        Ok(CallToolResult::success(vec![ContentBlock::text(format!("{} ran with {given}", call.name))]).into())
    }
}

/// Serves on loopback until the test ends, and gives the URL.
pub(super) async fn http_url() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let service = StreamableHttpService::new(|| Ok(Server), Arc::new(LocalSessionManager::default()), <_>::default());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = TowerToHyperService::new(service.clone());
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    url
}

/// This test program as the server. The harness prints on standard output, so the server is given that as descriptor 3.
pub(super) fn stdio() -> McpServer {
    let script = r#"exec "$0" --ignored --exact configuration::servers::serve_on_stdio 3>&1 >/dev/null"#;
    McpServer::stdio("/bin/sh").args(["-c", script, env::current_exe().unwrap().to_str().unwrap()]).env("SERVE", "1")
}

#[tokio::test]
#[ignore = "not a test: other tests have Codex start it"]
async fn serve_on_stdio() {
    if env::var_os("SERVE").is_some() {
        let output = tokio::fs::File::options().write(true).open("/dev/fd/3").await.unwrap();
        Server.serve((tokio::io::stdin(), output)).await.unwrap().waiting().await.unwrap();
    }
}
