//! One connection to the fake: lines in, replies out.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{
    FakeCodex, Reply,
    methods::{self, Call, Refusal},
    world::Peer,
};
use crate::{
    Transport,
    testing::{lock, pipe, spawn},
};

pub(super) fn open(fake: FakeCodex) -> Transport {
    let (transport, from_client, to_client) = pipe::open();
    let peer = {
        let mut world = lock(&fake.world);
        let peer = world.next_number();
        world.peers.insert(peer, Peer::new(to_client));
        peer
    };
    spawn(Box::pin(async move {
        let mut lines = BufReader::new(from_client).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if !lock(&fake.world).peers.contains_key(&peer) {
                break;
            }
            receive(&fake, peer, &line);
        }
        lock(&fake.world).disconnect(peer);
    }));
    transport
}

fn receive(fake: &FakeCodex, peer: u64, line: &str) {
    let Ok(frame) = serde_json::from_str::<Value>(line) else {
        return fake.script.note_mistake(&format!("the client sent a line that is not JSON: {line}"));
    };
    let Some(method) = frame["method"].as_str() else { return lock(&fake.world).take_answer(peer, &frame) };
    let params = &frame["params"];
    lock(&fake.world).received.push((method.to_owned(), params.clone()));
    let Some(id) = frame.get("id") else { return };

    let reply = lock(&fake.handlers).iter_mut().rfind(|(name, _)| name == method).map(|(_, handler)| handler(params));
    let mut world = lock(&fake.world);
    // Codex replies first, and notifies afterwards.
    let Some(connection) = world.peers.get_mut(&peer) else { return };
    connection.hold();
    let mut usual = || methods::call(Call { fake, world: &mut world, peer, params }, method);
    let result = match reply.unwrap_or(Reply::Usual) {
        Reply::Usual => Some(usual()),
        Reply::Amended(patch) => Some(usual().map(|result| merged(result, patch))),
        Reply::Result(result) => Some(Ok(result)),
        Reply::Error(code, message) => Some(Err(Refusal { code, message, data: None })),
        Reply::Silence => None,
    };
    let reply = result.map(|result| match result {
        Ok(result) => json!({"id": id, "result": result}),
        Err(Refusal { code, message, data: None }) => json!({"id": id, "error": {"code": code, "message": message}}),
        Err(Refusal { code, message, data }) => {
            json!({"id": id, "error": {"code": code, "message": message, "data": data}})
        }
    });
    if let Some(connection) = world.peers.get_mut(&peer) {
        connection.release_after(reply);
    }
}

pub(super) fn merged(base: Value, patch: Value) -> Value {
    match (base, patch) {
        (Value::Object(mut base), Value::Object(patch)) => {
            for (key, value) in patch {
                let old = base.remove(&key).unwrap_or_default();
                base.insert(key, merged(old, value));
            }
            base.into()
        }
        (_, patch) => patch,
    }
}
