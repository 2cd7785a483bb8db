//! Every run that the daemon knows: the live ones in memory, and the rest in the store.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::json;
use tokio::sync::{Notify, broadcast, mpsc, watch};

use super::{
    blocking,
    codex::Codex,
    history::History,
    recorder::Recorder,
    setup::OwnFiles,
    worker::{Order, Prompt, Worker},
};
use crate::{
    exit::{Failure, Result},
    run::{Pending, Record, RunId, State, Task},
    settings::Settings,
    store::{Journal, Store},
};

/// A subscriber that falls further behind is dropped.
const CHANGES_KEPT: usize = 256;

/// Follows a run's record. A finished run's is sent only once.
pub(super) type Watched = watch::Receiver<Arc<Record>>;

/// Finished runs whose ending the disk has not taken yet.
type Unsaved = HashMap<RunId, Journal>;

pub(super) struct Runs {
    pub(super) settings: Settings,
    pub(super) store: Store,
    pub(super) own_files: OwnFiles,
    pub(super) codex: Codex,
    pub(super) has_unsaved: Notify,
    /// Held, on threads that may block, by whoever reads or writes a run that is not live. Taken before `live`.
    unsaved: Mutex<Unsaved>,
    live: Mutex<Live>,
    changes: broadcast::Sender<Arc<Record>>,
}

#[derive(Default)]
struct Live {
    runs: HashMap<RunId, LiveRun>,
    /// The threads that are open for a diff or an undo.
    held_threads: HashSet<String>,
    is_stopping: bool,
}

impl Live {
    /// Fails unless work on this run's thread can begin.
    fn check_free(&self, record: &Record) -> Result<()> {
        let Record { run_id, thread_id, .. } = record;
        let mut others = self.runs.values().map(|run| run.record.borrow().clone());
        if self.is_stopping {
            Err(Failure::refused("the daemon is stopping; try again"))
        } else if let Some(other) = others.find(|other| other.thread_id.is_some() && other.thread_id == *thread_id) {
            Err(still_live(&other))
        } else if thread_id.as_ref().is_some_and(|thread| self.held_threads.contains(thread)) {
            Err(Failure::refused(format!("a diff or an undo is using the thread of {run_id}; try again")))
        } else {
            Ok(())
        }
    }
}

/// Keeps runs off a thread until it is dropped.
pub(super) struct HeldThread<'a> {
    runs: &'a Runs,
    thread_id: String,
}

impl Drop for HeldThread<'_> {
    fn drop(&mut self) {
        lock(&self.runs.live).held_threads.remove(&self.thread_id);
    }
}

struct LiveRun {
    record: watch::Sender<Arc<Record>>,
    orders: mpsc::UnboundedSender<Order>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What never waits for the disk.
impl Runs {
    pub(super) fn new(settings: Settings, socket: &Path) -> Arc<Self> {
        Arc::new(Self {
            store: Store::new(&settings.home),
            codex: Codex::new(settings.codex.clone()),
            own_files: OwnFiles::new(&settings.home, socket),
            settings,
            has_unsaved: Notify::new(),
            unsaved: Mutex::default(),
            live: Mutex::default(),
            changes: broadcast::Sender::new(CHANGES_KEPT),
        })
    }

