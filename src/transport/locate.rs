//! Finds the Codex program, and the native binary behind a package manager's shim.

use std::{
    env::consts::{ARCH, EXE_SUFFIX, OS},
    ffi::OsString,
    fs::File,
    io::Read,
    path::{self, Path, PathBuf},
};

use crate::{Error, ErrorKind, Result, Version};

pub(super) const HOW_TO_INSTALL: &str = "Install it with `npm install -g @openai/codex`, or name the program with \
    `CODEX_BIN` or `Client::builder().program(..)`";

/// Generated shims are about 1 kB, so that there is no need to read more of what may be a binary.
const SHIM_LIMIT: u64 = 16 * 1024;

/// How the shims of npm, pnpm and Yarn spell their own folder.
const SHIM_FOLDER: [&str; 3] = ["$basedir/", "%dp0%\\", "%~dp0\\"];

/// The absolute path of the program to start: `named`, else `CODEX_BIN`, else `codex`. A bare name is looked up on
/// `PATH`.
pub(super) fn locate(named: Option<&Path>, variable: impl Fn(&str) -> Option<OsString>) -> Result<PathBuf> {
    let (program, origin) = match (named, variable("CODEX_BIN").filter(|value| !value.is_empty())) {
        (Some(program), _) => (program.to_owned(), ""),
        (None, Some(program)) => (program.into(), ", which CODEX_BIN names,"),
        (None, None) => ("codex".into(), ""),
    };
    let (found, problem) = if program.components().count() > 1 {
        (path::absolute(&program).ok().and_then(|path| which::which(path).ok()), "is not an executable file")
    } else {
        let found = which::which_in_global(&program, variable("PATH")).ok().and_then(|mut all| all.next());
        (found.and_then(|path| path::absolute(path).ok()), "is not on PATH")
    };
    let found = found.ok_or_else(|| {
        let message = format!("Codex was not found: {program:?}{origin} {problem}. {HOW_TO_INSTALL}");
        Error::new(ErrorKind::CodexNotFound, message)
    })?;
    // The shim needs Node, costs 40 MB and may leave Codex behind when it is killed. It sets up nothing but update
    // hints: the binary finds its bundled tools from its own path.
    Ok(entry_script(&found).and_then(|script| native_binary(&script)).unwrap_or(found))
}

/// The start of a program that is a script.
pub(super) fn script_text(program: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(program).ok()?.take(SHIM_LIMIT).read_to_end(&mut head).ok()?;
    (!head.contains(&0)).then(|| String::from_utf8_lossy(&head).into_owned())
}

/// The npm package's `bin/codex.js`, if `program` is a link to it or a generated script that runs it.
fn entry_script(program: &Path) -> Option<PathBuf> {
    let program = program.canonicalize().ok()?;
    if program.ends_with("bin/codex.js") {
        return Some(program);
    }
    let relative = script_text(&program)?
        .split('"')
        .filter_map(|word| SHIM_FOLDER.iter().find_map(|folder| word.strip_prefix(folder)))
        .map(|path| path.replace('\\', "/"))
        .find(|path| path.ends_with("@openai/codex/bin/codex.js"))?;
    let mut script = program.parent()?.to_owned();
    script.extend(relative.split('/'));
    script.canonicalize().ok()
}

/// Looks for the platform's package as Node would, and then inside the main package, as `codex.js` does.
fn native_binary(entry_script: &Path) -> Option<PathBuf> {
    let package = entry_script.parent()?.parent()?;
    let (node_os, target_os) = match OS {
        "linux" | "android" => ("linux", "unknown-linux-musl"),
        "macos" => ("darwin", "apple-darwin"),
        "windows" => ("win32", "pc-windows-msvc"),
        _ => return None,
    };
    let node_arch = if ARCH == "x86_64" { "x64" } else { "arm64" };
    let platform_package = format!("codex-{node_os}-{node_arch}");
    let target = format!("{ARCH}-{target_os}");
    let binary = format!("codex{EXE_SUFFIX}");
    package
        .ancestors()
        .map(|folder| folder.join("node_modules").join("@openai").join(&platform_package))
        .chain([package.to_owned()])
        .map(|root| root.join("vendor").join(&target).join("bin").join(&binary))
        .find(|path| path.is_file())
}

