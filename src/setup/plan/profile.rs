//! The permission profile that a thread opens with: what its commands can read, and, if it is isolated, write.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::Sandboxes;
use crate::{
    Result, Sandbox, Version,
    setup::{
        Mode, Settings,
        codex::System,
        invalid,
        look::{Checkout, Facts, Files, ITSELF, PRIVATE_FILES, Place, Rules, below, whole},
        overrides::Overrides,
        unsafe_here, unsupported,
    },
};

/// How the name of an isolated thread's profile starts.
pub(in crate::setup) const ISOLATED_PROFILE: &str = "codex-agent-isolated-";
const PROFILE: &str = "codex-agent-";

/// The folders that Codex's `:minimal` preset opens on Linux, where a deny can close them again. On macOS it can't.
const LINUX_SYSTEM: [&str; 8] =
    ["/bin", "/sbin", "/usr", "/etc", "/lib", "/lib64", "/nix/store", "/run/current-system"];

/// On macOS `:minimal` also opens these, for writing too. Before [`MACOS_CLOSES_TEMPORARY`] no deny closes them.
const MACOS_TEMPORARY: [&str; 2] = ["/private/tmp", "/private/var/tmp"];
const MACOS_CLOSES_TEMPORARY: Version = Version::new(0, 156, 0);

/// What a program of Homebrew's loads. `var` and `etc` hold its services' data and passwords.
const HOMEBREW: [&str; 5] = ["bin", "opt", "Cellar", "lib", "share"];

/// Codex keeps these read-only inside each writable folder.
const PROTECTED: [&str; 4] = [".git", ".codex", ".agents", ".aws"];

const PATTERN_CHARACTERS: [char; 4] = ['*', '?', '[', ']'];

/// A profile's denies outlast a turn's `sandboxPolicy`, and keep commands that an allow rule lets through inside the
/// sandbox. Only an isolated session's profile may grant writing, since a profile that does makes Codex trust a
/// repository that isn't marked as untrusted.
#[derive(Default)]
pub(in crate::setup) struct Profile {
    pub(in crate::setup) name: String,
    pub(in crate::setup) denied: BTreeSet<PathBuf>,
    /// The paths that an isolated session can read. `None` is everything.
    readable: Option<BTreeSet<PathBuf>>,
    writable: BTreeSet<PathBuf>,
    /// The user's own rules, and patterns.
    rules: Rules,
}

impl Profile {
    pub(super) fn plan(settings: &Settings, facts: &Facts, random: u64) -> Result<Option<Self>> {
        let mut rules = facts.own_config.as_ref().unwrap_or(&facts.config).rules();
        if rules.denied.is_empty() {
            rules.allowed.clear();
        }
        // A trusted repository can select another profile. It may add to the user's denies, and never lift one.
        rules.denied.extend(facts.config.rules().denied);
        if settings.setup == Mode::Inherit && rules.denied.is_empty() && settings.hidden.is_empty() {
            return Ok(None);
        }
        let prefix = if settings.setup == Mode::Isolated { ISOLATED_PROFILE } else { PROFILE };
        let mut profile = Self { name: format!("{prefix}{random:016x}"), ..Self::default() };
        // Full access forgets every deny, and with one the thread would need a working sandbox just to open.
        if !settings.has_full_access() {
            profile.rules = rules;
            profile.deny(settings, facts)?;
        }
        match &facts.checkout {
            Some(checkout) => profile.isolate(settings, facts, checkout)?,
            None => profile.rules.allowed.push(whole(":root")),
        }
        Ok(Some(profile))
    }

