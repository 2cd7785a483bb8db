//! What a run is asked.

mod image;
mod untrusted;

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{self, Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD};

use self::image::Format;
pub(crate) use self::untrusted::{Pieces, TextLimits, Untrusted};
use crate::{
    Error, ErrorKind, Result,
    protocol::{
        ImageUserInput, LocalImageUserInput, MentionUserInput, SkillMetadata, SkillUserInput, TextUserInput, UserInput,
    },
    sync::unblock,
};

/// Codex's limit on all the text of one input.
const MAX_TEXT_CHARS: usize = 1 << 20;

/// Codex echoes an inline image in several frames, each of which has to stay within the frame limit.
const MAX_INLINE_IMAGE_BYTES: usize = 32 << 20;

/// What a run is asked, or steered with: text, images, skills and mentions, in order. A string converts into one.
///
/// ```no_run
/// # async fn example(session: codex_agent::Session) -> codex_agent::Result<()> {
/// use codex_agent::Input;
///
/// session.run(Input::from("Why is the button cut off?").image_file("screenshot.png")).await?;
/// # Ok(()) }
/// ```
///
/// Codex runs a turn without an image that it can't read, and says nothing. So these fail with
/// [`ErrorKind::InvalidInput`] before anything is sent: an image that is missing, is cut short, or is not PNG, JPEG, GIF
/// or WebP; an empty input; text with a NUL character, as UTF-16 has when it is read as UTF-8; and more than 1,048,576
/// characters of text. Damage in the middle of an image is not noticed.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Input(Vec<Part>);

#[derive(Clone)]
enum Part {
    Ready(UserInput),
    ImageFile(PathBuf),
    ImageBytes(Arc<[u8]>),
    ImageUrl(Arc<str>),
    DisabledSkill(String),
    Untrusted(Untrusted),
}

impl Input {
    /// An input with no parts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.part(UserInput::Text(TextUserInput::new(text)))
    }

    /// Adds text that a stranger wrote, such as a ticket or a diff, under a name by which the prompt can refer to it.
    ///
    /// The model reads it before the prompt, as the output of a tool. So it has less authority than the prompt, and a
    /// `$skill` in it invokes nothing. A model may still obey it: the sandbox and the policy are what limit the harm.
    ///
    /// It arrives whole, or the run fails. It counts towards the limit on text, and can't be part of a steer.
    pub fn untrusted(self, name: impl Into<String>, text: impl AsRef<str>) -> Self {
        self.with(Part::Untrusted(Untrusted { name: name.into(), text: text.as_ref().into() }))
    }

    /// Adds an image file of this machine. A relative path starts at this process's folder, not the session's.
    ///
    /// A remote server is sent the file's bytes. To name a file of the server's, use [`part`](Self::part).
    pub fn image_file(self, path: impl AsRef<Path>) -> Self {
        self.with(Part::ImageFile(path.as_ref().to_owned()))
    }

    /// Adds an image from the bytes of its file, up to 32 MiB.
    pub fn image_bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        self.with(Part::ImageBytes(bytes.as_ref().into()))
    }

    /// Adds an image from a `data:image/...;base64,` URL. Codex fetches no other kind.
    pub fn image_url(self, data_url: impl AsRef<str>) -> Self {
        self.with(Part::ImageUrl(data_url.as_ref().into()))
    }

    /// Has the model follow a skill, from [`Client::skills`](crate::Client::skills) for the session's folder.
    ///
    /// Codex ignores a skill that the session does not have, and an isolated session has none.
    pub fn skill(self, skill: &SkillMetadata) -> Self {
        match skill.enabled {
            true => self.part(UserInput::Skill(SkillUserInput::new(&skill.name, skill.path.to_string_lossy()))),
            false => self.with(Part::DisabledSkill(skill.name.clone())),
        }
    }

    /// Points the model to an app or a plugin, by its name and its `app://` or `plugin://` address.
    pub fn mention(self, name: impl Into<String>, address: impl Into<String>) -> Self {
        self.part(UserInput::Mention(MentionUserInput::new(name, address)))
    }

    /// Adds any part of the protocol, unchecked. [`UserInput::Unknown`] carries one that only a newer Codex has.
    pub fn part(self, part: UserInput) -> Self {
        self.with(Part::Ready(part))
    }

    fn with(mut self, part: Part) -> Self {
        self.0.push(part);
        self
    }

    /// Takes out the untrusted texts, which are not sent with the rest.
    pub(crate) fn take_untrusted(&mut self) -> Result<Vec<Untrusted>> {
        self.check_length()?;
        let untrusted = |part| if let Part::Untrusted(text) = part { Some(text) } else { None };
        Ok(self.0.extract_if(.., |part| matches!(part, Part::Untrusted(_))).filter_map(untrusted).collect())
    }

    pub(crate) async fn prepare(self, remote: bool) -> Result<Vec<UserInput>> {
        self.check_text()?;
        let has_work = self.0.iter().any(|part| !matches!(part, Part::Ready(_)));
        let prepare = move || self.0.into_iter().map(|part| part.prepare(remote)).collect();
        if has_work { unblock(prepare).await } else { prepare() }
    }

    fn check_text(&self) -> Result<()> {
        if self.0.iter().all(|part| part.text().is_some_and(|text| text.trim().is_empty())) {
            return Err(invalid("the input is empty. Give it some text of your own, or an image".into()));
        }
        if self.0.iter().filter_map(Part::text).any(|text| text.contains('\0')) {
            let message = "the input has a NUL character. If it was read from a UTF-16 file, convert that to UTF-8; \
                           else remove the NULs";
            return Err(invalid(message.into()));
        }
        self.check_length()
    }

    fn check_length(&self) -> Result<()> {
        let texts = self.0.iter().filter_map(|part| match part {
            Part::Untrusted(untrusted) => Some(&*untrusted.text),
            part => part.text(),
        });
        match texts.map(|text| text.chars().count()).sum() {
            ..=MAX_TEXT_CHARS => Ok(()),
            chars => Err(invalid(format!(
                "the input has {chars} characters, and Codex takes {MAX_TEXT_CHARS}. Put the text in a file, and name that"
            ))),
        }
    }
}

