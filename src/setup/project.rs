//! Spares Codex its slowest work on a project.
//!
//! While any file is hidden, Codex starts a sandbox for each look at the project's files, which takes some 30 ms. It
//! looks twice for `AGENTS.md`, and 0.177 about 30 times for the first skill.

use std::path::{Path, PathBuf};

use serde_json::json;
use tokio::sync::Mutex;

use super::{Codex, Mode, Settings, look::Facts, overrides::Overrides};
use crate::{Result, Version, protocol::SkillsExtraRootsSetParams};

const LOADS_SKILLS_SLOWLY: Version = Version::new(0, 177, 0);

/// Tells Codex not to search for the project's root where that is known. Its looks for `AGENTS.md` have to stay even if
/// there is none: they show a broken sandbox before the first run, and are made again when the sandbox changes.
pub(super) fn skip_search_for_root(config: &mut Overrides, settings: &Settings, facts: &Facts) {
    let markers = facts.config.whole["project_root_markers"].as_array();
    let is_the_root = facts.files.has_git && markers.into_iter().flatten().all(|marker| marker == ".git");
    if settings.setup == Mode::Isolated || is_the_root {
        config.set(&["project_root_markers"], json!([]));
    }
}

/// The project's folder of skills, if reading it without the sandbox shows nothing that is hidden.
pub(super) fn skills_to_share(facts: &Facts) -> Option<&Path> {
    let (folder, files) = (facts.files.plain_skills.as_deref()?, &facts.files);
    let user_hides = |config: &super::look::UserConfig| !config.rules().denied.is_empty();
    let hides_a_part = files.is_hidden(folder)
        || files.hidden.iter().any(|hidden| hidden.starts_with(folder))
        || facts.own_config.iter().chain([&facts.config]).any(user_hides);
    (facts.version >= LOADS_SKILLS_SLOWLY && !hides_a_part).then_some(folder)
}

/// Codex reads its "extra roots" of skills directly, but shows them to every thread. So a project's folder is made one
/// only for as long as all of a process's work is in that project.
#[derive(Default)]
pub(crate) struct SharedSkills(Mutex<Sharing>);

#[derive(Default, PartialEq)]
enum Sharing {
    #[default]
    NotYet,
    One {
        cwd: PathBuf,
        skills: Option<PathBuf>,
    },
    Never,
}

impl SharedSkills {
    /// To be awaited before Codex does anything in `cwd`. A server that this client did not start has other clients.
    pub(crate) async fn enter(&self, codex: &dyn Codex, cwd: &Path, skills: Option<&Path>) -> Result<()> {
        if codex.launch().is_none() {
            return Ok(());
        }
        let wanted = Sharing::One { cwd: cwd.to_owned(), skills: skills.map(Path::to_owned) };
        let mut sharing = self.0.lock().await;
        match &*sharing {
            Sharing::NotYet => {
                *sharing = wanted;
                if let Some(folder) = skills {
                    codex.request(SkillsExtraRootsSetParams::new(vec![folder.to_owned()])).await?;
                }
            }
            same if *same == wanted => {}
            Sharing::One { skills: Some(_), .. } => {
                codex.request(SkillsExtraRootsSetParams::new(Vec::new())).await?;
                *sharing = Sharing::Never;
            }
            _ => *sharing = Sharing::Never,
        }
        Ok(())
    }
}
