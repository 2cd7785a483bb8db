//! Finds the files that commands must not read, and those that they need.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use futures::future::try_join_all;
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use super::{
    Facts, below,
    credentials::GIT_SETTINGS,
    survey::{Answer, Question, survey},
};
use crate::{
    Result,
    protocol::FsCreateDirectoryParams,
    setup::{Codex, Mode, Settings},
    transport::{OWN_FOLDER, TOOLCHAIN_VARS},
};

/// Files that Codex may add to its home at any time. Its databases hold every thread's prompts.
pub(in crate::setup) const PRIVATE_FILES: [&str; 7] =
    ["*.sqlite*", "auth.json*", ".credentials.json*", ".env*", "config.toml*", "history.jsonl*", "session_index*"];

/// Folders that Codex may add to its home. Only what exists can be hidden, so they are made early.
const PRIVATE_FOLDERS: [&str; 7] =
    ["sessions", "archived_sessions", "shell_snapshots", "rules", "memories", "log", OWN_FOLDER];

/// A variable may point at one of these or into one, to switch its tool's file off.
const DEVICES: [&str; 2] = ["/dev", "/proc"];
const SHARED_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/usr"];

/// Every path here is physical, since Codex's sandbox can't deny a link.
#[derive(Debug, Default)]
pub(in crate::setup) struct Files {
    pub(in crate::setup) codex_home: PathBuf,
    /// Folders whose databases are Codex's.
    pub(in crate::setup) database_folders: BTreeSet<PathBuf>,
    pub(in crate::setup) hidden: BTreeSet<PathBuf>,
    /// What stays readable although it is hidden, or lies in a hidden folder.
    pub(in crate::setup) needed: BTreeSet<PathBuf>,
    /// What is in each folder on the way from a hidden one to a needed path.
    pub(in crate::setup) entries: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// Where the paths in an isolated session's variables lead, if anything is readable.
    pub(in crate::setup) physical: BTreeMap<PathBuf, PathBuf>,
    /// Whether the session's folder has a `.git`.
    pub(in crate::setup) has_git: bool,
    /// Its `.agents/skills`, unless that is missing, or is or holds a link.
    pub(in crate::setup) plain_skills: Option<PathBuf>,
    /// What [`Settings::readable`] names.
    pub(in crate::setup) readable: BTreeSet<PathBuf>,
    /// The folders that a workspace-write sandbox opens besides the session's own.
    pub(in crate::setup) temporary: BTreeSet<PathBuf>,
    /// Those of git's settings files, the user's and the system's, that show a login.
    pub(in crate::setup) git_settings: BTreeSet<PathBuf>,
}

struct Answers(FxHashMap<PathBuf, Answer>);

impl Answers {
    /// Where a path leads. If there is no answer, as from a server that can't be asked, it is the path itself.
    fn physical(&self, path: &Path) -> PathBuf {
        self.0.get(path).map_or(path, |answer| &answer.physical).to_owned()
    }

    fn existing<'a>(&'a self, paths: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> {
        paths.iter().filter_map(|path| Some(self.0.get(path)?.physical.clone()))
    }

    /// The name and the target of each link in a folder.
    fn links_in(&self, folder: &Path) -> impl Iterator<Item = (&str, &Path)> + use<'_> {
        let entries = self.0.get(folder).into_iter().flat_map(|answer| &answer.entries);
        entries.filter_map(|(name, target)| Some((name.as_str(), target.as_deref()?)))
    }
}

fn is_codex_s(name: &str) -> bool {
    PRIVATE_FILES.iter().chain(&PRIVATE_FOLDERS).any(|private| WildMatch::new(private).matches(name))
}

/// Whether this is one of SSH's files that hold no secret. These are often links into a repository of dotfiles, where
/// git could not compare them if they were hidden.
fn is_ssh_s_public(folder: &Path, name: &str) -> bool {
    folder.ends_with(".ssh") && (["config", "known_hosts", "authorized_keys"].contains(&name) || name.ends_with(".pub"))
}

impl Files {
    pub(super) async fn find(codex: &dyn Codex, settings: &Settings, facts: &Facts) -> Result<Self> {
        let mut files = Self::survey(codex, settings, facts).await?;
        let is_in_reach =
            settings.setup == Mode::Default || facts.opened(settings).any(|it| files.codex_home.starts_with(it));
        if settings.hides_credentials() && is_in_reach && files.shows_codex_home() {
            let folders = PRIVATE_FOLDERS.map(|name| below(&files.codex_home, name));
            try_join_all(folders.iter().map(|folder| codex.request(FsCreateDirectoryParams::new(folder)))).await?;
            let questions = folders.iter().map(|folder| (folder.clone(), Question::Physical));
            files.hidden.extend(Answers(survey(codex, questions.collect()).await?).existing(&folders));
        }

        let on_the_way = files.needed.iter().flat_map(|path| path.ancestors().skip(1));
        let questions =
            on_the_way.filter(|folder| files.is_hidden(folder)).map(|path| (path.into(), Question::Entries));
        for (folder, answer) in survey(codex, questions.collect()).await? {
            let entries = answer.entries.iter().filter(|(_, target)| target.is_none());
            files.entries.insert(folder.clone(), entries.map(|(name, _)| below(&folder, name)).collect());
        }
        Ok(files)
    }

