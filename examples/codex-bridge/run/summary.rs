//! A run in words, the same on the command line and over MCP.

use codex_agent::policy::{self, printable};

use super::{Kind, Record, State, now_ms};

/// Text that is safe on a terminal, whichever way its lines end.
pub(crate) fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.lines().map(policy::printable_lines)).join("\n")
}

impl Record {
    /// The first line tells the state, and can't be read as success unless the run completed.
    pub(crate) fn summary(&self) -> String {
        let mut lines = vec![self.headline()];
        match self.state {
            State::Blocked => lines.extend(self.requests()),
            State::Stalled => {
                let silence = now_ms().saturating_sub(self.last_event_at_ms.unwrap_or(self.updated_at_ms));
                lines.push(format!(
                    "Codex has shown no activity for {} s. Keep waiting, or interrupt it.",
                    silence / 1000
                ));
                lines.extend(self.activity.iter().map(|activity| format!("last seen {}", printable(activity))));
            }
            State::Interrupted => lines.extend(self.error.clone()),
            State::Starting | State::Running | State::Completed | State::Failed => {}
        }
        lines.extend(self.final_message.clone().filter(|_| self.state == State::Completed));
        lines.extend(self.unanswered_questions.iter().map(|asked| format!("unanswered: {}", printable(&asked.text))));
        lines.extend(self.warnings.iter().map(|warning| format!("warning: {}", warning.message)));
        lines.extend(self.store_error.iter().map(|error| format!("warning: the stored run is incomplete: {error}")));
        printable_lines(&lines.join("\n"))
    }

    /// One line on what a live run is doing.
    pub(crate) fn progress(&self) -> String {
        let activity = self.activity.as_deref().map_or_else(|| self.state.to_string(), printable);
        format!("{}, {} events: {activity}", self.run_id, self.event_count)
    }

    fn headline(&self) -> String {
        let id = &self.run_id;
        match self.state {
            State::Blocked => format!("run {id} is BLOCKED and needs a human answer:"),
            State::Completed if self.prose_question_hint => {
                format!("run {id} completed (ADVISORY: the final message may be asking for a response)")
            }
            State::Completed => format!("run {id} completed"),
            State::Failed => format!("run {id} failed: {}", self.error.as_deref().unwrap_or("no reason was recorded")),
            State::Interrupted => format!("run {id} was interrupted"),
            state @ (State::Starting | State::Running | State::Stalled) => format!("run {id} is {state}"),
        }
    }

    fn requests(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for pending in &self.pending {
            lines.push(printable(&format!("  [{}] {}: {}", pending.request_id, pending.kind, pending.summary)));
            // Nobody can answer without the ids, options or fields, or without the part that a summary left out.
            if matches!(pending.kind, Kind::UserInput | Kind::Elicitation) || pending.summary_cut {
                lines.extend(pending.details.lines().map(|line| format!("      {line}")));
            }
        }
        lines.extend(self.pending.first().map(|first| {
            format!("answer with: codex-bridge answer {} --request {} --answer <value>", self.run_id, first.request_id)
        }));
        lines
    }
}
