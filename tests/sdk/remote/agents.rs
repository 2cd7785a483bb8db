//! Sub-agents on a server that several clients share.

use std::time::Duration;

use codex_agent::{Client, ClientBuilder, Decision, Event, Remote, Sandbox, Status, policy, testing::Story};
use futures::StreamExt;

use super::servers::{Link, Server, TOKEN, ws};
use crate::{agents::FORMS, puppet::read_until, sleeper::Sleeper};

async fn connect(builder: ClientBuilder, port: u16) -> Client {
    builder.connect(Remote::new(ws(port)).token(TOKEN).connect().await.unwrap()).await.unwrap()
}

#[tokio::test]
async fn a_client_leaves_the_request_of_another_clients_sub_agent_alone() {
    let form = FORMS[0];
    let real = form.real().turn(|t| form.spawn(t, "kid", |t| t.asks_to_edit("kid.txt", "x")).waits_for_agents());
    let real = real.start().await.unwrap();
    let server = Server::start(&real).await;
    let grace = Duration::from_secs(2);
    let (owner, bystander) =
        (connect(Client::builder(), server.port).await, connect(Client::builder().grace(grace), server.port).await);
    let session = owner.session(real.workspace()).policy(policy::ask()).start().await.unwrap();
    let mut denials = bystander.events().filter(|event| std::future::ready(matches!(event, Event::Decided { .. })));
    let mut run = session.run("Delegate").start().await.unwrap();
    read_until(&mut run, "blocked").await;

    assert!(tokio::time::timeout(2 * grace, denials.next()).await.is_err(), "the bystander answered");
    session.answer(session.pending()[0].id(), Decision::Allow).unwrap();
    run.await.unwrap();
    assert!(real.workspace().join("kid.txt").exists());
}

#[tokio::test]
async fn a_client_that_reattaches_gets_the_sub_agents_with_their_requests_and_can_stop_them() {
    for form in FORMS {
        let (real, sleeper) = (form.real().start().await.unwrap(), Sleeper::new());
        let kid = |t: Story| t.asks_to_edit("kid.txt", "x").runs(sleeper.command());
        real.script().turn(|t| form.spawn(t, "kid", kid).stalls());
        let server = Server::start(&real).await;
        let mut link = Link::to(server.port).await;
        let lost = connect(Client::builder(), link.port).await;
        let session = lost.session(real.workspace()).policy(policy::ask()).start().await.unwrap();
        let mut run = session.run("Delegate").start().await.unwrap();
        read_until(&mut run, "blocked").await;
        link.cut().await;

        let client = connect(Client::builder(), server.port).await;
        let session = client.resume(&session.reference()).policy(policy::ask()).start().await.unwrap();
        let mut run = session.follow().await.unwrap().unwrap();
        read_until(&mut run, "blocked").await;
        let request = session.pending().remove(0);
        assert_eq!(session.agents(), [request.agent().unwrap().clone()], "{form:?}");
        session.answer(request.id(), Decision::Allow).unwrap();
        sleeper.started().await;
        assert!(real.workspace().join("kid.txt").exists());
        assert_eq!(run.handle().interrupt().await.status(), Status::Interrupted);
        sleeper.gone().await;
    }
}

#[tokio::test]
async fn after_a_resume_no_earlier_sub_agent_can_write_for_a_read_only_run() {
    for (form, writes) in FORMS.into_iter().flat_map(|form| [(form, false), (form, true)]) {
        let real = form.real().start().await.unwrap();
        let server = Server::start(&real).await;
        let mut link = Link::to(server.port).await;
        let lost = connect(Client::builder(), link.port).await;
        let session = lost.session(real.workspace()).start().await.unwrap();
        let agent = form
            .leave_an_agent(&real, &session, if writes { Sandbox::WorkspaceWrite } else { Sandbox::ReadOnly })
            .await;
        link.cut().await;

        let session = server.client().await.resume(&session.reference()).start().await.unwrap();
        let task = |t: Story| t.runs("touch written").says("Done");
        let ending = form.give_a_task(&real, &session, Sandbox::ReadOnly, &agent, task).await;
        assert_eq!(ending, (Status::Completed, None), "{form:?}");
        assert!(!real.workspace().join("written").exists(), "{form:?}");
    }
}
