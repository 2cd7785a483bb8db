//! What a fake with files does on disk: it applies patches, and stores threads where an export finds them.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{settings::Settings, thread::Thread, world::World};
use crate::testing::{
    Edit,
    step::{Change, marked},
};

/// The fake's clock stands still, so all its threads are of this moment.
const DAY: &str = "sessions/2027/01/15";
const TIME: &str = "2027-01-15T08:00:00";

impl World {
    pub(super) fn make_home(&mut self) -> io::Result<()> {
        // Threads move between fakes, so each has a range of ids to itself.
        static HOMES: AtomicU64 = AtomicU64::new(1);
        self.counter += HOMES.fetch_add(1, Ordering::Relaxed) << 28;
        self.home = Some(TempDir::with_prefix("fake-codex-")?);
        Ok(())
    }

    pub(super) fn home(&self) -> Option<&Path> {
        self.home.as_ref().map(TempDir::path)
    }

    fn file_of(&self, thread_id: &str) -> Option<PathBuf> {
        Some(self.home()?.join(DAY).join(format!("rollout-{}-{thread_id}.jsonl", TIME.replace(':', "-"))))
    }

    /// Brings the files of a thread and of all sub-agents up to date.
    pub(super) fn store(&mut self, thread_id: &str) -> io::Result<()> {
        let is_wanted = |(id, thread): &(&String, &Thread)| {
            thread.is_stored() && (*id == thread_id || !thread.info["parentThreadId"].is_null())
        };
        let wanted = self.threads.iter().filter(is_wanted).filter_map(|(id, _)| Some((id.clone(), self.file_of(id)?)));
        for (id, file) in wanted.collect::<Vec<_>>() {
            let Some(thread) = self.threads.get_mut(&id) else { continue };
            // A revert is the one thing that moves the header's time on, as it does in Codex.
            let line = |time: u64, kind, payload: &Value| {
                format!("{}\n", json!({"timestamp": format!("{TIME}.{time:06}Z"), "type": kind, "payload": payload}))
            };
            let meta = json!({
                "id": id, "timestamp": TIME, "parent_thread_id": thread.info["parentThreadId"], "info": thread.info,
                "tools": thread.tools, "reverts": thread.reverts,
            });
            let turns = thread.turns.iter().map(|turn| line(0, "response_item", turn));
            write(&file, &[line(thread.reverts, "session_meta", &meta)].into_iter().chain(turns).collect::<String>())?;
            thread.info["path"] = file.to_string_lossy().into();
        }
        Ok(())
    }

    /// Takes in a thread that was imported.
    pub(super) fn load(&mut self, thread_id: &str) -> Option<()> {
        let file = self.file_of(thread_id).filter(|_| !self.threads.contains_key(thread_id))?;
        let text = fs::read_to_string(&file).ok()?;
        let mut payloads =
            text.lines().filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["payload"].take()));
        let mut meta = payloads.next()?;
        let mut thread = Thread::new(thread_id, self.version(), 0, Settings::new());
        (thread.peer, thread.subscribed, thread.turns) = (None, false, payloads.collect());
        (thread.tools, thread.reverts) =
            (serde_json::from_value(meta["tools"].take()).ok()?, meta["reverts"].as_u64()?);
        thread.info = super::connection::merged(
            meta["info"].take(),
            json!({"status": {"type": "notLoaded"}, "name": null, "path": file.to_string_lossy()}),
        );
        self.threads.insert(thread_id.to_owned(), thread);
        Some(())
    }

    /// Deletes a thread, and its sub-agents.
    pub(super) fn delete(&mut self, thread_id: &str) {
        self.unload(thread_id);
        self.threads.remove(thread_id);
        self.file_of(thread_id).map(fs::remove_file);
        let agents = self.threads.iter().filter(|(_, thread)| thread.info["parentThreadId"] == thread_id);
        agents.map(|(id, _)| id.clone()).collect::<Vec<_>>().iter().for_each(|agent| self.delete(agent));
    }
}

pub(super) fn apply(edit: &Edit, settings: &Settings) -> io::Result<()> {
    let path = settings.resolve(&edit.path);
    match &edit.change {
        Change::Add(text) => write(&path, &marked("", text)),
        Change::Delete => fs::remove_file(path),
        Change::Update { old, new, to } => {
            let (text, old) = (format!("\n{}", fs::read_to_string(&path)?), format!("\n{}", marked("", old)));
            let (before, after) =
                text.split_once(&old).ok_or_else(|| io::Error::other("it lacks the lines to replace"))?;
            let target = to.as_ref().map_or_else(|| path.clone(), |to| settings.resolve(to));
            write(&target, &format!("{before}\n{}{after}", marked("", new))[1..])?;
            if target == path { Ok(()) } else { fs::remove_file(path) }
        }
    }
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
}