    fn deny(&mut self, settings: &Settings, facts: &Facts) -> Result<()> {
        let files = &facts.files;
        files.hidden.iter().for_each(|path| deny_around_needed(files, path, &mut self.denied));

        let mut patterns = Vec::new();
        if settings.hides_credentials() && files.shows_codex_home() {
            patterns.extend(PRIVATE_FILES.map(|name| (&files.codex_home, name)));
        }
        let elsewhere = files.database_folders.iter().filter(|folder| **folder != files.codex_home);
        patterns.extend(elsewhere.map(|folder| (folder, PRIVATE_FILES[0])));
        // The depth is shared with the user's own patterns, which may need more.
        let has_patterns = self.rules.denied.iter().any(|(path, rest)| is_pattern(path) || is_pattern(rest));
        for (folder, pattern) in patterns {
            if self.denies(folder)
                || (facts.checkout.is_some() && !facts.opened(settings).any(|it| folder.starts_with(it)))
            {
                continue;
            } else if folder.to_string_lossy().contains(PATTERN_CHARACTERS) {
                let remedy = "use a path without * ? [ or ]";
                return Err(unsupported(format!("Codex's sandbox takes {folder:?} for a pattern; {remedy}")));
            }
            self.rules.glob_depth = self.rules.glob_depth.or((!has_patterns).then_some(1));
            self.rules.denied.push(whole(below(folder, pattern).to_string_lossy()));
            // A database's side files come and go, and a deny of a missing file makes an empty one.
            self.denied.retain(|path| path.parent() != Some(folder) || !path.to_string_lossy().contains(".sqlite"));
        }

        // The Linux sandbox fails on a deny inside another, so the user's own join the one list.
        let home = facts.host.homes().next();
        let plain = |(path, rest): &Place| {
            let path = path.strip_prefix("~/").map_or(Some(path.into()), |path| Some(below(home.as_ref()?, path)))?;
            let path = if rest == ITSELF { path } else { below(&path, rest) };
            (path.has_root() && !is_pattern(&path.to_string_lossy())).then_some(path)
        };
        let by_user: Vec<PathBuf> = self.rules.denied.iter().filter_map(plain).collect();
        if let Some(path) = files.readable.iter().find(|path| by_user.iter().any(|denied| path.starts_with(denied))) {
            return Err(invalid(format!("the user's permission profile denies {path:?}, so `readable` can't open it")));
        }
        let ours = std::mem::take(&mut self.denied);
        let is_inside =
            |path: &Path, folders: &BTreeSet<PathBuf>| path.ancestors().skip(1).any(|it| folders.contains(it));
        self.rules.denied.retain(|place| plain(place).is_none_or(|path| !is_inside(&path, &ours)));
        let all = ours.iter().cloned().chain(by_user).collect();
        self.denied = ours.into_iter().filter(|path| !is_inside(path, &all)).collect();
        Ok(())
    }

    fn isolate(&mut self, settings: &Settings, facts: &Facts, checkout: &Checkout) -> Result<()> {
        let mut readable: BTreeSet<_> = facts.opened(settings).cloned().collect();
        readable.extend(checkout.programs.iter().cloned());
        readable.extend(facts.git_view.iter().map(|view| view.folder().to_owned()));
        let system: &[_] = if facts.system == System::Linux { &LINUX_SYSTEM } else { &[] };
        if let Some(git) = &checkout.git
            && facts.system == System::MacOs
        {
            let homebrew = git.physical.ancestors().find(|folder| folder.ends_with("Cellar")).and_then(Path::parent);
            readable.extend(homebrew.into_iter().flat_map(|prefix| HOMEBREW.map(|name| prefix.join(name))));
        }
        readable.retain(|path| !self.denies(path));
        self.denied.retain(|path| {
            system.iter().any(|folder| path.starts_with(folder)) || path.ancestors().any(|it| readable.contains(it))
        });
        if facts.system == System::MacOs {
            if facts.version < MACOS_CLOSES_TEMPORARY {
                return Err(unsupported(format!(
                    "on macOS, Codex {} lets an isolated session read and write /tmp; upgrade to {MACOS_CLOSES_TEMPORARY}",
                    facts.version
                )));
            }
            self.denied.extend(MACOS_TEMPORARY.map(PathBuf::from).into_iter().filter(|it| !readable.contains(it)));
        }

        let writes_its_folder = settings.options.sandbox == Some(Sandbox::WorkspaceWrite);
        self.writable.extend(settings.writable.iter().chain(writes_its_folder.then_some(&checkout.cwd)).cloned());
        let home = &facts.files.codex_home;
        if let Some(folder) = self.writable.iter().find(|it| home.starts_with(it) && *home != it.join(".codex")) {
            return Err(unsafe_here(format!(
                "Codex's home lies in {folder:?}, where commands could replace its sandbox; move `CODEX_HOME` out of it"
            )));
        }
        self.writable.extend(self.pins(facts.system, &self.writable));
        self.rules.allowed = vec![whole(":minimal")];
        self.readable = Some(readable);
        // Any deny will do to keep allow rules inside the sandbox.
        self.rules.denied.push(whole("/codex-agent/nothing"));
        Ok(())
    }