    pub(super) async fn on_disk<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Arc<Self>) -> T + Send + 'static,
    ) -> T {
        let runs = self.clone();
        blocking(move || job(&runs)).await
    }

    pub(super) async fn watch(self: &Arc<Self>, id: RunId) -> Result<Watched> {
        match self.watch_live(&id) {
            Some(watched) => Ok(watched),
            None => self.on_disk(move |runs| runs.find(&id)?.ok_or_else(|| unknown(&id))).await,
        }
    }

    fn watch_live(&self, id: &RunId) -> Option<Watched> {
        lock(&self.live).runs.get(id).map(|run| run.record.subscribe())
    }

    /// Passes an order to a live run. A finished run drops it.
    pub(super) fn order(&self, id: &RunId, order: Order) {
        if let Some(run) = lock(&self.live).runs.get(id) {
            _ = run.orders.send(order);
        }
    }

    /// The live runs, and every change of state after that moment.
    pub(super) fn subscribe(&self) -> (Vec<Arc<Record>>, broadcast::Receiver<Arc<Record>>) {
        let live = lock(&self.live);
        (live.runs.values().map(|run| run.record.borrow().clone()).collect(), self.changes.subscribe())
    }

    /// Shows a live run's record to clients. A finished run is no longer live.
    pub(super) fn publish(&self, record: Record) {
        let (record, mut live) = (Arc::new(record), lock(&self.live));
        let Some(run) = live.runs.get(&record.run_id) else { return };
        if run.record.send_replace(record.clone()).state != record.state {
            _ = self.changes.send(record.clone());
        }
        if record.state.is_finished() {
            live.runs.remove(&record.run_id);
        }
    }

    /// Lets go of a run whose worker is gone. The next look at it finds an orphan.
    pub(super) fn abandon(&self, id: &RunId) {
        lock(&self.live).runs.remove(id);
    }

    /// Interrupts every run, records that, and closes Codex.
    pub(super) async fn shut_down(self: &Arc<Self>) {
        let stopping: Vec<_> = {
            let mut live = lock(&self.live);
            live.is_stopping = true;
            live.runs
                .values()
                .inspect(|run| _ = run.orders.send(Order::Stop))
                .map(|run| run.record.subscribe())
                .collect()
        };
        for mut watched in stopping {
            _ = watched.wait_for(|record| record.state.is_finished()).await;
        }
        self.codex.close().await;
        self.on_disk(|runs| runs.retry_saves()).await;
    }

    pub(super) fn hold_thread(&self, record: &Record) -> Result<HeldThread<'_>> {
        let (mut live, thread_id) = (lock(&self.live), record.thread_id.clone().unwrap_or_default());
        live.check_free(record)?;
        live.held_threads.insert(thread_id.clone());
        Ok(HeldThread { runs: self, thread_id })
    }

    fn admit(&self, record: &Record) -> Result<(Watched, mpsc::UnboundedReceiver<Order>)> {
        let mut live = lock(&self.live);
        live.check_free(record)?;
        let record = Arc::new(record.clone());
        let ((publisher, watched), (orders, taken)) = (watch::channel(record.clone()), mpsc::unbounded_channel());
        live.runs.insert(record.run_id.clone(), LiveRun { record: publisher, orders });
        _ = self.changes.send(record);
        Ok((watched, taken))
    }
}

/// What blocks.
impl Runs {
    pub(super) fn dispatch(self: &Arc<Self>, task: Task) -> Result<Watched> {
        let text = task.prompt.clone().ok_or_else(|| Failure::refused("a dispatch needs a prompt"))?;
        let prompt = Prompt { text, instructions: task.instructions.clone(), is_resent: false };
        let (watched, worker) = self.prepare(Record::new(), &task, prompt, None)?;
        worker.start();
        Ok(watched)
    }

    pub(super) fn resume(self: &Arc<Self>, id: &RunId, new_run: bool, task: Task) -> Result<Watched> {
        if task.instructions.is_some() {
            return Err(Failure::refused("a thread's instructions can't change; put them in the prompt"));
        }
        let mut unsaved = lock(&self.unsaved);
        let mut source = Record::clone(&self.find_in(&mut unsaved, id)?.ok_or_else(|| unknown(id))?.borrow());
        if !source.state.is_finished() {
            return Err(still_live(&source));
        }
        // A run that never had a turn needs its instructions again.
        let needs_history = task.prompt.is_none() || source.turn_id.is_none() || source.next_request_id.is_none();
        let history = if needs_history { History::read(&self.store, id)? } else { History::default() };
        source.next_request_id.get_or_insert(history.next_request_id);
        let lost = || Failure::refused(format!("the log of {id} has no prompt to send again; give one"));
        let text = task.prompt.clone().or(history.prompt).ok_or_else(lost)?;
        let prompt = Prompt { text, instructions: history.instructions, is_resent: task.prompt.is_none() };
        let record = if new_run { source.branch() } else { source.reopen() };
        let (watched, worker) = self.prepare(record, &task, prompt, Some(id))?;
        if let Some(mut earlier) = unsaved.remove(&watched.borrow().run_id) {
            earlier.flush();
        }
        drop(unsaved);
        worker.start();
        Ok(watched)
    }

    fn prepare(
        self: &Arc<Self>,
        mut record: Record,
        task: &Task,
        prompt: Prompt,
        source: Option<&RunId>,
    ) -> Result<(Watched, Worker)> {
        task.configure(&mut record)?;
        self.own_files.check_folder(&record.cwd)?;
        record.stall_threshold_ms = Some(self.settings.stall_timeout.as_millis() as u64);
        let (watched, orders) = self.admit(&record)?;
        let recorder = Recorder::begin(Journal::new(self.store.clone(), record), &prompt, source);
        Ok((watched, Worker::new(self.clone(), recorder, orders, prompt, source.is_some())))
    }

    /// Takes over from a worker whose run is finished.
    pub(super) fn retire(&self, mut journal: Journal) {
        journal.save();
        let record = journal.record.clone();
        if !journal.is_saved() {
            self.keep_unsaved(&mut lock(&self.unsaved), journal);
        }
        self.publish(record);
    }

