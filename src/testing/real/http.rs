//! Just enough of an HTTP server for Codex's model requests: one request a connection, on loopback.

use std::{io, net::Ipv4Addr, sync::Arc, thread};

use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::oneshot,
};

use super::{ModelRequest, model::Model};

/// Serves until it is dropped.
#[derive(Debug)]
pub(super) struct Server {
    pub(super) port: u16,
    _stop: oneshot::Sender<()>,
}

impl Server {
    /// The server has a thread of its own, so that a test may block, or pause its clock, while Codex runs.
    pub(super) fn start(model: Arc<Model>) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            TcpListener::from_std(listener)?
        };
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, model.clone()));
            }
        });
        let (stop, stopped) = oneshot::channel();
        thread::Builder::new().name("scripted-model".into()).spawn(move || runtime.block_on(stopped))?;
        Ok(Self { port, _stop: stop })
    }
}

async fn serve(stream: TcpStream, model: Arc<Model>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut reader, writer) = stream.into_split();
    let mut response = Response { writer, streaming: false };
    let mut bytes = Vec::new();
    let head = loop {
        read_more(&mut reader, &mut bytes).await?;
        if let Some(head) = Head::parse(&bytes)? {
            break head;
        }
    };
    while bytes.len() - head.length < head.body_length {
        read_more(&mut reader, &mut bytes).await?;
    }
    // Codex's proxy variables point here, so a request for any other host arrives with that host in its target.
    if !head.target.starts_with('/') {
        model.note_stray(&head.target);
        return response.refuse(403, &Value::Null).await;
    }
    let text = String::from_utf8_lossy(&bytes[head.length..]).into_owned();
    let body = serde_json::from_str(&text)
        .ok()
        .filter(|_| head.target.split('?').next().is_some_and(|path| path.ends_with("/responses")));
    let Some(body) = body else { return response.refuse(404, &Value::Null).await };
    tokio::select! {
        biased;
        result = model.respond(ModelRequest::new(head.target, text, body, head.headers), &mut response) => result,
        // Codex hangs up on an interrupt or a steer.
        _ = reader.read_u8() => Ok(()),
    }
}

async fn read_more(reader: &mut OwnedReadHalf, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.reserve(64 * 1024);
    if reader.read_buf(bytes).await? == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
}

struct Head {
    target: String,
    headers: Vec<(String, String)>,
    length: usize,
    body_length: usize,
}

impl Head {
    fn parse(bytes: &[u8]) -> io::Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(length) = request.parse(bytes).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let owned = |h: &httparse::Header<'_>| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into_owned());
        let headers: Vec<_> = request.headers.iter().map(owned).collect();
        let body_length = headers.iter().find(|(name, _)| name == "content-length");
        let body_length = body_length.map_or(Ok(0), |(_, value)| value.parse()).map_err(io::Error::other)?;
        Ok(Some(Self { target: request.path.unwrap_or_default().to_owned(), headers, length, body_length }))
    }
}

/// An HTTP error, or a stream of server-sent events that ends with the connection.
pub(super) struct Response {
    writer: OwnedWriteHalf,
    streaming: bool,
}

impl Response {
    pub(super) fn is_streaming(&self) -> bool {
        self.streaming
    }

    pub(super) async fn refuse(&mut self, status: u16, body: &Value) -> io::Result<()> {
        let body = body.to_string();
        let head = format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
        self.writer.write_all(format!("HTTP/1.1 {status} Scripted\r\n{head}\r\n\r\n{body}").as_bytes()).await
    }

    pub(super) async fn open(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.streaming, true) {
            return Ok(());
        }
        let start = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n\
                     event: response.created\ndata: {\"type\":\"response.created\",\"response\":{\"id\":\"resp\"}}\n\n";
        self.writer.write_all(start.as_bytes()).await
    }

    pub(super) async fn event(&mut self, kind: &str, mut fields: Value) -> io::Result<()> {
        self.open().await?;
        fields["type"] = format!("response.{kind}").into();
        self.writer.write_all(format!("event: response.{kind}\ndata: {fields}\n\n").as_bytes()).await
    }
}
