//! A server that has other clients, outlives this one, and limits the length of a line.

use serde_json::value::to_raw_value;

use super::*;

fn description_of_kid(parent: &str) -> Value {
    json!({"thread": {"id": "kid", "parentThreadId": parent, "sessionId": parent}})
}

#[test]
fn the_request_of_an_unknown_thread_is_never_answered_unless_codex_says_whose_it_is() {
    for is_refused in [true, false] {
        let mut rig = Rig::on_a_shared_server(Limits::default());
        rig.asks_in("kid", "k");
        assert_eq!(rig.sent(), ["thread/read"]);
        if is_refused {
            rig.refuses("thread/read");
        }
        rig.pass_every_deadline();
        assert!(rig.sent().iter().all(|sent| sent == "thread/read"));
        assert!(rig.engine.holds_nothing_that_is_over());
    }
}

#[test]
fn a_look_up_that_failed_is_made_again_and_then_only_our_own_sub_agents_request_is_denied() {
    for (parent, expected) in [("t", "decline"), ("theirs", "thread/unsubscribe")] {
        let mut rig = Rig::on_a_shared_server(Limits::default());
        rig.asks_in("kid", "k");
        rig.sent();
        rig.refuses("thread/read");
        rig.pass(Limits::default().grace);
        assert_eq!(rig.sent(), ["thread/read"]);
        rig.replies("thread/read", description_of_kid(parent));
        rig.pass_every_deadline();
        assert_eq!(rig.sent(), [expected]);
    }
}

/// Its session has two threads to let go of, and only one call may be in flight.
fn closing_with_a_queue() -> Rig {
    let mut rig = Rig::on_a_shared_server(Limits { max_in_flight: 1, ..Limits::default() });
    rig.running(Sandbox::ReadOnly);
    rig.notifies("item/completed", spawn_of_kid());
    rig.turn("kid", "k", "inProgress");
    rig.turn("kid", "k", "completed");
    rig.turn("t", "1", "completed");
    rig.engine.close();
    rig
}

#[test]
fn a_client_that_closes_keeps_its_transport_until_every_clean_up_call_has_been_sent() {
    let mut rig = closing_with_a_queue();
    assert_eq!(rig.sent(), ["thread/unsubscribe"]);
    assert!(!rig.engine.is_done());
    rig.replies("thread/unsubscribe", json!({}));
    assert_eq!(rig.sent(), ["thread/unsubscribe"]);
    assert!(rig.engine.is_done());
}

#[test]
fn a_silent_server_delays_a_close_by_no_more_for_a_long_queue() {
    let mut rig = closing_with_a_queue();
    for _ in 0..100 {
        rig.engine.cx.call_urgently(&crate::protocol::ThreadUnsubscribeParams::new("other"), Waiter::Nobody);
    }
    (0..3).for_each(|_| rig.pass(Limits::default().stop_timeout));
    assert!(rig.engine.is_done());
}

#[test]
fn a_tools_result_that_the_server_would_not_take_fails_the_call_and_the_run_goes_on() {
    let mut rig = Rig::on_a_shared_server(Limits::default());
    let run = rig.running(Sandbox::ReadOnly);
    rig.calls_tool();
    let job = rig.last_job().unwrap();
    rig.with(|session, cx| session.on_ruling(job, Ruling::new(Decision::Allow, "policy"), cx));
    let (job, result) = (rig.last_job().unwrap(), to_raw_value(&"x".repeat(MAX_LINE_BYTES)).ok());
    rig.with(|session, cx| session.on_tool_result(job, result, cx));
    assert_eq!(rig.sent(), ["failed call"]);
    rig.turn("t", "1", "completed");
    assert!(rig.outcome(run).unwrap().warnings().last().unwrap().contains("1002 bytes"));
}

#[test]
fn an_answer_or_a_notification_that_the_server_would_not_take_is_refused_and_the_request_stays_parked() {
    let mut rig = Rig::on_a_shared_server(Limits::default());
    rig.running(Sandbox::ReadOnly);
    let question = json!({"id": "q", "header": "Name", "question": "Which?"});
    let params = json!({"threadId": "t", "turnId": "1", "itemId": "i", "questions": [question]});
    rig.receive(json!({"id": 0, "method": "item/tool/requestUserInput", "params": params}));
    let job = rig.last_job().unwrap();
    rig.with(|session, cx| session.on_ruling(job, Ruling::new(Decision::Ask, "policy"), cx));

    let (id, long) = (rig.with(|session, _| session.parked()[0].id().clone()), "x".repeat(MAX_LINE_BYTES));
    let answers = Ruling::new(Decision::Answers([("q".into(), vec![long.clone()])].into()), "caller");
    let answered = rig.with(|session, cx| session.answer(&id, answers, cx));
    let notified = rig.engine.notify(&Outgoing::new("note", &long).unwrap());
    assert_eq!([answered, notified].map(|result| result.unwrap_err().kind()), [ErrorKind::InvalidInput; 2]);
    assert!(rig.sent().is_empty() && rig.with(|session, _| session.parked().len() == 1));
}

#[test]
fn closing_in_another_clients_turn_stops_only_the_sub_agent_that_our_own_run_left_at_work() {
    let mut rig = Rig::on_a_shared_server(Limits::default());
    rig.running(Sandbox::ReadOnly);
    rig.notifies("item/completed", spawn_of_kid());
    rig.turn("kid", "k", "inProgress");
    rig.turn("t", "1", "completed");
    let (_, stream, _) = rig.with(|session, cx| session.follow(cx)).unwrap();
    assert_eq!(rig.sent(), ["thread/turns/list"]);
    rig.with(|session, cx| session.unfollow(stream, cx));
    rig.replies("thread/turns/list", json!({"data": [{"id": "2", "status": "inProgress", "items": []}]}));
    rig.asks_in("t", "2");

    rig.engine.close_session(rig.session);
    assert_eq!(rig.sent(), ["turn/interrupt"]);
    assert_eq!(rig.calls.last().unwrap()["params"]["threadId"], "kid");
    rig.replies("turn/interrupt", json!({}));
    rig.turn("kid", "k", "interrupted");
    assert_eq!(rig.sent(), [CLEAN]);
    rig.replies(CLEAN, json!({}));
    assert_eq!(rig.sent(), ["thread/unsubscribe"; 2]);
}