    async fn survey(codex: &dyn Codex, settings: &Settings, facts: &Facts) -> Result<Self> {
        let (host, codex_home) = (&facts.host, &codex.server().codex_home);
        let expand = |places: &[&str]| places.iter().flat_map(|place| host.expand(place)).collect::<Vec<_>>();
        let hides_credentials = settings.hides_credentials();
        let table = |places| if hides_credentials { expand(places) } else { Vec::new() };
        let codex_homes = [table(&["~/.codex", "$CODEX_HOME"]), vec![codex_home.clone()]].concat();
        let listed = |paths: &Vec<PathBuf>| if hides_credentials { paths.clone() } else { Vec::new() };
        let (mut secrets, settings_files) = (listed(&host.credentials), listed(&host.settings_files));
        secrets.extend(codex_homes.iter().filter(|_| hides_credentials).cloned());
        let all_skills = [expand(&["~/.agents/skills"]), vec![below(codex_home, "skills")]].concat();
        // An isolated session has only the physical form of a readable path.
        let in_variables = TOOLCHAIN_VARS.iter().chain(&["HOME"]).filter_map(|name| host.variable(name));
        let spelled = facts.checkout.iter().flat_map(|checkout| checkout.path.split(':').chain(in_variables.clone()));
        let spelled: Vec<_> = spelled.filter(|_| !settings.readable.is_empty()).map(PathBuf::from).collect();
        secrets.extend(facts.checkout.iter().flat_map(|checkout| checkout.secrets.clone()));

        let [skills, helpers, memories, worktrees] =
            ["skills", "tmp", "memories", "worktrees"].map(|name| below(codex_home, name));
        let mut needed = [std::slice::from_ref(&settings.cwd), &settings.writable[..], &settings.readable].concat();
        needed.extend(facts.git_view.iter().map(|view| view.folder().to_owned()));
        let mut programs: Vec<_> = host.program.iter().filter_map(|program| Some(program.parent()?.into())).collect();
        // Codex's installer puts Codex and its tools in `packages`.
        programs.extend(codex_homes.iter().map(|home| below(home, "packages")));
        programs.extend(facts.checkout.iter().flat_map(|checkout| checkout.programs.clone()));
        let temporary = expand(&["/tmp", "$TMPDIR"]);
        let shared = [host.homes().collect(), expand(&SHARED_FOLDERS), expand(&["$TMPDIR", "$TEMP"])].concat();
        let databases = [expand(&["$CODEX_SQLITE_HOME"]), facts.database_folder().into_iter().collect()].concat();

        // A server's project is left to Codex.
        let [git, project_skills] = [".git", ".agents/skills"].map(|name| below(&settings.cwd, name));
        let project = if codex.is_remote() { Vec::new() } else { vec![git.clone(), project_skills.clone()] };

        let mut questions = Vec::new();
        if hides_credentials || !settings.hidden.is_empty() {
            let others = [codex_home.clone(), helpers.clone(), memories.clone(), worktrees.clone()];
            for (question, paths) in [
                (Question::Login, settings_files.clone()),
                (Question::Physical, [&needed[..], &programs, &shared, &databases, &others, &spelled].concat()),
                (Question::Secret, secrets.clone()),
                (Question::Entries, [&settings.hidden[..], &all_skills, &project].concat()),
            ] {
                questions.extend(paths.into_iter().map(|path| (path, question)));
            }
        }
        let answers = Answers(survey(codex, questions).await?);

        let shared: Vec<_> = answers.existing(&shared).collect();
        let can_hide = |path: &PathBuf| {
            !DEVICES.iter().any(|device| path.starts_with(device)) && !shared.iter().any(|kept| kept.starts_with(path))
        };
        // A link's target goes with the folder that holds the link, as when several homes share a login.
        let is_opened = |folder: &&PathBuf| settings.readable.contains(&answers.physical(folder));
        let existing = secrets.iter().filter(|folder| answers.0.contains_key(*folder));
        let targets = existing.filter(|folder| !is_opened(folder)).flat_map(|folder| {
            let in_codex_home = codex_homes.contains(folder);
            let is_private =
                move |name: &str| if in_codex_home { is_codex_s(name) } else { !is_ssh_s_public(folder, name) };
            answers.links_in(folder).filter(move |(name, _)| is_private(name)).map(|(_, target)| target.to_owned())
        });
        let found = answers.existing(&secrets).chain(targets).chain(answers.existing(&settings_files));
        let mut files = Self {
            codex_home: answers.physical(codex_home),
            database_folders: answers.existing(&databases).collect(),
            hidden: found.filter(can_hide).collect(),
            needed: needed.iter().map(|path| answers.physical(path)).chain(answers.existing(&programs)).collect(),
            readable: settings.readable.iter().map(|path| answers.physical(path)).collect(),
            temporary: answers.existing(&temporary).collect(),
            git_settings: answers.existing(&expand(GIT_SETTINGS)).collect(),
            physical: spelled.iter().map(|path| (path.clone(), answers.physical(path))).collect(),
            has_git: answers.0.contains_key(&git),
            plain_skills: Some(project_skills).filter(|folder| {
                answers
                    .0
                    .get(folder)
                    .is_some_and(|it| it.physical == *folder && it.entries.values().all(Option::is_none))
            }),
            entries: BTreeMap::new(),
        };
        // A local path that no longer exists needs no hiding. A server's path is hidden without that check.
        let named = settings.hidden.iter().filter(|path| codex.is_remote() || answers.0.contains_key(*path));
        files.hidden.extend(named.map(|path| answers.physical(path)));
        let root = facts.checkout.iter().flat_map(|checkout| &checkout.folders);
        files.needed.extend(root.filter(|folder| !settings.hidden.contains(folder)).cloned());
        if !hides_credentials {
            return Ok(files);
        }
        files.hidden.extend(Some(files.codex_home.clone()).filter(can_hide));
        if settings.setup == Mode::Default {
            let has_skills = answers.0.get(&skills).is_some_and(|all| all.entries.keys().any(|name| name != ".system"));
            let in_a_worktree = answers.physical(&settings.cwd).starts_with(answers.physical(&worktrees));
            let used = [(skills, has_skills), (memories, facts.config.remembers()), (worktrees, in_a_worktree)];
            let used: Vec<_> = used.into_iter().filter_map(|(folder, is_used)| is_used.then_some(folder)).collect();
            files.needed.extend(answers.existing(&used));
            let linked =
                all_skills.iter().flat_map(|folder| answers.links_in(folder)).map(|(_, skill)| skill.to_owned());
            let home = files.codex_home.clone();
            files.needed.extend(linked.filter(|skill| skill.starts_with(&home) && *skill != home));
        }
        // Codex's sandbox fails if its helpers are denied inside a folder that it may write.
        let may_write = [&settings.cwd].into_iter().chain(&settings.writable).map(|folder| answers.physical(folder));
        let mut may_write = may_write.chain(files.temporary.iter().cloned());
        if may_write.any(|folder| files.codex_home.starts_with(folder)) || files.shows_codex_home() {
            files.needed.extend(answers.existing(&[helpers]));
        }
        Ok(files)
    }