    /// The folders between a writable one and a hidden path. On Linux a command could rename one, and the next command
    /// read the path under its new name. A writable folder of its own is a mount, and can't be renamed.
    pub(super) fn pins(&self, system: System, writable: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let mut pins = BTreeSet::new();
        for path in self.denied.iter().filter(|_| system == System::Linux) {
            let Some(root) = path.ancestors().filter(|folder| writable.contains(*folder)).last() else { continue };
            let mut between: Vec<_> = path.ancestors().skip(1).take_while(|folder| folder.starts_with(root)).collect();
            between.reverse();
            let is_protected = |folder: &Path| PROTECTED.iter().any(|name| folder.ends_with(name));
            let movable = between.into_iter().skip(1).take_while(|folder| !is_protected(folder));
            pins.extend(movable.filter(|folder| !writable.contains(*folder)).map(Path::to_owned));
        }
        pins
    }

    fn denies(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.denied.contains(above))
    }

    pub(in crate::setup) fn can_read(&self, path: &Path) -> bool {
        let is_opened = |paths: &BTreeSet<PathBuf>| path.ancestors().any(|above| paths.contains(above));
        !self.denies(path) && self.readable.as_ref().is_none_or(is_opened)
    }

    pub(in crate::setup) fn hides_anything(&self) -> bool {
        !self.denied.is_empty() || !self.rules.denied.is_empty()
    }

    /// The profile's `filesystem` table.
    pub(in crate::setup) fn filesystem(&self) -> Map<String, Value> {
        let mut filesystem = Map::new();
        for (places, access) in [(&self.rules.allowed, "read"), (&self.rules.denied, "deny")] {
            for (path, below) in places {
                filesystem.entry(path).or_insert(Value::Null)[below] = access.into();
            }
        }
        for rules in filesystem.values_mut() {
            if rules.as_object().is_some_and(|below| below.len() == 1 && below.contains_key(ITSELF)) {
                *rules = rules[ITSELF].take();
            }
        }
        let readable = self.readable.iter().flatten().map(|path| (path, "read"));
        let paths = readable.chain(self.writable.iter().map(|path| (path, "write")));
        filesystem.extend(paths.chain(self.denied.iter().map(|path| (path, "deny"))).map(literal));
        filesystem.extend(self.rules.glob_depth.map(|depth| ("glob_scan_max_depth".to_owned(), depth.into())));
        filesystem
    }

    pub(super) fn select(&self, config: &mut Overrides, sandboxes: &Sandboxes) -> Result<()> {
        // A turn that names one of the user's profiles stops using ours, so that profile needs the denies too.
        if let Some(inherited) = sandboxes.inherited_profile().filter(|_| !self.denied.is_empty()) {
            let denied: Map<_, _> = self.denied.iter().map(|path| literal((path, "deny"))).collect();
            config.set(&["permissions", inherited, "filesystem"], denied.into());
        }
        config.require(&["permissions", &self.name, "filesystem"], self.filesystem())?;
        config.require(&["default_permissions"], self.name.as_str())
    }
}

/// Codex can't open a path inside a denied folder. So a folder that holds a needed path has its other entries denied.
fn deny_around_needed(files: &Files, path: &Path, denied: &mut BTreeSet<PathBuf>) {
    if files.needed.contains(path) {
        return;
    } else if !files.needed.iter().any(|needed| needed.starts_with(path)) {
        denied.insert(path.to_owned());
    }
    for entry in files.entries.get(path).into_iter().flatten() {
        deny_around_needed(files, entry, denied);
    }
}

fn is_pattern(text: &str) -> bool {
    text.contains(PATTERN_CHARACTERS)
}

/// Codex takes a key with `*` or `[` for a pattern, unless the rule is in a table below it.
fn literal((path, access): (&PathBuf, &str)) -> (String, Value) {
    let path = path.to_string_lossy().into_owned();
    let rule = if is_pattern(&path) { json!({ITSELF: access}) } else { access.into() };
    (path, rule)
}
