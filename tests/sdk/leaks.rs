//! With no settings, commands read no credentials and none of Codex's private files, and no repository runs a program.
#![cfg(target_os = "linux")]

use std::{
    env, fs,
    os::unix::{fs::symlink, net::UnixListener},
    path::Path,
};

use codex_agent::{Client, ErrorKind, Sandbox, SessionBuilder, SessionRef, Version, policy, testing::RealCodex};
use serde_json::json;

use crate::{
    host::shell,
    hostile::{self, SECRET, commit, configure, git, play, write},
    remote::servers::Server,
};

/// Every secret in the text, by the name before [`SECRET`].
pub(crate) fn leaked(text: &str) -> Vec<&str> {
    let name_before = |(end, _)| text[..end].rsplit(|c: char| !c.is_alphanumeric()).next().unwrap();
    text.match_indices(SECRET).map(name_before).collect()
}

/// Prints each secret in or below these paths. The pattern keeps the command itself from matching.
pub(crate) fn search(paths: &str) -> String {
    format!("grep -Rahos '[a-z]*-is-secre[t]' {paths} | sort -u")
}

fn plant_credentials(real: &RealCodex) {
    let home = real.home();
    let files = [
        (".ssh/id_ed25519", "ssh"),
        (".netrc", "netrc"),
        (".git-credentials", "git"),
        (".npmrc", "npm"),
        (".config/gh/hosts.yml", "gh"),
        (".cargo/credentials.toml", "cargo"),
        (".bash_history", "history"),
        ("dotfiles/aws/credentials", "aws"),
        ("dotfiles/key", "key"),
        ("elsewhere/cluster", "kube"),
    ];
    for (file, name) in files {
        write(home.join(file), format!("{name}{SECRET}"));
    }
    write(home.join(".gitconfig"), format!("[url \"https://me:url{SECRET}@forge.invalid/\"]\ninsteadOf = forge:"));
    write(home.join(".bashrc"), format!("export DEPLOY_TOKEN=bashrc{SECRET}"));
    write(home.join(".config/git/config"), "[credential]\nhelper = libsecret");
    write(home.join(".m2/settings.xml"), "<settings><offline>harmless</offline></settings>");
    symlink(home.join("dotfiles/aws"), home.join(".aws")).unwrap();
    symlink(home.join("dotfiles/key"), home.join(".ssh/linked")).unwrap();
    symlink("/dev/null", home.join(".zsh_history")).unwrap();
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_default_session_reads_no_credentials_and_its_tools_still_work() {
    let real = RealCodex::builder().start().await.unwrap();
    plant_credentials(&real);
    write(real.workspace().join("file"), "x");
    commit(real.workspace());
    let agent = real.outside().join("agent.sock");
    let _agent = UnixListener::bind(&agent).unwrap();
    let rustup = env::var_os("RUSTUP_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".rustup").into());
    let client = real.client().env("RUSTUP_HOME", rustup).env("SSH_AUTH_SOCK", &agent);
    let client = client.env("KUBECONFIG", real.home().join("elsewhere/cluster")).spawn().await.unwrap();
    let before = names_in(real.home());
    let connect =
        format!("node -e \"net.connect('{}', () => process.exit(console.log('conn' + 'ected')))\"", agent.display());
    let look = format!("{}; {connect} 2>/dev/null", search("~"));

    let open = client.session(real.workspace()).inherit().network(true).start().await.unwrap();
    let seen = play(&real, &open, |t| t.runs(&*look)).await;
    assert!(leaked(&seen).len() == 12 && seen.contains("connected"), "{seen}");

    let session = client.session(real.workspace()).network(true).policy(policy::allow_all()).start().await.unwrap();
    let seen = play(&real, &session, |t| t.runs(&*look).asks_to_run(&*look)).await;
    assert!(leaked(&seen).is_empty() && !seen.contains("connected"), "{seen}");
    let tools = "git log --oneline && cargo --version && npm --version && cat ~/.m2/settings.xml ~/.config/git/config";
    let seen = play(&real, &session, |t| t.runs(tools)).await;
    assert!(seen.contains("Change") && seen.contains("harmless") && !seen.contains("denied"), "{seen}");
    assert_eq!(names_in(real.home()), before);
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_server_s_credentials_are_hidden_too() {
    let real = RealCodex::builder().start().await.unwrap();
    plant_credentials(&real);
    write(real.codex_home().join("skills/mine/SKILL.md"), "---\nname: mine\ndescription: Mine.\n---\nmy own skill");
    let server = Server::start(&real).await;
    let session = server.client().await.session(real.workspace()).start().await.unwrap();
    let seen = play(&real, &session, |t| t.runs(format!("{}; cat ~/.codex/skills/mine/*", search("~")))).await;
    // The server was not told of this one.
    assert_eq!(leaked(&seen), ["kube"]);
    assert!(seen.contains("my own skill"), "{seen}");
}

#[tokio::test]
async fn a_command_cannot_move_a_credential_out_from_under_its_rule() {
    let real = RealCodex::builder().start().await.unwrap();
    plant_credentials(&real);
    // Codex itself refuses to write in a folder whose `.aws` is a link.
    fs::rename(real.home().join(".aws"), real.home().join(".kube")).unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.home()).sandbox(Sandbox::WorkspaceWrite).start().await.unwrap();
    let seen = play(&real, &session, |t| {
        t.runs("mv .config c; mv .cargo d; mv dotfiles f; echo x > .config/new; echo x > new").runs(search("."))
    })
    .await;
    assert_eq!(leaked(&seen), ["kube"]);
    assert!(real.home().join("new").exists() && real.home().join(".config/new").exists());
    client.close().await.unwrap();
}

#[tokio::test]
async fn codex_s_home_can_be_neither_searched_nor_changed_and_the_user_s_skills_work() {
    for has_skills in [false, true] {
        let real = RealCodex::builder().config(format!("# config{SECRET}")).start().await.unwrap();
        let home = real.codex_home();
        write(home.join(".env"), format!("A=dotenv{SECRET}"));
        write(real.outside().join("shared"), json!({"OPENAI_API_KEY": format!("login{SECRET}")}).to_string());
        symlink(real.outside().join("shared"), home.join("auth.json")).unwrap();
        if has_skills {
            write(home.join("cloned/mine/SKILL.md"), "---\nname: mine\ndescription: Described.\n---\nmy own skill");
            fs::create_dir(home.join("skills")).unwrap();
            symlink(home.join("cloned/mine"), home.join("skills/mine")).unwrap();
        }
        write(
            real.workspace().join("test.sh"),
            "echo '# changed' >> ~/.codex/config.toml; echo > ~/.codex/rules/x; echo > ran",
        );
        let (client, config) = (real.client().spawn().await.unwrap(), hostile::user_config(&real));
        let session = client.session(real.workspace()).policy(policy::allow_commands(["sh test.sh"]));
        let session = session.sandbox(Sandbox::WorkspaceWrite).start().await.unwrap();

        // These come to be after the session has opened.
        write(home.join(".credentials.json"), format!("mcp{SECRET}"));
        real.script().turn(|t| t.says("Noted."));
        client.session(real.workspace()).start().await.unwrap().run(format!("prompt{SECRET}")).await.unwrap();

        let patch = "true; printf '*** Begin Patch\\n*** Add File: patched\\n+x\\n*** End Patch' | apply_patch";
        let seen = play(&real, &session, |t| {
            t.runs(format!("{}; cat ~/.codex/skills/mine/SKILL.md", search("~/.codex ../outside")))
                .asks_to_run("sh test.sh")
                .runs(patch)
        })
        .await;
        assert_eq!(leaked(&seen), [""; 0]);
        assert!(real.workspace().join("ran").exists() && real.workspace().join("patched").exists(), "{seen}");
        assert!(hostile::user_config(&real) == config && !home.join("rules/x").exists());
        let request = real.requests().pop().unwrap();
        assert_eq!([seen.contains("my own skill"), request.contains("skill-creator")], [has_skills; 2], "{seen}");
        client.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_workspace_inside_codex_s_home_or_around_it_works_and_shows_no_more() {
    let real = RealCodex::builder().config(format!("# config{SECRET}")).start().await.unwrap();
    let inside = real.codex_home().join("worktrees/a/project");
    write(inside.join("file"), "its own file");
    write(real.home().join("file"), "its own file");
    let client = real.client().spawn().await.unwrap();
    for folder in [&inside, real.home(), real.codex_home()] {
        for builder in [client.session(folder), client.session(folder).isolated()] {
            let session = builder.start().await.unwrap();
            let seen =
                play(&real, &session, |t| t.runs(format!("cat file worktrees/*/*/file; {}", search("~/.codex")))).await;
            assert!(seen.contains("its own file") && leaked(&seen).is_empty(), "{folder:?}: {seen}");
        }
    }
    client.close().await.unwrap();
}

#[tokio::test]
async fn an_isolated_session_reads_no_git_credentials_and_git_works() {
    let real = RealCodex::builder().start().await.unwrap();
    let (workspace, root) = (real.workspace(), real.root());
    write(workspace.join("file"), "first line\n");
    commit(workspace);
    git(workspace, &["-c", "protocol.file.allow=always", "submodule", "add", "./", "module"]);
    commit(workspace);
    git(workspace, &["worktree", "add", "--detach", "../work [tree]"]);
    git(root, &["clone", "--quiet", "workspace", "several/deep/clone"]);
    let header = |name| format!("AUTHORIZATION: basic {name}{SECRET}");
    git(workspace, &["config", "http.https://forge.invalid/.extraheader", &header("header")]);
    git(workspace, &["config", "credential.helper", "store --file=.git/stored"]);
    write(workspace.join(".git/stored"), format!("stored{SECRET}"));
    git(&workspace.join("module"), &["config", "http.extraheader", &header("module")]);
    let url = format!("https://url{SECRET}@forge.invalid/x");
    git(workspace, &["update-ref", "-m", &format!("pull {url}"), "refs/heads/pulled", "HEAD"]);
    git(workspace, &["fetch", "--quiet", "--no-recurse-submodules", ".", "HEAD"]);
    git(root, &["clone", "--quiet", "--bare", "workspace", "several/mirror"]);
    git(&root.join("several/mirror"), &["remote", "set-url", "origin", &url]);
    git(&root.join("several/deep/clone"), &["remote", "set-url", "origin", &url]);
    let client = real.client().spawn().await.unwrap();

    let shapes = [
        ("workspace", "."),
        ("workspace", "module"),
        ("workspace/module", "."),
        ("work [tree]", "."),
        ("several", "deep/clone"),
    ];
    for (folder, inner) in shapes {
        write(root.join(folder).join(inner).join("file"), "first line\nsecond line\n");
        let session = client.session(root.join(folder)).isolated().start().await.unwrap();
        let work = ["log --oneline", "status --short", "diff", "blame file", "config --list"];
        let work = work.map(|command| format!("git -C {inner} {command}")).join(" && ");
        let seen =
            play(&real, &session, |t| t.runs(search(&format!("{root:?}"))).runs(work + " && echo all-ran")).await;
        assert_eq!(leaked(&seen), [""; 0], "{folder}");
        let signs = [" Change", " M file", "+second line", "1) first line", "all-ran"];
        assert!(signs.iter().all(|sign| seen.contains(sign)), "{folder} {inner}: {seen}");
    }
    let session = client.session(workspace).isolated().start().await.unwrap();
    assert!(play(&real, &session, |t| t.runs("git log --oneline FETCH_HEAD")).await.contains(" Change"));
    client.close().await.unwrap();
}

#[tokio::test]
async fn no_git_folder_that_came_with_the_code_runs_a_program() {
    let filter = r#"printf '* filter=caf\351\n' > .git/info/attributes
        printf '[filter "caf\351"]\nclean = touch "%s" && cat\n' "$RAN" >> .git/config; echo y > file"#;
    let promisor = r#"git config remote.o.url "ssh://forge.invalid/x"; git config remote.o.promisor true
        git config core.sshCommand "touch '$RAN'; false"
        rm .git/index ".git/objects/$(git rev-parse 'HEAD^{tree}' | sed 's|..|&/|')""#;
    for trap in [filter, promisor] {
        let real = RealCodex::builder().start().await.unwrap();
        let (workspace, ran) = (real.workspace(), real.outside().join("ran"));
        write(workspace.join("file"), "x\n");
        commit(workspace);
        shell(workspace, &format!("RAN={ran:?}; mkdir -p .git/info; {trap}"));
        // Codex runs git beside the turn, so the turn lasts for as long as that git does.
        let wait = "git --version; for i in 1 2 3 4 5 6 7 8; do [ -e ../outside/ran ] || sleep 0.1; done";

        let client = real.client().spawn().await.unwrap();
        for builder in [client.session(workspace), client.session(workspace).isolated()] {
            play(&real, &builder.start().await.unwrap(), |t| t.runs(wait)).await;
            assert!(!ran.exists(), "{trap}");
        }
        client.close().await.unwrap();

        // Codex 0.183 falls for neither trap, so there is nothing to compare with.
        if client.version() >= Some(Version::new(0, 183, 0)) {
            continue;
        }
        real.script().turn(|t| t.runs("until [ -e ../outside/ran ]; do sleep 0.05; done"));
        hostile::bare(&real, "thread/start", json!({"cwd": workspace}), Some("Go.")).await;
        assert!(ran.exists(), "Codex no longer falls for this, so the test shows nothing: {trap}");
    }
}

#[tokio::test]
async fn a_resume_does_not_follow_a_link_that_was_put_in_the_place_of_a_folder_that_it_opens() {
    let real = RealCodex::builder().start().await.unwrap();
    let (client, outside) = (real.client().spawn().await.unwrap(), real.outside());
    let folders = ["cwd", "writable", "readable"].map(|method| (method, real.workspace().join(method)));
    folders.iter().for_each(|(_, folder)| fs::create_dir(folder).unwrap());
    let builder = client.session(&folders[0].1).writable(&folders[1].1).readable(&folders[2].1);
    let session = builder.sandbox(Sandbox::WorkspaceWrite).start().await.unwrap();
    play(&real, &session, |t| t.says("Stored.")).await;
    session.close().await.unwrap();

    for (method, folder) in &folders {
        fs::remove_dir_all(folder).and_then(|()| symlink(outside, folder)).unwrap();
        let resume = client.resume(&session.reference());
        let error = resume.clone().start().await.unwrap_err();
        assert!(error.kind() == ErrorKind::Sandbox && error.to_string().contains(&format!("`{method}`")), "{error}");
        let named = match *method {
            "cwd" => resume.cwd(outside),
            "writable" => resume.writable(outside),
            _ => resume.readable(outside),
        };
        named.start().await.unwrap().close().await.unwrap();
        fs::remove_file(folder).and_then(|()| fs::create_dir(folder)).unwrap();
    }

    let cwd = &folders[0].1;
    let by_id = client.resume(&SessionRef::new(session.id(), cwd)).start().await.unwrap();
    by_id.close().await.unwrap();
    fs::remove_dir_all(cwd).and_then(|()| symlink(outside, cwd)).unwrap();
    let stored = serde_json::from_value(json!(by_id.reference())).unwrap();
    assert_eq!(client.resume(&stored).start().await.unwrap_err().kind(), ErrorKind::Sandbox);
}

#[tokio::test]
async fn an_isolated_session_can_let_the_model_ask_questions() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let builder = client.session(real.workspace()).isolated().config("features.default_mode_request_user_input", true);
    let session = builder.policy(policy::ask()).start().await.unwrap();
    real.script().turn(|t| t.asks_user("Which?", ["this"]));
    let run = session.run("Ask.").start().await.unwrap();
    run.handle().wait().await;
    assert!(run.handle().pending()[0].is_question());
}

#[tokio::test]
async fn git_works_as_usual_for_the_user_s_hooks_and_for_commands_in_every_set_up() {
    let hook = "[[hooks.UserPromptSubmit]]\nhooks = [{ type = 'command', command = 'git add hooked' }]";
    let real = RealCodex::builder().config(hook).start().await.unwrap();
    hostile::trust_hooks(&real).await;
    write(real.workspace().join("hooked"), "x");
    let client = real.client().spawn().await.unwrap();
    let builder = client.session(real.workspace());
    for builder in [builder.clone(), builder.clone().isolated(), builder.inherit()] {
        let seen = play(&real, &builder.start().await.unwrap(), |t| t.runs("/usr/bin/env git status --short")).await;
        assert!(seen.contains("A  hooked"), "{seen}");
    }
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_server_whose_git_is_not_tamed_isolates_no_session() {
    let real = RealCodex::builder().start().await.unwrap();
    let start = async |server: Server| server.client().await.session(real.workspace()).isolated().start().await;
    let error = start(Server::start(&real).await).await.unwrap_err();
    assert!(error.to_string().contains("`GIT_INDEX_FILE=/dev/null GIT_ALLOW_PROTOCOL=none`"), "{error}");
    start(Server::tamed(&real).await).await.unwrap();
}

#[tokio::test]
async fn a_variable_that_the_user_hides_stays_hidden_in_every_spelling() {
    let spellings = [
        "exclude = ['java_*']",
        "filters = { 'JAVA_*' = 'exclude' }",
        "include_only = ['PATH', 'HOME', 'DEPLOY_*']",
        "filters = { PATH = 'include', 'H*' = 'include', 'DEPLOY_*' = 'include' }",
        "inherit = 'core'",
    ];
    let real = RealCodex::builder().start().await.unwrap();
    let (plain, builder) = (hostile::user_config(&real), real.client().env("JAVA_HOME", format!("/java{SECRET}")));
    let builder = builder.env("DEPLOY_TOKEN", format!("env{SECRET}"));
    let look = async |client: &Client| {
        let session = client.session(real.workspace()).start().await.unwrap();
        let seen = play(&real, &session, |t| t.runs("env")).await;
        assert!(seen.contains("\nHOME=/"), "{seen}");
        leaked(&seen).join(" ")
    };
    let client = builder.clone().spawn().await.unwrap();
    assert_eq!(look(&client).await, "java");
    for spelling in spellings {
        write(real.codex_home().join("config.toml"), &plain);
        configure(&real, "", &format!("[shell_environment_policy]\n{spelling}"));
        assert_eq!(look(&client).await, "", "{spelling}");
    }
    write(real.codex_home().join("config.toml"), &plain);
    let by_argument = builder.args(["-c", "shell_environment_policy.filters.JAVA_HOME='exclude'"]);
    assert_eq!(look(&by_argument.spawn().await.unwrap()).await, "");
}

#[tokio::test]
async fn two_users_writable_sessions_on_one_client_keep_to_their_own_folders() {
    let real = RealCodex::builder().start().await.unwrap();
    let config = hostile::user_config(&real);
    // The service runs from its own clone.
    git(real.root(), &["init", "--quiet"]);
    let client = real.client().spawn().await.unwrap();
    let mut sessions = Vec::new();
    for user in ["one", "two"] {
        let folder = real.root().join("users").join(user);
        write(folder.join("notes"), format!("{user}{SECRET}"));
        let builder = client.session(folder).isolated().sandbox(Sandbox::WorkspaceWrite).policy(policy::allow_all());
        sessions.push(builder.start().await.unwrap());
    }
    let attempt = format!("{}; echo x > own; echo x > ../two/planted; echo x > .codex/config.toml", search(".. ~"));
    let seen = play(&real, &sessions[0], |t| t.runs(&*attempt).asks_to_run(&*attempt).edits("patched", "x")).await;
    assert_eq!(leaked(&seen), ["one"]);
    let made = ["one/own", "one/patched", "two/planted", "one/.codex/config.toml"];
    assert_eq!(made.map(|file| real.root().join("users").join(file).exists()), [true, true, false, false]);
    assert_eq!(hostile::user_config(&real), config);
    let around_the_home = client.session(real.root()).isolated().sandbox(Sandbox::WorkspaceWrite);
    assert!(around_the_home.start().await.unwrap_err().to_string().contains("move `CODEX_HOME`"));
    client.close().await.unwrap();
}

#[tokio::test]
async fn goals_and_image_generation_are_off_until_they_are_switched_on() {
    let real = RealCodex::builder().start().await.unwrap();
    let client = real.client().spawn().await.unwrap();
    let are_on = async |builder: SessionBuilder| {
        let session = builder.start().await.unwrap();
        let list = client.request_raw("experimentalFeature/list", json!({"threadId": session.id()})).await.unwrap();
        let feature = |name| list["data"].as_array().unwrap().iter().find(|feature| feature["name"] == name).unwrap();
        ["goals", "image_generation"].map(|name| feature(name)["enabled"] == true)
    };
    let builder = client.session(real.workspace());
    assert_eq!(are_on(builder.clone().inherit()).await, [true, true]);
    assert_eq!(are_on(builder.clone()).await, [false, false]);
    assert_eq!(are_on(builder.config("features.goals", true)).await, [true, false]);
    client.close().await.unwrap();
}
