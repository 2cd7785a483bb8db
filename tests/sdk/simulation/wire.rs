//! The bytes between the client and the server, and what goes wrong with them.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use codex_agent::Transport;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{
    server::Chore,
    world::{Sim, World},
};

const NOISE: [&[u8]; 6] = [b"", b" \r", b"warning: not JSON", b"\xff\xfe{", b"[]", br#"{"method":"new/thing"}"#];

#[derive(Default)]
pub(super) struct Wire {
    to_client: Vec<u8>,
    to_server: Vec<u8>,
    reader: Option<Waker>,
    bytes_moved: usize,
    pub(super) is_cut: bool,
    pub(super) cuts: usize,
}

/// What the ledger has to know of a frame.
#[derive(Clone, Copy)]
pub(super) enum Cargo {
    Other,
    Mark(usize),
    Request(usize),
}

impl World {
    pub(super) fn send(&mut self, line: String, cargo: Cargo) {
        if self.weather.lossy {
            match self.dice.u8(..40) {
                0 => return self.note(format_args!("lost: {line}")),
                1 => {
                    let length = self.dice.usize(1..line.len());
                    return self.put(&line.as_bytes()[..length]);
                }
                2 => return self.send_mistyped(&line, cargo),
                3 => self.later(Chore::Send(line.clone(), cargo)),
                _ => {}
            }
        }
        let stutters = self.weather.stutters && self.one_in(6);
        for _ in 0..=usize::from(stutters) {
            self.put(line.as_bytes());
            self.ledger.sent(cargo);
        }
        if self.weather.stutters && self.one_in(20) {
            let noise = self.dice.choice(NOISE).unwrap();
            self.put(noise);
        }
    }

    /// Valid JSON that is no valid message. A request can still be told by its id, so it must be answered.
    fn send_mistyped(&mut self, line: &str, cargo: Cargo) {
        let line = line.replace(r#""turnId":"#, r#""turnId":7,"was":"#).replace(r#""status":"#, r#""status":7,"was":"#);
        self.put(line.replace(r#""result":"#, r#""other":"#).as_bytes());
        if let Cargo::Request(_) = cargo {
            self.ledger.sent(cargo);
        }
    }

    fn put(&mut self, line: &[u8]) {
        self.note(format_args!("<- {}", line.escape_ascii()));
        self.wire.to_client.extend_from_slice(line);
        self.wire.to_client.push(b'\n');
        self.wire.reader.take().into_iter().for_each(Waker::wake);
    }

    /// How many of the bytes that are ready get across now. None do once the connection is cut.
    fn let_through(&mut self, ready: usize, cx: &Context<'_>) -> Poll<usize> {
        if self.weather.splits && self.one_in(4) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let count = if self.weather.splits && self.one_in(2) { self.dice.usize(1..=ready) } else { ready };
        let count = count.min(self.weather.cut_at.unwrap_or(usize::MAX) - self.wire.bytes_moved);
        self.wire.bytes_moved += count;
        if count == 0 {
            self.note(format_args!("cut"));
            (self.wire.is_cut, self.wire.cuts) = (true, self.wire.cuts + 1);
            self.wire.reader.take().into_iter().for_each(Waker::wake);
        }
        Poll::Ready(count)
    }
}

pub(super) fn transport(sim: &Sim) -> Transport {
    // Remote, so that the client looks at no real folder.
    let transport = Transport::new(End(sim.clone()), End(sim.clone())).remote();
    let sim = sim.clone();
    transport.redial(move || dial_again(sim.clone()))
}

async fn dial_again(sim: Sim) -> io::Result<Transport> {
    sim.world().lose_client();
    sim.pause().await;
    let mut world = sim.world();
    if world.one_in(4) {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    world.note(format_args!("the client has dialled again"));
    world.wire = Wire { cuts: world.wire.cuts.max(1), ..Wire::default() };
    world.weather.cut_at = world.one_in(2).then(|| world.dice.usize(..8000));
    drop(world);
    Ok(transport(&sim))
}

struct End(Sim);

impl AsyncRead for End {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let mut world = self.0.world();
        if world.wire.is_cut {
            return Poll::Ready(if world.one_in(2) { Ok(()) } else { Err(io::ErrorKind::ConnectionReset.into()) });
        }
        let ready = world.wire.to_client.len().min(buffer.remaining());
        if ready == 0 {
            world.wire.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        world.let_through(ready, cx).map(|count| {
            buffer.put_slice(world.wire.to_client.drain(..count).as_slice());
            Ok(())
        })
    }
}

impl AsyncWrite for End {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut world = self.0.world();
        world.let_through(bytes.len(), cx).map(|count| {
            world.wire.to_server.extend_from_slice(&bytes[..count]);
            while let Some(end) = memchr::memchr(b'\n', &world.wire.to_server) {
                let rest = world.wire.to_server.split_off(end + 1);
                let line = std::mem::replace(&mut world.wire.to_server, rest);
                world.receive(&line[..end]);
            }
            if count == 0 { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(count) }
        })
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
