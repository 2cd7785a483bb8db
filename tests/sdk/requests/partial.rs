//! Granting part of a request for permissions.

use std::{fs, future::ready, path::PathBuf};

use codex_agent::{
    Decision, Request,
    policy::{self, Action, Permissions, Rule},
    testing::{RealCodex, Story},
};
use serde_json::json;

fn changing(change: impl Fn(&mut Permissions) + Send + Sync + 'static) -> Rule {
    policy::from_fn(move |request: Request| {
        let mut part =
            if let Action::Permissions(asked) = request.action() { asked.clone() } else { Default::default() };
        change(&mut part);
        ready(Decision::AllowOnly(part))
    })
}

#[tokio::test]
async fn a_partial_grant_opens_only_what_every_rule_kept_and_never_more_than_was_asked() {
    let real = RealCodex::builder().feature("request_permissions_tool", true).start().await.unwrap();
    let folders = ["a", "b", "c"].map(|name| real.outside().join(name));
    folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let asked = json!({"reason": "To write.", "permissions": {"file_system": {"write": folders}}});
    let attempt = |t: Story| t.calls_raw("request_permissions", asked).runs("cd ../outside; touch a/x b/x c/x; true");
    real.script().every_turn(attempt);
    let client = real.client().spawn().await.unwrap();
    let written_under = async |policy: Rule| {
        let session = client.session(real.workspace()).policy(policy).start().await.unwrap();
        let denials = session.run("Write").await.unwrap().denied().len();
        (denials, folders.each_ref().map(|folder| folder.join("x").exists()))
    };

    assert_eq!(written_under(changing(|part| part.write.push(PathBuf::from("/")))).await, (1, [false; 3]));
    let without = |name| changing(move |part| part.write.retain(|folder| !folder.ends_with(name)));
    let both = policy::all_of([without("a"), policy::allow_all(), without("c")]);
    assert_eq!(written_under(both).await, (0, [false, true, false]));
}
