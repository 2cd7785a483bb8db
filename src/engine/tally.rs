//! Gathers a turn's outcome as its frames go by.

use std::{
    collections::{HashSet, VecDeque},
    path::PathBuf,
    sync::Arc,
};

use super::warnings;
use crate::{
    event::{Denial, Phase, Question, REPLY_TAG, Report, Usage},
    input::texts,
    protocol::{AgentMessageThreadItem, ItemStatus, MessagePhase, PatchChangeKind, ThreadItem, ThreadTokenUsage},
};

/// The most requests that a turn may have denied or refused. A turn that makes progress never has this many.
pub(super) const MAX_TURNED_DOWN: usize = 4096;

/// Nothing marks the end of a request to the model but its usage. This many items are taken to be more than one request.
const ITEMS_OF_ONE_REQUEST: usize = 32;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) report: Report,
    answer: Option<Arc<ThreadItem>>,
    changed_files: HashSet<PathBuf>,
    /// The items that are listed as failed or have had their questions listed. A stored turn repeats them.
    listed: HashSet<String>,
    /// About how much memory the lists hold.
    pub(super) bytes: usize,
    /// The model has completed an item.
    pub(super) has_output: bool,
    /// How many of the model's items came in as they happened, and so should be followed by their usage.
    live_items: usize,
}

impl Tally {
    pub(super) fn add_item(&mut self, item: &Arc<ThreadItem>, wire_bytes: usize) {
        self.has_output |= !matches!(**item, ThreadItem::UserMessage(_));
        match &**item {
            ThreadItem::AgentMessage(message) => {
                if phase_of(message) != Phase::Commentary {
                    self.answer = Some(item.clone());
                }
                if message.questions.is_some() && self.list(item, wire_bytes) {
                    self.report.questions.extend(Question::in_item(item));
                }
            }
            ThreadItem::ExitedReviewMode(_) => self.answer = Some(item.clone()),
            ThreadItem::Plan(plan) => self.report.plan = Some(plan.text.clone()),
            ThreadItem::UserMessage(message) => {
                for reply in texts(&message.content).filter(|text| text.contains(REPLY_TAG)) {
                    self.report.questions.retain(|question| !question.is_answered_by(reply));
                }
            }
            _ if item.status() == Some(ItemStatus::Failed) => {
                if self.list(item, wire_bytes) {
                    self.report.failed_items.push(item.clone());
                }
            }
            _ => self.add_changes(item),
        }
    }

    pub(super) fn count_live_item(&mut self, item: &ThreadItem) {
        self.live_items += usize::from(!matches!(item, ThreadItem::UserMessage(_) | ThreadItem::ContextCompaction(_)));
    }

    /// Whether a provider that reports usage would have reported some by now.
    pub(super) fn is_usage_overdue(&self, has_completed: bool) -> bool {
        let enough = if has_completed { 1 } else { ITEMS_OF_ONE_REQUEST };
        self.live_items >= enough && self.report.usage == Usage::default() && !self.report.is_review
    }

    fn list(&mut self, item: &ThreadItem, wire_bytes: usize) -> bool {
        let new = self.listed.insert(item.id().to_owned());
        self.bytes += if new { wire_bytes } else { 0 };
        new
    }

    pub(super) fn add_changes(&mut self, item: &ThreadItem) {
        let ThreadItem::FileChange(patch) = item else { return };
        for change in patch.changes.iter().filter(|_| item.status() == Some(ItemStatus::Completed)) {
            let target =
                if let PatchChangeKind::Update(update) = &change.kind { update.move_path.as_ref() } else { None };
            for path in [Some(PathBuf::from(&change.path)), target.map(PathBuf::from)].into_iter().flatten() {
                let bytes = path.as_os_str().len();
                self.bytes += if self.changed_files.insert(path) { bytes } else { 0 };
            }
        }
    }

