//! A transport whose other end is in this process.

use tokio::{
    io::{AsyncWriteExt, DuplexStream, duplex},
    sync::mpsc,
};

use crate::Transport;

const CAPACITY: usize = 64 * 1024;

/// The client's end, what it writes, and a sender of lines to it. Dropping the sender ends the client's input, after
/// the lines already sent. Like Codex, this buffers without limit for a client that doesn't read.
pub(super) fn open() -> (Transport, DuplexStream, mpsc::UnboundedSender<String>) {
    let (client_writer, from_client) = duplex(CAPACITY);
    let (client_reader, mut writer) = duplex(CAPACITY);
    let (to_client, mut lines) = mpsc::unbounded_channel::<String>();
    super::spawn(Box::pin(async move {
        let mut batch = Vec::new();
        while lines.recv_many(&mut batch, 256).await > 0 {
            batch.push(String::new());
            if writer.write_all(batch.join("\n").as_bytes()).await.is_err() {
                break;
            }
            batch.clear();
        }
    }));
    (Transport::new(client_reader, client_writer), from_client, to_client)
}