    /// Whether the nearest path at or above this one that is hidden or needed is a hidden one.
    pub(in crate::setup) fn is_hidden(&self, path: &Path) -> bool {
        let mut ancestors = path.ancestors();
        let nearest = ancestors.find(|above| self.hidden.contains(*above) || self.needed.contains(*above));
        nearest.is_some_and(|nearest| !self.needed.contains(nearest))
    }

    /// Whether Codex's home can't be hidden as one folder, although the caller has not opened it.
    pub(in crate::setup) fn shows_codex_home(&self) -> bool {
        let holds_a_needed_path = self.needed.iter().any(|path| path.starts_with(&self.codex_home));
        !self.readable.contains(&self.codex_home) && (holds_a_needed_path || !self.is_hidden(&self.codex_home))
    }
}

impl Facts {
    /// What an isolated session is there to read.
    pub(in crate::setup) fn opened<'a>(&'a self, settings: &'a Settings) -> impl Iterator<Item = &'a PathBuf> {
        let checkout = self.checkout.iter().flat_map(|checkout| checkout.folders.iter().chain([&checkout.cwd]));
        checkout.chain(&settings.readable).chain(&self.files.readable).chain(&settings.writable)
    }

    fn database_folder(&self) -> Option<PathBuf> {
        let pinned = self.requirements.as_ref().and_then(|limits| limits.sqlite_home.clone());
        pinned.map(PathBuf::from).or_else(|| self.config.sqlite_home.clone())
    }
}