    pub(super) fn add_denial(&mut self, denial: Denial, bytes: usize) {
        self.report.questions.extend(Question::in_request(denial.request.wire()));
        self.report.denied.push(denial);
        self.bytes += bytes;
    }

    pub(super) fn add_model_usage(&mut self, model: Option<&String>, used: Usage) {
        self.report.lacks_usage = false;
        if let Some(model) = model {
            *self.report.usage_by_model.entry(model.clone()).or_default() += used;
        }
    }

    /// Notes the id of a turn that has ended. A run is known by its first.
    pub(super) fn add_turn(&mut self, id: Option<String>) {
        match self.report.turn_id {
            None => self.report.turn_id = id,
            Some(_) => self.report.repair_turn_ids.extend(id),
        }
    }

    /// The final answer so far.
    pub(super) fn text(&self) -> &str {
        match self.answer.as_deref() {
            Some(ThreadItem::AgentMessage(message)) => &message.text,
            Some(ThreadItem::ExitedReviewMode(review)) => &review.review,
            _ => "",
        }
    }

    /// Returns the id of the answer's item.
    pub(super) fn discard_answer(&mut self) -> Option<String> {
        self.answer.take().map(|item| item.id().to_owned())
    }

    pub(super) fn add_refusal(&mut self, method: &str) {
        self.report.refused.push(method.into());
        self.bytes += method.len() + size_of::<String>();
    }

    pub(super) fn add_warning(&mut self, warning: &str) {
        warnings::add(&mut self.report.warnings, warning);
    }

    pub(super) fn is_flooded(&self) -> bool {
        self.report.denied.len() + self.report.refused.len() >= MAX_TURNED_DOWN
    }

    pub(super) fn into_report(self) -> Report {
        let text = self.text().to_owned();
        let mut changed_files = Vec::from_iter(self.changed_files);
        changed_files.sort();
        Report { text, changed_files, ..self.report }
    }
}

pub(super) fn phase_of(message: &AgentMessageThreadItem) -> Phase {
    match message.phase {
        // Codex 0.177 marks a message that is sent in passing, a question too, as a final answer.
        _ if is_aside(message) => Phase::Commentary,
        Some(MessagePhase::FinalAnswer) => Phase::FinalAnswer,
        Some(_) => Phase::Commentary,
        None => Phase::Unstated,
    }
}

pub(super) fn is_aside(message: &AgentMessageThreadItem) -> bool {
    message.delivery.as_ref().is_some_and(|delivery| delivery.as_str() == "async")
}

/// Tells new usage from the updates that Codex repeats (on resume, interrupt and error) or makes up (after compaction
/// and on context overflow).
#[derive(Default)]
pub(super) struct UsageMeter {
    total: Option<Usage>,
    /// The latest totals, as input and output tokens.
    earlier: VecDeque<(u64, u64)>,
    /// A `thread/revert` has lowered the thread's total of tokens, and Codex does not say to what.
    is_reverted: bool,
}

impl UsageMeter {
    const EARLIER_TOTALS: usize = 256;

    pub(super) fn revert(&mut self) {
        self.is_reverted = true;
    }

    /// What the update adds, if it reports a request to the model that was not counted before.
    ///
    /// `may_repeat` says that the turn is being stopped or has had no output, which is when Codex repeats itself.
    pub(super) fn update(&mut self, update: &ThreadTokenUsage, may_repeat: bool) -> Option<Usage> {
        let (total, last) = (Usage::from_wire(&update.total), Usage::from_wire(&update.last));
        let spent = |usage: Usage| (usage.input_tokens, usage.output_tokens);
        let grew_by_last = self.total.replace(total).is_none_or(|before| spent(before + last) == spent(total));
        let is_new = match std::mem::take(&mut self.is_reverted) {
            true => !(may_repeat && self.earlier.contains(&spent(total))),
            false => grew_by_last,
        };
        self.earlier.truncate(Self::EARLIER_TOTALS - 1);
        self.earlier.push_front(spent(total));
        (is_new && spent(last) != (0, 0)).then_some(last)
    }
}
