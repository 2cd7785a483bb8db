//! Random trees and random changes.

use std::{
    env,
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use fastrand::Rng;

use super::{Desk, Tree, apply, shell, tree};

#[rustfmt::skip]
const NAMES: &[&[u8]] = &[
    b"a", b"b", b"a.txt", b"a-b", b"A", b"with space", b" lead", b"trail ", b"-dash", b":(top)colon", b"*", b"[x]",
    b"quo\"te", b"tab\there", b"new\nline", b"latin\xe9", "\u{65e5}\u{672c}".as_bytes(), b"#hash", b"!bang",
];
const LINES: &[&[u8]] = &[
    b"one\n",
    b"two\r\n",
    b"\n",
    b"trailing \n",
    b"no newline",
    b"caf\xe9\n",
    b"$Id$\n",
    b"diff --git a/x b/x\n",
    b"-- \n",
];
const FILE_MODES: [u32; 6] = [0o644, 0o644, 0o755, 0o600, 0o444, 0o750];
const FOLDER_MODES: [u32; 3] = [0o755, 0o700, 0o775];

fn contents(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..6) {
        0 => Vec::new(),
        1 => (0..rng.usize(..3000)).map(|_| rng.u8(..)).collect(),
        _ => (0..rng.usize(1..30)).flat_map(|_| LINES[rng.usize(..LINES.len())]).copied().collect(),
    }
}

fn remove(path: &Path) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}

fn write(path: &Path, contents: &[u8], mode: u32) {
    _ = fs::set_permissions(path, fs::Permissions::from_mode(0o600));
    fs::write(path, contents).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn change(root: &Path, rng: &mut Rng) {
    let paths: Vec<PathBuf> = tree(root).into_keys().map(|path| root.join(path)).collect();
    let is_folder = |path: &&PathBuf| !path.is_symlink() && path.is_dir();
    let folder = rng.choice(paths.iter().filter(is_folder).map(PathBuf::as_path).chain([root]).collect::<Vec<_>>());
    let name = rng.choice(NAMES).unwrap();
    let fresh = folder.unwrap().join(OsStr::from_bytes(name));
    let old = rng.choice(&paths).filter(|_| rng.bool()).unwrap_or(&fresh);
    let is_file = !old.is_symlink() && old.is_file();
    match rng.u8(..10) {
        0 => remove(old),
        1 if old.symlink_metadata().is_ok() && !fresh.starts_with(old) && !old.starts_with(&fresh) => {
            remove(&fresh);
            fs::rename(old, &fresh).unwrap();
        }
        2 | 3 if is_file => {
            let mut edited = fs::read(old).unwrap();
            match rng.choice(0..edited.len()) {
                // The same size, within the same tick of the clock.
                Some(at) if rng.bool() => edited[at] ^= 1,
                _ => edited.extend(contents(rng)),
            }
            write(old, &edited, old.metadata().unwrap().permissions().mode());
        }
        4 if is_file || is_folder(&old) => {
            let modes = if is_file { &FILE_MODES[..] } else { &FOLDER_MODES };
            fs::set_permissions(old, fs::Permissions::from_mode(*rng.choice(modes).unwrap())).unwrap();
        }
        5 => {
            remove(old);
            symlink(rng.choice(["a", "../outside", "/", "no where"]).unwrap(), old).unwrap();
        }
        6 | 7 => {
            remove(old);
            fs::create_dir(old).unwrap();
        }
        _ => {
            remove(old);
            write(old, &contents(rng), rng.choice(FILE_MODES).unwrap());
        }
    }
}

/// What a patch can say: no folders, and of a mode only the type and whether the owner may execute it.
fn as_git_sees(mut tree: Tree) -> Tree {
    tree.retain(|_, (mode, _)| *mode & 0o170_000 != 0o040_000);
    tree.values_mut().for_each(|(mode, _)| *mode &= 0o170_100);
    tree
}

#[tokio::test]
async fn an_undo_gives_back_the_same_bytes_and_modes_and_the_patch_gives_the_new_tree() {
    let seeds = if env::var_os("CODEX_AGENT_TEST_LONG").is_some() { 0..300 } else { 0..25 };
    for seed in seeds {
        let (desk, rng) = (Desk::new().await, &mut Rng::with_seed(seed));
        (0..40).for_each(|_| change(&desk.folder, rng));
        let session = desk.session("").await;
        let (mut before, mut turns) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            before.push(desk.tree());
            // `git apply` can't put a file where an empty folder is, and git knows of none.
            desk.shell("rm -rf ../copy; cp -a . ../copy; find ../copy -mindepth 1 -type d -empty -delete");
            turns.push(desk.run_with(&session, || (0..rng.u8(..20)).for_each(|_| change(&desk.folder, rng))).await);

            let (copy, diff) = (desk.folder.with_file_name("copy"), session.diff().await.unwrap());
            println!("seed {seed}");
            apply(&copy, &diff);
            assert_eq!(as_git_sees(tree(&copy)), as_git_sees(desk.tree()), "seed {seed}:\n{diff}");
        }
        session.undo().await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(desk.tree(), before[2], "seed {seed}");
        session.undo().since(&turns[0]).await.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(desk.tree(), before[0], "seed {seed}");
        assert_eq!(shell(&desk.folder, "ls -A ../outside"), "", "seed {seed}");
    }
}
