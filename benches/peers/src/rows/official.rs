//! Installs OpenAI's two SDKs, without the Codex that each would bring, since every client is to drive the same one.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::output;

const PYTHON_SDK: &str = "openai-codex==0.183.0";

pub(super) struct Official {
    typescript: PathBuf,
    python: PathBuf,
}

impl Official {
    pub(super) fn install() -> Result<Self> {
        let package = Path::new(env!("CARGO_MANIFEST_DIR"));
        let (typescript, python) = (package.join("target/typescript"), package.join("target/python"));
        fs::create_dir_all(&typescript)?;
        for file in ["package.json", "turns.mjs", "jobs.mjs"] {
            fs::copy(package.join("typescript").join(file), typescript.join(file))?;
        }
        output(Command::new("npm").args(["install", "--omit=optional", "--ignore-scripts"]).current_dir(&typescript))?;

        output(Command::new("python3").args(["-m", "venv"]).arg(&python))?;
        for packages in [["--no-deps", PYTHON_SDK], ["pydantic", "packaging"]] {
            output(Command::new(python.join("bin/pip")).arg("install").args(packages))?;
        }
        fs::copy(package.join("python/jobs.py"), python.join("jobs.py"))?;
        Ok(Self { typescript, python })
    }

    /// The program and the script.
    pub(super) fn typescript(&self, script: &str) -> [PathBuf; 2] {
        ["node".into(), self.typescript.join(script)]
    }

    pub(super) fn python(&self) -> [PathBuf; 2] {
        ["bin/python", "jobs.py"].map(|file| self.python.join(file))
    }
}
