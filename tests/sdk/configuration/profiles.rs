//! Named configuration profiles, and the application's own skills.

use std::fs;

use codex_agent::{Effort, ErrorKind, Result, testing::RealCodex};

use super::{assert_refused, codex, skill_folder};

fn write_profile(real: &RealCodex, text: &str) {
    fs::write(real.codex_home().join("work.config.toml"), text).unwrap();
}

#[tokio::test]
async fn a_profile_applies_beneath_the_builder_and_widens_only_an_inherited_session() -> Result<()> {
    let (real, client) = codex().await;
    fs::write(real.codex_home().join("base.md"), "Be brief.").unwrap();
    let provider = format!("name = 'w'\nbase_url = '{}'\nhttp_headers = {{ x-from = 'work' }}", real.model_url());
    let top =
        "model = 'gpt-5.4'\nmodel_reasoning_effort = 'high'\nmodel_provider = 'w'\nmodel_instructions_file = 'base.md'";
    write_profile(&real, &format!("{top}\nsandbox_mode = 'workspace-write'\n[model_providers.w]\n{provider}"));
    real.script().every_turn(|t| t.runs("touch written").says("Done."));
    let builder = client.session(real.workspace()).profile("work").effort(Effort::Low);

    for (builder, writes) in [(builder.clone(), false), (builder.clone().isolated(), false), (builder.inherit(), true)]
    {
        builder.start().await?.run("Write.").await?;
        let request = real.requests().pop().unwrap();
        assert_eq!((request.model(), request.header("x-from")), ("gpt-5.4", Some("work")));
        assert!(request.body()["reasoning"]["effort"] == "low" && request.contains("Be brief."));
        assert_eq!(real.workspace().join("written").exists(), writes);
    }
    let plain = client.session(real.workspace()).start().await?;
    plain.run("Write.").await?;
    assert_eq!(real.requests().pop().unwrap().header("x-from"), None);

    let fork = client.fork(&plain.reference()).profile("work");
    for (builder, model) in [(fork.clone(), "gpt-5.4".to_owned()), (fork.model(plain.model()), plain.model())] {
        builder.start().await?.run("Write.").await?;
        let request = real.requests().pop().unwrap();
        assert_eq!((request.model(), request.header("x-from")), (&*model, Some("work")));
    }
    plain.close().await?;
    write_profile(&real, "model = 'gpt-5.4'");
    assert_eq!(client.resume(&plain.reference()).profile("work").start().await?.model(), "gpt-5.4");
    Ok(())
}

#[tokio::test]
async fn a_profile_that_cannot_be_loaded_is_an_error_that_quotes_none_of_it() {
    let (real, client) = codex().await;
    let start = |name| client.session(real.workspace()).profile(name).start();
    assert_refused(start("../work").await, ErrorKind::InvalidInput, "not a profile's name");
    assert_refused(start("work").await, ErrorKind::Config, "work.config.toml");
    write_profile(&real, "model = 'a'\ntoken = 'hunter2");
    assert!(!start("work").await.unwrap_err().to_string().contains("hunter2"));
    assert_refused(start("work").await, ErrorKind::Config, "line 2");
    write_profile(&real, "[[hooks.PermissionRequest]]\nhooks = []");
    assert_refused(start("work").await, ErrorKind::InvalidInput, "in the policy's place");
}

#[tokio::test]
async fn the_applications_skills_work_in_an_isolated_session_and_after_a_resume() -> Result<()> {
    let (real, client) = codex().await;
    let builder = client.session(real.workspace()).isolated().skills(skill_folder(&real, "red"));
    let session = builder.skills(skill_folder(&real, "blue")).start().await?;
    session.run("Use $red").await?;
    assert!(real.requests()[0].contains("Steps of red.") && !real.requests()[0].contains("Steps of blue."));
    client.close().await?;

    let resume = real.client().spawn().await?.resume(&session.reference());
    assert_refused(resume.clone().skills(real.outside()).start().await, ErrorKind::Unsupported, "folder of skills");
    resume.start().await?.run("Use $blue").await?;
    assert!(real.requests()[1].contains("Steps of blue."));
    Ok(())
}
