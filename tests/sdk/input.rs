//! What a run can be given, and what is refused before its turn.

use std::{fs, process::Stdio};

use base64::{Engine, engine::general_purpose::STANDARD};
use codex_agent::{
    Client, ErrorKind, Input, Transport,
    protocol::{ThreadItem, UserInput},
    testing::{FakeCodex, RealCodex},
};
use serde_json::json;

/// A PNG of one pixel.
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/// One pixel, with a comment that holds the markers of a scan and of an ending, as an embedded thumbnail does.
const JPEG: &str = "/9j//gAI/9oAAv/Z/9sAQwABAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB\
    AQEBAQEBAQEB/8AACwgAAQABAQERAP/EABQAAQAAAAAAAAAAAAAAAAAAAAD/xAAUEAEAAAAAAAAAAAAAAAAAAAAA/9oACAEBAAA/AD//2Q==";
const GIF: &str = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAICRAEAOw==";
const WEBP: &str = "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==";

fn pixel() -> Vec<u8> {
    STANDARD.decode(PIXEL).unwrap()
}

fn images_seen(real: &RealCodex) -> usize {
    real.requests().last().unwrap().body()["input"].to_string().matches(r#""input_image""#).count()
}

#[tokio::test]
async fn every_kind_of_part_reaches_codex_and_the_model_sees_the_images_and_the_skill() {
    let real = RealCodex::builder().turn(|t| t.says("Seen")).start().await.unwrap();
    let (image, skill) = (real.outside().join("écran 1.PNG"), real.codex_home().join("skills/tidy"));
    fs::write(&image, pixel()).unwrap();
    fs::create_dir_all(&skill).unwrap();
    fs::write(skill.join("SKILL.md"), "---\nname: tidy\ndescription: Tidies.\n---\nSweep the floor.\n").unwrap();
    let client = real.client().spawn().await.unwrap();
    let skills = client.skills(real.workspace()).await.unwrap();

    let input = Input::from("Look")
        .image_file(&image)
        .image_bytes(pixel())
        .image_url(format!("DATA:image/png;BASE64,{}\r\n{}", &PIXEL[..40], &PIXEL[40..]))
        .skill(skills.iter().find(|skill| skill.name == "tidy").unwrap())
        .mention("Notes", "app://notes")
        .part(UserInput::Unknown(json!({"type": "text", "text": "A raw part"})));
    assert!(!format!("{input:?}").contains(&PIXEL[..40]));
    let session = client.session(real.workspace()).start().await.unwrap();
    session.run(input).await.unwrap();

    assert_eq!(images_seen(&real), 3);
    assert!(["Look", "Sweep the floor.", "A raw part"].iter().all(|text| real.requests()[0].contains(text)));
    let turns = client.history(session.id()).await.unwrap();
    let ThreadItem::UserMessage(message) = &turns[0].items[0] else { panic!("{turns:?}") };
    assert!(message.content.iter().any(|part| matches!(part, UserInput::Mention(it) if it.path == "app://notes")));
}

#[tokio::test]
async fn bad_input_fails_before_the_turn_and_the_longest_prompt_runs() {
    let real = RealCodex::builder().turn(|t| t.says("Read")).start().await.unwrap();
    let notes = real.outside().join("notes.png");
    fs::write(&notes, "not an image").unwrap();
    let cut = real.outside().join("cut.png");
    fs::write(&cut, &pixel()[..45]).unwrap();
    let utf16 = String::from_utf8("Fix it".encode_utf16().flat_map(u16::to_le_bytes).collect()).unwrap();
    let client = real.client().spawn().await.unwrap();
    let session = client.session(real.workspace()).start().await.unwrap();
    let longest = Input::from("é".repeat(1 << 19)).text("a".repeat(1 << 19));
    let off = json!({"name": "tidy", "path": "/tidy/SKILL.md", "scope": "user", "enabled": false});
    let cases = [
        (Input::new().image_file("missing.png"), "missing.png"),
        (Input::new().image_file(real.outside()), "not a file"),
        (Input::new().image_file(&notes), "not PNG"),
        (Input::new().image_bytes([]), "not PNG"),
        (Input::new().image_bytes(vec![0; (32 << 20) + 1]), "32 MiB"),
        (Input::new().image_url("https://example.invalid/a.png"), "`data:` URL"),
        (Input::new().image_url("data:image/png;base64,?"), "base64 is broken"),
        (Input::new().skill(&serde_json::from_value(off).unwrap()), "is off"),
        (Input::from(utf16.as_str()), "UTF-16"),
        (Input::new().image_file(&cut), "cut short"),
        (Input::new(), "empty"),
        (Input::from(" \n"), "empty"),
        (longest.clone().text("!"), "1048577 characters"),
    ];
    for (input, problem) in cases {
        let error = session.run(input).await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(problem), "{error:?}");
    }
    assert!(client.history(session.id()).await.unwrap().is_empty());
    assert_eq!(session.run(longest).await.unwrap().text(), "Read");
}