    /// Adds an entry to the log of a finished run, whose thread must be held.
    pub(super) fn add_to_log(&self, id: &RunId, method: &str, params: &serde_json::Value) -> Result<()> {
        let mut unsaved = lock(&self.unsaved);
        let record = Record::clone(&self.find_in(&mut unsaved, id)?.ok_or_else(|| unknown(id))?.borrow());
        let mut journal = unsaved.remove(id).unwrap_or_else(|| Journal::new(self.store.clone(), record));
        journal.add(method, params);
        journal.save();
        if !journal.is_saved() {
            self.keep_unsaved(&mut unsaved, journal);
        }
        Ok(())
    }

    pub(super) fn find(&self, id: &RunId) -> Result<Option<Watched>> {
        self.find_in(&mut lock(&self.unsaved), id)
    }

    fn find_in(&self, unsaved: &mut Unsaved, id: &RunId) -> Result<Option<Watched>> {
        if let Some(watched) = self.watch_live(id) {
            return Ok(Some(watched));
        }
        let record = match unsaved.get(id) {
            Some(journal) => Some(journal.record.clone()),
            None => self.store.load(id).map_err(Failure::refused)?,
        };
        let record =
            record.map(|record| if record.state.is_finished() { record } else { self.orphan(unsaved, record) });
        Ok(record.map(|record| watch::channel(Arc::new(record)).1))
    }

    /// How many runs there are, and the ids of the newest and the live ones. It reads no record.
    pub(super) fn ids(&self, newest: Option<usize>) -> Result<(usize, Vec<RunId>)> {
        let mut ids = self.store.ids().map_err(|error| Failure::refused(format!("can't list the store: {error}")))?;
        // On a full disk a run may have no folder.
        let unsaved = lock(&self.unsaved);
        let live: HashSet<_> = lock(&self.live).runs.keys().cloned().collect();
        ids.extend(unsaved.keys().chain(&live).cloned());
        drop(unsaved);
        ids.sort_by_cached_key(|id| Reverse((id.made_at_ms(), id.clone())));
        ids.dedup();
        let (count, newest) = (ids.len(), newest.unwrap_or(usize::MAX));
        let wanted = ids.into_iter().enumerate().filter(|(place, id)| *place < newest || live.contains(id));
        Ok((count, wanted.map(|(_, id)| id).collect()))
    }

    /// Fails the runs that an earlier daemon left unfinished. Returns what it could not read.
    pub(super) fn reconcile(&self) -> Vec<String> {
        let check = |id: RunId| {
            let problem = self.find(&id).err().map(|failure| failure.message);
            if !lock(&self.unsaved).contains_key(&id) {
                self.store.unmark(&id);
            }
            problem
        };
        match self.store.maybe_unfinished() {
            Ok(maybe_unfinished) => maybe_unfinished.into_iter().filter_map(check).collect(),
            Err(error) => vec![format!("can't look for unfinished runs: {error}")],
        }
    }

    /// Fails a run that is unfinished on disk, with no worker behind it.
    fn orphan(&self, unsaved: &mut Unsaved, mut record: Record) -> Record {
        // For the records of releases that did not note it.
        record.prompt_unsent |= record.state == State::Starting;
        let (state, command) = (record.state, record.resume_command());
        let mut journal = Journal::new(self.store.clone(), record);
        journal.add("bridge/orphaned", &json!({"previousState": state}));
        for pending in std::mem::take(&mut journal.record.pending) {
            let Pending { request_id, method, kind, summary, .. } = pending;
            let params = json!({"requestId": request_id, "method": method, "kind": kind, "summary": summary});
            journal.add("bridge/withdrawn", &params);
        }
        journal
            .finish(State::Failed, Some(format!("its daemon died while it was {state}. Pick it up with: {command}")));
        journal.save();
        let record = journal.record.clone();
        if !journal.is_saved() {
            self.keep_unsaved(unsaved, journal);
        }
        record
    }

    fn keep_unsaved(&self, unsaved: &mut Unsaved, journal: Journal) {
        unsaved.insert(journal.record.run_id.clone(), journal);
        self.has_unsaved.notify_one();
    }

    pub(super) fn retry_saves(&self) {
        let mut unsaved = lock(&self.unsaved);
        unsaved.values_mut().for_each(Journal::save);
        unsaved.retain(|_, journal| !journal.is_saved());
        if !unsaved.is_empty() {
            self.has_unsaved.notify_one();
        }
    }
}

fn unknown(id: &RunId) -> Failure {
    Failure::refused(format!("there is no run {id}; `codex-bridge list` shows them"))
}

fn still_live(run: &Record) -> Failure {
    let Record { run_id, state, .. } = run;
    Failure::refused(format!(
        "run {run_id} is {state}, so its thread is in use; wait for it, answer it or interrupt it"
    ))
}
