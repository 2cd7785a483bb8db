//! Presents a WebSocket as two byte streams, with a line for each message.

use std::{
    io,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, DuplexStream, ReadBuf, duplex},
    sync::oneshot,
    task::JoinHandle,
    time::sleep,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        self, Message,
        error::CapacityError,
        protocol::frame::{
            Frame,
            coding::{CloseCode, Data, OpCode},
        },
    },
};

use super::Socket;
use crate::{Error, ErrorKind};

/// Codex resets a connection that sends a frame of more than 16 MiB, but takes a larger message in pieces.
const FRAGMENT_BYTES: usize = 1 << 20;

/// The most that Codex takes even in pieces.
pub(super) const MAX_OUTGOING_BYTES: usize = 64 << 20;

const PIPE_BYTES: usize = 64 * 1024;

/// How long what was written may take to leave, once nobody reads any more.
const LINGER: Duration = Duration::from_secs(2);

/// Dropping the writer closes the WebSocket in good order.
pub(super) fn split<S: Socket + 'static>(stream: WebSocketStream<S>, keep_alive: Duration) -> (Reader<S>, Writer) {
    let (sink, messages) = stream.split();
    let (pipe, written) = duplex(PIPE_BYTES);
    let (reading, reader_dropped) = oneshot::channel();
    let sending = tokio::spawn(async move {
        let abandoned = async {
            let _ = reader_dropped.await;
            sleep(LINGER).await;
        };
        // A failure to send shows on the reader too, as an error or as silence.
        tokio::select! {
            _ = send_lines(written, sink, keep_alive) => {}
            () = abandoned => {}
        }
    });
    (
        Reader { messages, rest: Bytes::new(), owes_newline: false, failure: None, _reading: reading },
        Writer { pipe, sending },
    )
}

async fn send_lines<S: Socket>(
    written: DuplexStream,
    mut sink: SplitSink<WebSocketStream<S>, Message>,
    keep_alive: Duration,
) -> tungstenite::Result<()> {
    let mut lines = BufReader::with_capacity(PIPE_BYTES, written).split(b'\n');
    // Pings keep their own time, since the server doesn't answer every message.
    let mut next_ping = pin!(sleep(keep_alive));
    loop {
        tokio::select! {
            line = lines.next_segment() => {
                let Some(line) = line? else { return sink.close().await };
                for frame in frames(line.into()) {
                    sink.feed(frame).await?;
                }
                sink.flush().await?;
            }
            () = &mut next_ping => {
                sink.send(Message::Ping(Bytes::new())).await?;
                next_ping.set(sleep(keep_alive));
            }
        }
    }
}

fn frames(line: Bytes) -> impl Iterator<Item = Message> {
    (0..line.len()).step_by(FRAGMENT_BYTES).map(move |start| {
        let end = line.len().min(start + FRAGMENT_BYTES);
        let kind = if start == 0 { Data::Text } else { Data::Continue };
        Message::Frame(Frame::message(line.slice(start..end), OpCode::Data(kind), end == line.len()))
    })
}

pub(super) struct Writer {
    pipe: DuplexStream,
    sending: JoinHandle<()>,
}

impl AsyncWrite for Writer {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.pipe).poll_write(cx, buf)
    }

    /// Whole lines leave by themselves.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Waits until all is sent, since the program may end right afterwards.
    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.pipe).poll_shutdown(cx))?;
        if !self.sending.is_finished() {
            ready!(Pin::new(&mut self.sending).poll(cx))?;
        }
        Poll::Ready(Ok(()))
    }
}

pub(super) struct Reader<S> {
    messages: SplitStream<WebSocketStream<S>>,
    /// What the last read had no room for.
    rest: Bytes,
    owes_newline: bool,
    /// Held back until the messages before it have been read.
    failure: Option<io::Error>,
    _reading: oneshot::Sender<()>,
}

impl<S> Reader<S> {
    fn take(&mut self, message: tungstenite::Result<Message>) {
        match message {
            Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                self.rest = on_one_line(message.into_data());
                self.owes_newline = true;
            }
            Ok(Message::Close(Some(close))) if close.code != CloseCode::Normal => {
                let problem = format!("the server closed it with code {}: {:?}", close.code, close.reason.as_str());
                self.failure = Some(io::Error::new(io::ErrorKind::ConnectionAborted, problem));
            }
            Ok(_) => {}
            Err(tungstenite::Error::Io(error)) => self.failure = Some(error),
            Err(tungstenite::Error::Capacity(CapacityError::MessageTooLong { max_size, .. })) => {
                let problem =
                    format!("Codex sent a message of over {max_size} bytes. Raise `Remote::max_message_bytes`");
                self.failure = Some(io::Error::other(Error::new(ErrorKind::Overflow, problem)));
            }
            Err(error) => self.failure = Some(io::Error::other(error.to_string())),
        }
    }
}

