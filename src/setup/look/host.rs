//! The variables that Codex's user has, and the places that they lead to.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    below,
    credentials::{CREDENTIALS, DEFAULTS, GIT_SETTINGS, SETTINGS_FILES},
    records, run_script,
};
use crate::{
    Result,
    setup::{Codex, codex::System, unblock},
    transport::{NETWORK_VARS, TOOLCHAIN_VARS},
};

/// Prints the variables that its arguments name. A login in a URL stays on the server.
const SCRIPT: &str = r#"
for name; do
    eval "value=\$$name"
    case $value in *://*@*) value=login://@ ;; esac
    [ -z "$value" ] || printf '%s=%s\0' "$name" "$value"
done
"#;

const HOMES: [&str; 2] = ["HOME", "USERPROFILE"];
const OTHERS: [&str; 4] = ["CODEX_HOME", "CODEX_SQLITE_HOME", "TMPDIR", "TEMP"];

/// The prefixes with which a variable that holds an address marks it as a path.
const SCHEMES: [&str; 3] = ["unix://", "unix:path=", "FILE:"];

#[derive(Default)]
pub(in crate::setup) struct Host {
    /// Codex's value comes first. This process's follows, since its credentials are on the same disk.
    pub(in crate::setup) variables: BTreeMap<String, Vec<String>>,
    /// The physical path of Codex's program, if this client started it.
    pub(in crate::setup) program: Option<PathBuf>,
    /// Every path that the table's credentials may have here, and its settings files.
    pub(super) credentials: Vec<PathBuf>,
    pub(super) settings_files: Vec<PathBuf>,
}

impl Host {
    pub(super) async fn find(codex: &dyn Codex) -> Result<Arc<Self>> {
        let host = Self::with_variables(codex).await?;
        let paths = |places: &[&str]| {
            let mut paths: Vec<_> = places.iter().flat_map(|place| host.expand(place)).collect();
            paths.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
            paths.dedup();
            paths
        };
        let (credentials, settings_files) = (paths(CREDENTIALS), paths(&[SETTINGS_FILES, GIT_SETTINGS].concat()));
        Ok(Arc::new(Self { credentials, settings_files, ..host }))
    }

    async fn with_variables(codex: &dyn Codex) -> Result<Self> {
        let places = CREDENTIALS.iter().chain(SETTINGS_FILES).chain(GIT_SETTINGS);
        let in_places = places.filter_map(|place| place.strip_prefix('$')?.split('/').next());
        let listed = [&HOMES[..], &OTHERS, TOOLCHAIN_VARS, NETWORK_VARS].into_iter().flatten().copied();
        let mut names: BTreeSet<_> = in_places.chain(listed).map(str::to_owned).collect();
        names.extend(NETWORK_VARS.iter().map(|name| name.to_lowercase()));

        if let Some(launch) = codex.launch().cloned() {
            let values = |name: &str| {
                let values = launch.variable(name).into_iter().chain(env::var_os(name));
                values.filter_map(|value| value.into_string().ok()).collect()
            };
            let mut variables: BTreeMap<_, Vec<_>> = names.iter().map(|name| (name.clone(), values(name))).collect();
            return unblock(move || {
                variables.entry(HOMES[0].into()).or_default().extend(env::home_dir().and_then(into_text));
                let program = launch.program().ok().and_then(|path| dunce::canonicalize(path).ok());
                Ok(Self { variables, program, ..Self::default() })
            })
            .await;
        }
        let mut host = Self::default();
        if codex.system() != System::Windows {
            let reply = run_script(codex, "find-variables", SCRIPT, names).await?;
            let found = records(&reply)?;
            host.variables.extend(found.map(|(name, value)| (name.to_owned(), vec![value.to_owned()])));
        }
        Ok(host)
    }

    /// The value that Codex's commands would get.
    pub(in crate::setup) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.first().map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(in crate::setup) fn homes(&self) -> impl Iterator<Item = PathBuf> {
        HOMES.into_iter().flat_map(|name| self.paths_in(name))
    }

    /// Every path that an entry in the table of credentials, such as `~/.ssh`, may stand for.
    pub(super) fn expand(&self, place: &str) -> Vec<PathBuf> {
        let (start, rest) = place.split_once('/').unwrap_or((place, ""));
        let folders: Vec<_> = match start.strip_prefix('$') {
            Some(name) => {
                let default = DEFAULTS.iter().filter(|(known, _)| *known == name);
                let defaults = default.flat_map(|(_, folder)| self.homes().map(|home| below(&home, folder)));
                self.paths_in(name).chain(defaults).collect()
            }
            None if start == "~" => self.homes().collect(),
            None => return vec![place.into()],
        };
        folders.into_iter().map(|folder| if rest.is_empty() { folder } else { below(&folder, rest) }).collect()
    }

    /// A value may be an address, or a list as `KUBECONFIG` is. A relative path depends on where a tool runs.
    fn paths_in(&self, name: &str) -> impl Iterator<Item = PathBuf> + use<'_> {
        let values = self.variables.get(name).into_iter().flatten();
        let paths = values.flat_map(|value| match SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme)) {
            Some(address) => address.split(',').take(1).map(PathBuf::from).collect(),
            None => env::split_paths(value).chain([Path::new(value).to_owned()]).collect::<BTreeSet<_>>(),
        });
        paths.filter(|path| path.has_root())
    }
}

fn into_text(path: PathBuf) -> Option<String> {
    path.into_os_string().into_string().ok()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_found_by_its_variable_its_default_a_list_or_an_address() {
        let variables = [
            ("HOME", "/h"),
            ("XDG_CONFIG_HOME", "/x/"),
            ("KUBECONFIG", "relative:/k"),
            ("DBUS_SESSION_BUS_ADDRESS", "unix:path=/bus,guid=1"),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), vec![value.to_owned()])).into();
        let host = Host { variables, ..Host::default() };
        let places =
            ["~/.ssh", "$XDG_CONFIG_HOME/gh", "$KUBECONFIG", "$DBUS_SESSION_BUS_ADDRESS", "$UNSET/x", "/run/x"];
        let paths = ["/h/.ssh", "/x/gh", "/h/.config/gh", "/k", "/bus", "/run/x"].map(PathBuf::from);
        assert_eq!(places.map(|place| host.expand(place)).concat(), paths);
    }
}