/// The folder of Codex's own bubblewrap, where that must come before the system's.
///
/// Before 0.166 Codex gives the system's one the same descriptor for each hidden file, and it fails on the second.
pub(super) fn bundled_bubblewrap(program: &Path) -> Option<PathBuf> {
    let package = program.canonicalize().ok()?.parent()?.parent()?.to_owned();
    let manifest: serde_json::Value =
        serde_json::from_slice(&std::fs::read(package.join("codex-package.json")).ok()?).ok()?;
    let is_old = Version::parse(manifest["version"].as_str()?)? < Version::new(0, 166, 0);
    // Under this rule only the system's one may have been allowed namespaces.
    let rule = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    let folder = package.join("codex-resources");
    (is_old && !rule.is_ok_and(|rule| rule.starts_with(b"1")) && folder.join("bwrap").is_file()).then_some(folder)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    const PACKAGE: &str = "node_modules/@openai/codex";

    fn write(path: &Path, text: &str) -> PathBuf {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        path.canonicalize().unwrap()
    }

    /// Installs the entry script and the binary in packages under these folders, and gives the binary.
    fn install(main: &Path, platform: &Path) -> PathBuf {
        write(&main.join(PACKAGE).join("bin/codex.js"), "#!/usr/bin/env node");
        let arch = if ARCH == "x86_64" { "x64" } else { "arm64" };
        write(&platform.join(format!("{PACKAGE}-linux-{arch}/vendor/{ARCH}-unknown-linux-musl/bin/codex")), "")
    }

    fn found(program: &Path) -> PathBuf {
        locate(Some(program), |_| None).unwrap()
    }

    #[test]
    fn a_global_npm_install_is_seen_through_its_link_and_its_cmd_shim() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let native = install(root, &root.join(PACKAGE));
        std::os::unix::fs::symlink(format!("{PACKAGE}/bin/codex.js"), root.join("codex")).unwrap();
        let cmd = "@ECHO off\r\n\"%_prog%\"  \"%dp0%\\node_modules\\@openai\\codex\\bin\\codex.js\" %*\r\n";
        assert_eq!(found(&root.join("codex")), native);
        assert_eq!(found(&write(&root.join("codex.cmd"), cmd)), native);
    }

    #[test]
    fn a_pnpm_install_is_seen_through_its_script_and_its_store() {
        let root = tempfile::tempdir().unwrap();
        let (store, modules) =
            (root.path().join("node_modules/.pnpm/@openai+codex@1"), root.path().join("node_modules"));
        let native = install(&store, &store);
        fs::create_dir(modules.join("@openai")).unwrap();
        std::os::unix::fs::symlink(store.join(PACKAGE), modules.join("@openai/codex")).unwrap();
        let script = "#!/bin/sh\nexec \"$basedir/node\"  \"$basedir/../@openai/codex/bin/codex.js\" \"$@\"\n";
        assert_eq!(found(&write(&modules.join(".bin/codex"), script)), native);
    }

    #[test]
    fn a_users_own_wrapper_is_not_bypassed() {
        let root = tempfile::tempdir().unwrap();
        install(root.path(), root.path());
        let script = format!("#!/bin/sh\nA=1 exec node \"{}/{PACKAGE}/bin/codex.js\" \"$@\"", root.path().display());
        let wrapper = write(&root.path().join("codex"), &script);
        assert_eq!(found(&wrapper), wrapper);
    }

    #[test]
    fn the_named_program_comes_before_codex_bin_and_that_before_path() {
        let root = tempfile::tempdir().unwrap();
        let [named, bin, on_path] = ["named", "bin", "codex"].map(|name| write(&root.path().join(name), ""));
        let with_bin = |bin: PathBuf| {
            let folder = on_path.parent().unwrap().to_owned();
            move |name: &str| Some(if name == "PATH" { folder.clone().into() } else { bin.clone().into() })
        };
        assert_eq!(locate(Some(&named), with_bin(bin.clone())).unwrap(), named);
        assert_eq!(locate(None, with_bin(bin.clone())).unwrap(), bin);
        assert_eq!(locate(None, with_bin(PathBuf::new())).unwrap(), on_path);
        let error = locate(None, with_bin(root.path().join("gone"))).unwrap_err();
        assert!(error.to_string().contains("which CODEX_BIN names"), "{error}");
    }
}