#[tokio::test]
async fn a_relative_image_path_starts_at_the_hosts_folder_and_a_bad_steer_leaves_the_run_going() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let image = folder.path().join("pixel.png");
    fs::write(&image, pixel()).unwrap();
    let here = std::env::current_dir().unwrap();
    let relative = here.components().skip(1).map(|_| "..").collect::<std::path::PathBuf>();
    let relative = relative.join(image.components().skip(1).collect::<std::path::PathBuf>());

    let fake = FakeCodex::new().turn(|t| t.waits_for_steer().says("Seen"));
    let client = Client::builder().connect(fake.transport()).await.unwrap();
    let run = client.session(folder.path()).start().await.unwrap().run("Wait").start().await.unwrap();
    let error = run.handle().steer(Input::new().image_file("pixel.png")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    run.handle().steer(Input::new().image_file(&relative)).await.unwrap();
    assert_eq!(fake.received("turn/steer")[0]["input"], json!([{"type": "localImage", "path": here.join(relative)}]));
    assert_eq!(run.await.unwrap().text(), "Seen");
}

#[tokio::test]
async fn a_remote_server_gets_an_images_bytes_and_never_its_path() {
    let real = RealCodex::builder().turn(|t| t.says("Seen")).start().await.unwrap();
    let image = real.outside().join("only-here.png");
    fs::write(&image, pixel()).unwrap();
    let mut server = tokio::process::Command::from(real.command(real.program()));
    server.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut server = server.spawn().unwrap();
    let transport = Transport::new(server.stdout.take().unwrap(), server.stdin.take().unwrap()).remote();
    let session = Client::builder().connect(transport).await.unwrap().session(real.workspace()).start().await.unwrap();
    session.run(Input::from("Look").image_file(&image)).await.unwrap();
    assert_eq!(images_seen(&real), 1);
    let turns = session.client().history(session.id()).await.unwrap();
    assert!(!json!(turns).to_string().contains("only-here"));
}

#[tokio::test]
async fn an_image_of_any_format_is_taken_whole_or_padded_and_refused_wherever_it_is_cut() {
    let real = RealCodex::builder().turn(|t| t.says("Seen")).start().await.unwrap();
    let session = real.client().spawn().await.unwrap().session(real.workspace()).start().await.unwrap();
    let mut all = Input::from("Look");
    for image in [PIXEL, JPEG, GIF, WEBP].map(|image| STANDARD.decode(image).unwrap()) {
        for length in 12..image.len() {
            let error = session.run(Input::new().image_bytes(&image[..length])).await.unwrap_err();
            assert!(error.to_string().contains("cut short"), "{length} of {}: {error}", image.len());
        }
        all = all.image_bytes(&image).image_bytes([&image[..], b"\r\n and more"].concat());
    }
    session.run(all).await.unwrap();
    assert_eq!(images_seen(&real), 8);
}
