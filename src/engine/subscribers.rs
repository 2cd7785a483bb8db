//! Fans events out to those who subscribed, and holds nothing if nobody did.

use std::sync::Arc;

use super::backlog::{BacklogWriter, Delivery, Source};
use crate::{Error, ErrorKind, Event};

#[derive(Default)]
pub(crate) struct Subscribers(Vec<BacklogWriter>);

impl Subscribers {
    pub(crate) fn add(&mut self, writer: BacklogWriter) {
        self.0.push(writer);
    }

    pub(crate) fn push(&mut self, event: &Event, wire_bytes: usize) {
        self.0.iter_mut().for_each(|writer| writer.push(event.clone(), wire_bytes));
    }

    pub(crate) fn push_piece(&mut self, source: &Arc<Source>, text: &str) {
        self.0.iter_mut().for_each(|writer| writer.push_piece(source, text));
    }

    pub(crate) fn deliver(&mut self, budget: usize) {
        self.0.retain_mut(|writer| {
            let delivery = writer.deliver(budget);
            if delivery == Delivery::OverBudget {
                writer.push(Event::Error(overflow(budget)), 0);
            }
            delivery == Delivery::Fine
        });
    }

    /// Ends every stream, and says why unless the caller asked for it.
    pub(crate) fn end(&mut self, cause: &Error) {
        if cause.kind() != ErrorKind::Closed {
            self.push(&Event::Error(cause.clone()), 0);
        }
        self.0.clear();
    }
}

pub(crate) fn overflow(budget: usize) -> Error {
    let message = format!(
        "more than {budget} bytes of events piled up unread. Read them sooner, await the run instead of holding it, or \
         raise `ClientBuilder::max_backlog_bytes`"
    );
    Error::new(ErrorKind::Overflow, message)
}
