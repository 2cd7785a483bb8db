//! The time per frame of a stream of text deltas. One iteration is one frame.

use std::{
    borrow::Cow,
    time::{Duration, Instant},
};

use codex_agent::{Client, Event, Session, event::LogReader};
use criterion::Criterion;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use crate::{flood, open, runtime};

/// The bytes of text in a delta: a token, and a burst of output.
const SIZES: [usize; 2] = [5, 8 << 10];

pub(crate) fn in_memory(criterion: &mut Criterion) {
    let runtime = runtime();
    let (session, mut pipe) = runtime.block_on(async {
        (open(flood::transport()).await, BufReader::with_capacity(flood::PIPE_BYTES, flood::pipe()))
    });
    for bytes in SIZES {
        criterion.bench_function(&format!("delta/{bytes} B/codex-agent"), |bencher| {
            bencher.iter_custom(|frames| runtime.block_on(stream(&session, frames, bytes)));
        });
        criterion.bench_function(&format!("delta/{bytes} B/bare loop"), |bencher| {
            bencher.iter_custom(|frames| runtime.block_on(bare_loop(&mut pipe, session.id(), frames, bytes)));
        });
    }
}

/// To compare with `delta`, where one `Run` reads the same frames.
pub(crate) fn through_a_log(criterion: &mut Criterion) {
    let runtime = runtime();
    let client = runtime.block_on(async { Client::builder().connect(flood::transport()).await }).unwrap();
    let session = runtime.block_on(client.session(env!("CARGO_MANIFEST_DIR")).event_log(8 << 20).start()).unwrap();
    let mut readers = Vec::from_iter((0..10).map(|_| session.subscribe(None)));
    for bytes in SIZES {
        criterion.bench_function(&format!("log/{bytes} B/10 readers"), |bencher| {
            bencher.iter_custom(|frames| runtime.block_on(read_log(&session, &mut readers, frames, bytes)));
        });
    }
}

/// Each reader has a task of its own, as in a server.
async fn read_log(session: &Session, readers: &mut Vec<LogReader>, frames: u64, bytes: usize) -> Duration {
    let read = |mut reader: LogReader| async move {
        let mut received = 0;
        loop {
            match &*reader.next().await.unwrap().event {
                Event::Text(delta) => received += delta.text.len() as u64,
                Event::Finished(_) => break,
                _ => {}
            }
        }
        assert_eq!(received, frames * bytes as u64);
        reader
    };
    let began = Instant::now();
    let tasks = Vec::from_iter(readers.drain(..).map(|reader| tokio::spawn(read(reader))));
    session.run(flood::prompt(frames, bytes)).await.unwrap();
    *readers = futures::future::try_join_all(tasks).await.unwrap();
    began.elapsed()
}

#[cfg(feature = "websocket")]
pub(crate) fn over_websocket(criterion: &mut Criterion) {
    let runtime = runtime();
    let transport = runtime.block_on(codex_agent::Remote::new(flood::websocket()).connect()).unwrap();
    let session = runtime.block_on(open(transport));
    for bytes in SIZES {
        criterion.bench_function(&format!("websocket/{bytes} B"), |bencher| {
            bencher.iter_custom(|frames| runtime.block_on(stream(&session, frames, bytes)));
        });
    }
}

async fn stream(session: &Session, frames: u64, bytes: usize) -> Duration {
    let (began, mut received) = (Instant::now(), 0);
    let mut run = session.run(flood::prompt(frames, bytes)).start().await.unwrap();
    while let Some(event) = run.next().await {
        if let Event::Text(delta) = event {
            received += delta.text.len() as u64;
        }
    }
    run.await.unwrap();
    assert_eq!(received, frames * bytes as u64);
    began.elapsed()
}

async fn bare_loop(pipe: &mut BufReader<DuplexStream>, thread_id: &str, frames: u64, bytes: usize) -> Duration {
    #[derive(Deserialize)]
    struct Frame<'a> {
        method: Option<&'a str>,
        #[serde(borrow, default)]
        params: Params<'a>,
    }
    #[derive(Default, Deserialize)]
    struct Params<'a> {
        #[serde(borrow, default)]
        delta: Cow<'a, str>,
    }

    let (began, mut received, mut line) = (Instant::now(), 0, String::new());
    let params = json!({"threadId": thread_id, "input": [{"text": flood::prompt(frames, bytes)}]});
    let request = json!({"id": 1, "method": "turn/start", "params": params});
    pipe.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    loop {
        line.clear();
        pipe.read_line(&mut line).await.unwrap();
        let frame: Frame<'_> = serde_json::from_str(&line).unwrap();
        received += frame.params.delta.len() as u64;
        if frame.method == Some("turn/completed") {
            assert_eq!(received, frames * bytes as u64);
            return began.elapsed();
        }
    }
}