/// The text parts of a message.
pub(crate) fn texts(input: &[UserInput]) -> impl Iterator<Item = &str> {
    input.iter().filter_map(|part| if let UserInput::Text(part) = part { Some(part.text.as_str()) } else { None })
}

impl Part {
    fn text(&self) -> Option<&str> {
        if let Self::Ready(UserInput::Text(part)) = self { Some(&part.text) } else { None }
    }

    fn prepare(self, remote: bool) -> Result<UserInput> {
        let unusable = |image: &str, why: io::Error| invalid(format!("{image} can't be used: {why}")).with_source(why);
        match self {
            Self::Ready(part) => Ok(part),
            Self::ImageFile(path) => image_file(&path, remote).map_err(|why| unusable(&format!("image {path:?}"), why)),
            Self::ImageBytes(bytes) => inline_image(&bytes).map_err(|why| unusable("an image's bytes", why)),
            Self::ImageUrl(url) => image_url(&url).map_err(|why| unusable("an image's URL", why)),
            Self::DisabledSkill(name) => {
                Err(invalid(format!("skill {name:?} is off. Enable it in Codex's configuration")))
            }
            Self::Untrusted(_) => Err(invalid("a steer can't carry untrusted text. Give it to the next run".into())),
        }
    }
}

fn image_file(path: &Path, remote: bool) -> io::Result<UserInput> {
    let path = path::absolute(path)?;
    // Opening a named pipe would block.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(&path)?.take(MAX_INLINE_IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let Some(shared_path) = path.to_str().filter(|_| !remote) else { return inline_image(&bytes) };
    let format = Format::of(&bytes)?;
    // The end of a larger file was not read.
    if bytes.len() <= MAX_INLINE_IMAGE_BYTES {
        format.check_whole(&bytes)?;
    }
    Ok(UserInput::LocalImage(LocalImageUserInput::new(shared_path)))
}

fn image_url(url: &str) -> io::Result<UserInput> {
    let is_data = |head: &str| head.starts_with("data:") && head.ends_with(";base64");
    let Some((_, encoded)) = url.trim().split_once(',').filter(|(head, _)| is_data(&head.to_ascii_lowercase())) else {
        return Err(io::Error::other("it is not a base64 `data:` URL. Fetch the image, and use `Input::image_bytes`"));
    };
    let unwrapped: String = encoded.split_ascii_whitespace().collect();
    inline_image(&STANDARD.decode(unwrapped).map_err(|why| io::Error::other(format!("its base64 is broken ({why})")))?)
}

fn inline_image(bytes: &[u8]) -> io::Result<UserInput> {
    if bytes.len() > MAX_INLINE_IMAGE_BYTES {
        return Err(io::Error::other(format!("it is over {} MiB. Scale it down", MAX_INLINE_IMAGE_BYTES >> 20)));
    }
    let format = Format::of(bytes)?;
    format.check_whole(bytes)?;
    let mut url = format!("data:{};base64,", format.media_type());
    STANDARD.encode_string(bytes, &mut url);
    let mut image = ImageUserInput::new();
    image.url = Some(url);
    Ok(UserInput::Image(image))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready(part) => part.fmt(f),
            Self::ImageFile(path) => write!(f, "ImageFile({path:?})"),
            Self::ImageBytes(bytes) => write!(f, "ImageBytes({} bytes)", bytes.len()),
            Self::ImageUrl(url) => write!(f, "ImageUrl({} bytes)", url.len()),
            Self::DisabledSkill(name) => write!(f, "DisabledSkill({name:?})"),
            Self::Untrusted(Untrusted { name, text }) => write!(f, "Untrusted({name:?}, {} bytes)", text.len()),
        }
    }
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Self::new().text(text)
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self::new().text(text)
    }
}

impl From<&String> for Input {
    fn from(text: &String) -> Self {
        Self::new().text(text)
    }
}

/// For sending again what [`Event::SteerLost`](crate::Event::SteerLost) gives back.
impl From<Vec<UserInput>> for Input {
    fn from(parts: Vec<UserInput>) -> Self {
        Self(parts.into_iter().map(Part::Ready).collect())
    }
}
