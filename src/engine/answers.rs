//! Answers to a server's requests, kept until the server shows that it has them.
//!
//! A resume repeats each open request, with the same id. One whose answer was lost with the link, or was given while
//! there was none, gets that answer again. So nobody is asked twice, and no host tool runs twice.

use std::{collections::VecDeque, sync::Arc};

use serde_json::value::RawValue;

use crate::{
    protocol::{RequestId, ServerNotification, ServerRequest},
    rpc::frame::Frame,
};

/// Past this many requests the oldest are forgotten, answered ones first.
const REMEMBERED: usize = 4096;

struct Asked {
    id: RequestId,
    request: Arc<ServerRequest>,
    thread_id: Option<String>,
    /// It has come over the present link. Until then its id may be another's, since ids start again with each process.
    is_current: bool,
    answer: Option<Box<RawValue>>,
}

pub(super) enum Arrival {
    Ordinary,
    /// A request that has had this answer.
    Answered(Box<RawValue>),
    /// A request with the id of another, which the server has therefore forgotten.
    Usurper,
}

#[derive(Default)]
pub(super) struct Answers(VecDeque<Asked>);

impl Answers {
    pub(super) fn on_unlinked(&mut self) {
        self.0.iter_mut().for_each(|asked| asked.is_current = false);
    }

    pub(super) fn on_frame(&mut self, frame: &Frame<'_>) -> Arrival {
        match frame {
            Frame::Request(id, request) => return self.on_request(id, request, frame.thread_id()),
            Frame::Notification(notification) => self.forget_what_is_over(notification),
            _ => {}
        }
        Arrival::Ordinary
    }

    fn on_request(&mut self, id: &RequestId, request: &Arc<ServerRequest>, thread_id: Option<&str>) -> Arrival {
        let thread_id = thread_id.map(Into::into);
        let new = Asked { id: id.clone(), request: request.clone(), thread_id, is_current: true, answer: None };
        match self.0.iter_mut().find(|asked| asked.id == *id) {
            Some(asked) if asked.request == *request => {
                asked.is_current = true;
                asked.answer.clone().map_or(Arrival::Ordinary, Arrival::Answered)
            }
            Some(asked) => {
                *asked = new;
                Arrival::Usurper
            }
            None => {
                if self.0.len() == REMEMBERED {
                    self.0.remove(self.0.iter().position(|asked| asked.answer.is_some()).unwrap_or(0));
                }
                self.0.push_back(new);
                Arrival::Ordinary
            }
        }
    }

    fn forget_what_is_over(&mut self, notification: &ServerNotification) {
        let is_over = |asked: &Asked| match (notification, &*asked.request) {
            (ServerNotification::ServerRequestResolved(resolved), _) => {
                asked.is_current && asked.id == resolved.request_id
            }
            // Codex reports no host tool's call as resolved.
            (ServerNotification::ItemCompleted(completed), ServerRequest::DynamicToolCall(call)) => {
                call.thread_id == completed.thread_id && call.call_id == completed.item.id()
            }
            (ServerNotification::TurnCompleted(completed), _) => {
                asked.answer.is_some() && asked.thread_id.as_ref() == Some(&completed.thread_id)
            }
            _ => false,
        };
        self.0.retain(|asked| !is_over(asked));
    }

    /// Keeps an answer, unless it is a refusal. Returns whether it may be sent now.
    pub(super) fn on_answer(&mut self, id: &RequestId, result: Option<&RawValue>) -> bool {
        let Some(asked) = self.0.iter_mut().find(|asked| asked.id == *id) else { return false };
        asked.answer = result.map(RawValue::to_owned);
        asked.is_current
    }
}
