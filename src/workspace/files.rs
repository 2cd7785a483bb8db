//! The file operations that differ between systems, or that must be atomic.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

pub(super) use self::system::*;
use super::{cannot, failure, path::RelPath, root::Root};
use crate::Result;

/// Replaces a file of ours, so that a crash leaves the old contents or the new.
pub(super) fn replace(path: &Path, contents: &[u8], durable: bool) -> Result<()> {
    let draft = path.with_extension("new");
    let write = || {
        make_private_folder(path.parent().unwrap_or(path))?;
        let mut file = File::create(&draft)?;
        file.write_all(contents)?;
        if durable {
            file.sync_data()?;
        }
        fs::rename(&draft, path)
    };
    write().map_err(cannot("write", path))
}

pub(super) fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, &serde_json::to_vec(value).map_err(|error| cannot("write", path)(error.into()))?, true)
}

/// `None` if there is no such file.
pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(json) = if_present(fs::read(path)).map_err(cannot("read", path))? else { return Ok(None) };
    let folder = path.parent().unwrap_or(path);
    serde_json::from_slice(&json).map(Some).map_err(|error| {
        failure(format!("can't read {path:?}: {error}. Upgrade codex-agent, or delete {folder:?} to start afresh"))
            .with_source(error)
    })
}

pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// The paths in a folder of ours, which may not exist yet.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Makes the folders that lead from `root` to `path`, and fails if one of them is a link.
pub(super) fn make_parents(root: &Path, path: &RelPath) -> io::Result<()> {
    for parent in path.parents().map(|parent| parent.at(root)) {
        match if_present(fs::symlink_metadata(&parent))? {
            Some(found) if found.is_dir() => {}
            Some(_) => return Err(io::ErrorKind::NotADirectory.into()),
            None => fs::create_dir(&parent)?,
        }
    }
    Ok(())
}

/// The contents of a regular file below `root`, unless it has more than `limit` bytes.
pub(super) fn read_file(root: &Root, path: &RelPath, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_below(root, path)?;
    let metadata = file.metadata()?;
    let mut contents = Vec::with_capacity(metadata.len().min(limit) as usize);
    match metadata.is_file() && file.take(limit + 1).read_to_end(&mut contents)? as u64 <= limit {
        true => Ok(contents),
        false => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

/// The contents of a small file in a git folder that is not ours.
pub(super) fn read_in(folder: &Path, name: &str, limit: u64) -> io::Result<Vec<u8>> {
    read_file(&Root::open(folder)?, &RelPath::default().child(name.as_ref()), limit)
}

#[cfg(unix)]
mod system {
    use std::{
        fs::{self, File, Metadata},
        io,
        os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
        path::Path,
    };

    use rustix::fs::{FlockOperation, Mode, OFlags};

    use crate::workspace::{
        path::{RelPath, os_path},
        root::Root,
    };

    /// An open folder.
    pub(crate) struct Handle(File);

    impl Handle {
        pub(crate) fn open(path: &Path) -> io::Result<Self> {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            Ok(Self(rustix::fs::open(path, flags, Mode::empty())?.into()))
        }

        pub(crate) fn is_at(&self, path: &Path) -> bool {
            let [held, there] =
                [self.0.metadata(), fs::metadata(path)].map(|it| it.ok().map(|it| (it.dev(), it.ino())));
            held.is_some() && held == there
        }
    }

    /// Opens each name from the folder before it, so that a command which swaps in a link meanwhile gains nothing.
    pub(crate) fn open_below(root: &Root, path: &RelPath) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = |folder: File, name| Ok(rustix::fs::openat(folder, name, flags, Mode::empty())?.into());
        path.to_path().iter().try_fold(root.handle.0.try_clone()?, open)
    }

    /// Waits for the lock, which is held until the file is closed or the process ends.
    pub(crate) fn lock(path: &Path) -> io::Result<File> {
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        rustix::io::retry_on_intr(|| rustix::fs::flock(&file, FlockOperation::LockExclusive))?;
        // Whoever held it may have deleted it.
        if file.metadata()?.nlink() == 0 { Err(io::ErrorKind::NotFound.into()) } else { Ok(file) }
    }

    /// Makes a folder, and those above it, that only this user can enter.
    pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
        File::options().write(true).create_new(true).mode(0o600).open(path)
    }

    pub(crate) fn make_link(target: &[u8], path: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(os_path(target), path)
    }

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o7777
    }

    pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(fs::Permissions::from_mode(mode))
    }

    pub(crate) fn set_folder_mode(root: &Root, path: &RelPath, mode: u32) -> io::Result<()> {
        set_mode(&open_below(root, path)?, mode)
    }

    /// The inode's number, and when it last changed. No program can set that time back.
    pub(crate) fn inode(metadata: &Metadata) -> (u64, Option<i64>) {
        (metadata.ino(), Some(metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec())))
    }
}

#[cfg(windows)]
mod system {
    use std::{
        fs::{self, File, Metadata},
        io,
        os::windows::fs::OpenOptionsExt,
        path::Path,
        thread,
        time::{Duration, SystemTime},
    };

    use crate::workspace::{
        path::{RelPath, os_path},
        root::Root,
    };

    const SHARING_VIOLATION: i32 = 32;

    /// When the folder was made. One that is held open here could not be deleted.
    pub(crate) struct Handle(Option<SystemTime>);

    impl Handle {
        pub(crate) fn open(path: &Path) -> io::Result<Self> {
            Ok(Self(fs::metadata(path)?.created().ok()))
        }

        pub(crate) fn is_at(&self, path: &Path) -> bool {
            Self::open(path).is_ok_and(|there| there.0 == self.0)
        }
    }

    pub(crate) fn open_below(root: &Root, path: &RelPath) -> io::Result<File> {
        for step in path.parents().chain([path.clone()]) {
            if fs::symlink_metadata(step.at(&root.path))?.is_symlink() {
                return Err(io::ErrorKind::NotADirectory.into());
            }
        }
        File::open(path.at(&root.path))
    }

    pub(crate) fn lock(path: &Path) -> io::Result<File> {
        loop {
            match File::options().write(true).create(true).truncate(false).share_mode(0).open(path) {
                Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => {
                    thread::sleep(Duration::from_millis(20));
                }
                opened => return opened,
            }
        }
    }

    pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }

    pub(crate) fn make_link(target: &[u8], path: &Path) -> io::Result<()> {
        let target = os_path(target);
        match path.with_file_name(&target).is_dir() {
            true => std::os::windows::fs::symlink_dir(target, path),
            false => std::os::windows::fs::symlink_file(target, path),
        }
    }

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        if metadata.permissions().readonly() && !metadata.is_dir() { 0o444 } else { 0o644 }
    }

    pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        file.set_permissions(permissions)
    }

    pub(crate) fn set_folder_mode(_: &Root, _: &RelPath, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn inode(_: &Metadata) -> (u64, Option<i64>) {
        (0, None)
    }
}
