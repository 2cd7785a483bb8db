//! Masks each session's keys in the frames of its own threads, so that no session's choice of a key garbles another's.

use rustc_hash::FxHashMap;

use super::Engine;
use crate::{
    protocol::RequestId,
    rpc::{frame::Frame, text_at},
    transport::Keys,
};

#[derive(Default)]
pub(super) struct Masks {
    /// Every session's, for errors and notices that belong to no session. `None` until one has a key.
    all: Option<Keys>,
    /// They outlive their sessions, since a thread's history can be read later.
    by_thread: FxHashMap<String, Keys>,
}

impl Masks {
    /// Takes keys that are about to be sent to Codex.
    pub(super) fn expect(&mut self, keys: &Keys) {
        if !keys.is_empty() {
            self.all.get_or_insert_default().add_all(keys);
        }
    }
}

impl Engine {
    pub(crate) fn add_keys(&mut self, thread_id: &str, keys: &Keys) {
        if !keys.is_empty() {
            self.masks.expect(keys);
            self.masks.by_thread.entry(thread_id.to_owned()).or_default().add_all(keys);
        }
    }

    /// The keys of the session that has this thread, or last had it.
    pub(crate) fn keys_of(&mut self, thread_id: &str) -> Option<Keys> {
        let by_thread = &mut self.masks.by_thread;
        if let Some(keys) = by_thread.get(thread_id) {
            return Some(keys.clone());
        }
        let session = self.sessions.get(&self.cx.routes.get(thread_id)?.session)?;
        let keys = by_thread.get(session.own_thread_id())?.clone();
        by_thread.insert(thread_id.to_owned(), keys.clone());
        Some(keys)
    }

    /// The line without its keys, if it has any.
    pub(super) fn masked(&mut self, frame: &Frame<'_>, line: &str) -> Option<String> {
        self.masks.all.as_ref()?;
        let asked_about = match frame {
            Frame::Reply(RequestId::Integer(id), _) => {
                self.cx.calls.request(*id).and_then(|request| text_at(request.params.get(), &["threadId"]))
            }
            _ => None,
        };
        let thread_id = asked_about.as_deref().or(frame.thread_id());
        // A result is never masked with a stranger's keys: it may hold a path or a file that a session relies on.
        if matches!(frame, Frame::Reply(_, Ok(_))) || thread_id.is_some_and(|id| self.cx.routes.contains_key(id)) {
            self.keys_of(thread_id?)?.mask_frame(line)
        } else {
            self.masks.all.as_ref()?.mask_frame(line)
        }
    }
}
