//! A live line on standard error while a command waits. Nothing is drawn unless that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::run::Record;

/// Dropping it clears the line.
pub(super) struct Progress(ProgressBar);

impl Progress {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    pub(super) fn show(&self, record: &Record) {
        self.say(record.progress());
    }

    pub(super) fn say(&self, message: String) {
        self.0.set_message(message);
    }
}