impl<S: Socket> AsyncRead for Reader<S> {
    /// Gives every message that is ready, so that the connection wakes its consumers once for all of them.
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let room = buf.remaining();
        while buf.remaining() > 0 {
            let is_first = buf.remaining() == room;
            if !self.rest.is_empty() {
                let fits = self.rest.len().min(buf.remaining());
                buf.put_slice(&self.rest.split_to(fits));
            } else if self.owes_newline {
                self.owes_newline = false;
                buf.put_slice(b"\n");
            } else if self.failure.is_some() {
                return Poll::Ready(self.failure.take_if(|_| is_first).map_or(Ok(()), Err));
            } else {
                match self.messages.poll_next_unpin(cx) {
                    Poll::Ready(Some(message)) => self.take(message),
                    Poll::Pending if is_first => return Poll::Pending,
                    Poll::Pending | Poll::Ready(None) => break,
                }
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// In JSON a line break can only be white space, which a proxy may have added.
fn on_one_line(message: Bytes) -> Bytes {
    match memchr::memchr(b'\n', &message) {
        None => message,
        Some(_) => message.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }).collect(),
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        time::Instant,
    };
    use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};

    use super::{super::Watched, *};

    const PERIOD: Duration = Duration::from_secs(10);

    async fn pair() -> (Reader<Watched<DuplexStream>>, Writer, WebSocketStream<DuplexStream>) {
        let (near, far) = duplex(4096);
        let mut near = Watched::new(near);
        near.give_up_after(PERIOD * 3);
        let (reader, writer) = split(WebSocketStream::from_raw_socket(near, Role::Client, None).await, PERIOD);
        (reader, writer, WebSocketStream::from_raw_socket(far, Role::Server, None).await)
    }

    #[tokio::test]
    async fn one_read_gives_every_ready_message_as_a_line_and_the_failure_comes_after() {
        let (mut reader, _writer, mut server) = pair().await;
        for message in [Message::text("{}"), Message::Ping(Bytes::new()), Message::text("{\n}"), Message::binary("[]")]
        {
            server.send(message).await.unwrap();
        }
        server.close(Some(CloseFrame { code: CloseCode::Restart, reason: "back soon".into() })).await.unwrap();

        let mut buffer = [0; 64];
        let read = reader.read(&mut buffer).await.unwrap();
        assert_eq!(&buffer[..read], b"{}\n{ }\n[]\n");
        assert!(reader.read(&mut buffer).await.unwrap_err().to_string().contains("back soon"));
    }

    #[tokio::test]
    async fn each_line_is_one_message_however_it_was_written_and_dropping_the_writer_closes() {
        let (_reader, mut writer, server) = pair().await;
        let long = format!("x{}", "é".repeat(FRAGMENT_BYTES));
        let text = format!("one\ntwo\n{long}\n");
        tokio::spawn(async move {
            for piece in [&text[..2], &text[2..6], &text[6..]] {
                writer.write_all(piece.as_bytes()).await.unwrap();
                tokio::task::yield_now().await;
            }
        });
        let messages: Vec<_> = server.take(4).map(Result::unwrap).collect().await;
        assert!(messages == [Message::text("one"), Message::text("two"), Message::text(long), Message::Close(None)]);
    }

    #[tokio::test]
    async fn what_was_written_has_been_sent_when_shutdown_returns() {
        let (_reader, mut writer, mut server) = pair().await;
        writer.write_all(b"last\n").await.unwrap();
        writer.shutdown().await.unwrap();
        assert_eq!(futures::FutureExt::now_or_never(server.next()).flatten().unwrap().unwrap(), Message::text("last"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_quiet_server_that_answers_pings_is_kept_and_one_that_stops_is_given_up() {
        let (mut reader, _writer, mut server) = pair().await;
        let start = Instant::now();
        let answer_ten_pings = server.by_ref().take(10).for_each(async |ping| assert!(ping.unwrap().is_ping()));
        let (read, ()) = tokio::join!(reader.read_u8(), answer_ten_pings);
        assert_eq!(read.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert!((PERIOD * 12..PERIOD * 14).contains(&start.elapsed()), "{:?}", start.elapsed());
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_message_on_a_slow_link_is_not_silence() {
        let (mut reader, mut writer, mut server) = pair().await;
        writer.write_all(&[vec![b'x'; 60_000], vec![b'\n']].concat()).await.unwrap();
        let trickle = async {
            for _ in 0..10 {
                sleep(PERIOD).await;
                server.get_mut().read_exact(&mut [0; 4096]).await.unwrap();
            }
            // The header of a text frame of ten bytes.
            server.get_mut().write_all(&[0x81, 10]).await.unwrap();
            for _ in 0..10 {
                sleep(PERIOD).await;
                server.get_mut().write_all(b"y").await.unwrap();
            }
        };
        assert_eq!(tokio::join!(reader.read_u8(), trickle).0.unwrap(), b'y');
    }

    #[tokio::test(start_paused = true)]
    async fn dropping_both_halves_frees_the_socket_even_if_the_server_reads_nothing() {
        let (reader, mut writer, mut server) = pair().await;
        writer.write_all(&[vec![b'x'; 60_000], vec![b'\n']].concat()).await.unwrap();
        drop((reader, writer));
        sleep(LINGER * 2).await;
        assert_eq!(server.get_mut().write_all(b"x").await.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    }
}
