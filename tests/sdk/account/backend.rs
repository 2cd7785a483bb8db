//! Stands in for ChatGPT's services, on loopback.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

pub(crate) const EMAIL: &str = "user@example.invalid";
pub(crate) const ACCOUNT: &str = "dummy-account";
pub(crate) const USER_CODE: &str = "ABCD-1234";

/// An unsigned token, of which Codex reads only the claims.
pub(crate) fn token() -> String {
    let plan = json!({"chatgpt_plan_type": "pro", "chatgpt_account_id": ACCOUNT});
    let parts = [json!({"alg": "none"}), json!({"email": EMAIL, "https://api.openai.com/auth": plan}), json!("dummy")];
    parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}

/// Serves until the test ends, and returns its URL.
///
/// The plan's two windows are 10% and 20% used. A model response says only that the first is now 55% used.
pub(crate) async fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    url
}

async fn serve(stream: TcpStream) -> std::io::Result<()> {
    let origin = format!("https://{}", stream.local_addr()?);
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await? > "\r\n".len() {}
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.read_exact(&mut vec![0; length.unwrap_or(0)]).await?;

    let ok = |body: Value| format!("200 OK\r\nconnection: close\r\n\r\n{body}");
    let window =
        |used| json!({"used_percent": used, "limit_window_seconds": 60, "reset_after_seconds": 1, "reset_at": 1});
    let response = match head.split(' ').nth(1).and_then(|target| target.rsplit('/').next()).unwrap_or_default() {
        "check" => ok(json!({"accounts": [
            {"id": ACCOUNT, "workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT"},
        ]})),
        "usage" => ok(json!({"plan_type": "pro", "rate_limit": {
            "allowed": true, "limit_reached": false, "primary_window": window(10), "secondary_window": window(20),
        }})),
        "usercode" => ok(json!({"device_auth_id": "dummy", "user_code": USER_CODE, "interval": "0"})),
        // Both the poll and the exchange end in this word.
        "token" => ok(json!({
            "authorization_code": "dummy", "code_challenge": "dummy", "code_verifier": "dummy",
            "id_token": token(), "access_token": token(), "refresh_token": "dummy",
        })),
        "responses" => {
            let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
            let done = json!({"type": "response.completed", "response": {"id": "r", "usage": usage}});
            format!("200 OK\r\nconnection: close\r\nx-codex-primary-used-percent: 55\r\n\r\ndata: {done}\n\n")
        }
        _ => "404 Not Found\r\nconnection: close\r\n\r\n".into(),
    };
    stream.write_all(format!("HTTP/1.1 {response}").as_bytes()).await
}
