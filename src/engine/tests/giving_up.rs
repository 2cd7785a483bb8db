//! Turns that were given up without Codex's word, and may go on or begin all the same.

use super::*;

impl Rig {
    /// Interrupts the run, and lets Codex's time to confirm that run out.
    fn gives_up(&mut self, run: TurnKey) {
        self.interrupt();
        self.pass(Limits::default().stop_timeout);
        assert!(self.outcome(run).is_some());
        self.sent();
    }

    /// A run that was given up before Codex had answered the call that starts it.
    fn with_an_unanswered_start() -> Self {
        let mut rig = Self::new();
        let run = rig.launch(Sandbox::ReadOnly);
        rig.gives_up(run);
        rig
    }

    fn echoes(&mut self, turn: &str, prompt: &str) {
        let item = json!({"type": "userMessage", "id": prompt, "content": [{"type": "text", "text": prompt}]});
        self.notifies("item/started", json!({"turnId": turn, "item": item}));
    }
}

#[test]
fn nothing_is_granted_to_a_turn_that_was_given_up() {
    let mut rig = Rig::new();
    let run = rig.running(Sandbox::ReadOnly);
    rig.gives_up(run);
    rig.asks_in("t", "1");
    rig.calls_tool();
    assert_eq!(rig.sent(), ["decline", "failed call"]);
    assert_eq!(rig.last_job(), None);
}

#[test]
fn nothing_is_granted_to_an_interrupted_turn_while_its_commands_are_being_ended() {
    let mut rig = Rig::new();
    rig.running(Sandbox::ReadOnly);
    rig.interrupt();
    rig.turn("t", "1", "interrupted");
    rig.asks_in("t", "1");
    assert_eq!(rig.sent(), ["turn/interrupt", CLEAN, "decline"]);
}

#[test]
fn a_command_that_outlives_a_completed_turn_still_asks_the_policy() {
    let mut rig = Rig::new();
    rig.running(Sandbox::ReadOnly);
    rig.turn("t", "1", "completed");
    rig.asks_in("t", "1");
    assert!(rig.last_job().is_some() && rig.sent().is_empty());
}

#[test]
fn a_turn_that_was_given_up_before_its_id_was_found_is_stopped_at_its_next_frame_and_the_next_turn_is_not() {
    let mut rig = Rig::new();
    rig.session = rig.resumes_active("busy");
    let run = rig.with(|session, cx| {
        session.activate(cx);
        session.current_run().unwrap()
    });
    rig.gives_up(run);
    rig.asks_in("busy", "1");
    assert_eq!(rig.sent(), ["turn/interrupt", "decline"]);
    rig.turn("busy", "2", "inProgress");
    assert_eq!(rig.sent(), [""; 0]);
}

#[test]
fn a_late_reply_tells_which_turn_was_given_up_and_the_next_is_left_alone() {
    let mut rig = Rig::with_an_unanswered_start();
    rig.replies("turn/start", json!({"turn": {"id": "1"}}));
    rig.turn("t", "1", "inProgress");
    rig.asks_in("t", "1");
    assert_eq!(rig.sent(), ["turn/interrupt", "decline"]);
    rig.turn("t", "1", "interrupted");
    rig.turn("t", "2", "inProgress");
    assert_eq!(rig.sent(), [""; 0]);
}

#[test]
fn after_a_late_refusal_no_turn_is_taken_for_the_one_that_was_given_up() {
    let mut rig = Rig::with_an_unanswered_start();
    rig.refuses("turn/start");
    rig.turn("t", "2", "inProgress");
    assert_eq!(rig.sent(), [""; 0]);
}

#[test]
fn long_after_a_start_was_given_up_only_the_turn_that_takes_its_prompt_is_stopped() {
    let mut rig = Rig::with_an_unanswered_start();
    rig.pass(Duration::from_secs(3600));
    rig.turn("t", "2", "inProgress");
    rig.echoes("2", "Another prompt");
    assert_eq!(rig.sent(), [""; 0]);
    rig.echoes("2", "Go");
    assert_eq!(rig.sent(), ["turn/interrupt"]);
}
