//! Makes this process the one daemon of its home and its socket.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::{
        fs::{FileTypeExt, MetadataExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::{
    fs::{FlockOperation, flock},
    io::Errno,
};
use tokio::{
    net::UnixListener,
    time::{Instant, sleep},
};

use crate::{
    control::Info,
    exit::{Failure, Result, complain},
    settings::default_socket,
    store::{create_folder, private_file, replace},
};

/// How long the holder of the lock may take to start or to stop.
const LOCK_TIMEOUT: Duration = Duration::from_secs(90);
const STICKY: u32 = 0o1000;

/// The system releases the lock however the daemon ends, so nothing stale is ever left to repair.
pub(super) struct Claim {
    info: Info,
    _lock: File,
}

impl Claim {
    pub(super) async fn acquire(info: &Info) -> Result<Self> {
        let Info { home, socket_path: socket, .. } = info;
        own_folder(home, true).map_err(|error| unusable(home, error))?;
        own_socket_folder(socket)?;

        let lock = private_file().write(true).open(home.join("daemon.lock")).map_err(|error| unusable(home, error))?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            let locked = flock(&lock, FlockOperation::NonBlockingLockExclusive);
            let rival = announced_socket(home).filter(|_| locked.is_err());
            if let Some(taken) = rival.iter().chain([socket]).find(|socket| UnixStream::connect(socket).is_ok()) {
                return Err(Failure::refused(format!(
                    "a daemon is already running at {taken:?}, and a home or a socket can have only one"
                )));
            }
            match locked {
                Ok(()) => return Ok(Self { info: info.clone(), _lock: lock }),
                Err(Errno::WOULDBLOCK) if Instant::now() < deadline => sleep(Duration::from_millis(20)).await,
                Err(Errno::WOULDBLOCK) => return Err(unusable(home, io::Error::other("a silent daemon holds it"))),
                Err(error) => return Err(unusable(home, error.into())),
            }
        }
    }

    pub(super) fn listen(&self) -> Result<UnixListener> {
        let socket = &self.info.socket_path;
        self.remove_dead_socket();
        let listener = UnixListener::bind(socket).map_err(|error| unusable(socket, error))?;
        fs::set_permissions(socket, Permissions::from_mode(0o600)).map_err(|error| unusable(socket, error))?;
        Ok(listener)
    }

    /// A new socket, if logging out or a cleaner of `/tmp` has removed the last, and its folder can be had again.
    pub(super) fn listen_again(&self) -> Option<UnixListener> {
        let socket = &self.info.socket_path;
        if socket.exists() {
            return None;
        }
        own_socket_folder(socket).and_then(|()| self.listen()).ok()
    }

    /// Tells people where the socket is. On a full disk the daemon does without.
    pub(super) fn announce(&self) {
        if let Err(error) = replace(&announcement(&self.info.home), &self.info) {
            complain(format_args!("can't write daemon.json: {error}"));
        }
    }

    fn remove_dead_socket(&self) {
        let socket = &self.info.socket_path;
        if fs::symlink_metadata(socket).is_ok_and(|file| file.file_type().is_socket())
            && UnixStream::connect(socket).is_err()
        {
            _ = fs::remove_file(socket);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.remove_dead_socket();
        _ = fs::remove_file(announcement(&self.info.home));
    }
}

fn announcement(home: &Path) -> PathBuf {
    home.join("daemon.json")
}

fn announced_socket(home: &Path) -> Option<PathBuf> {
    serde_json::from_slice(&fs::read(announcement(home)).ok()?).ok().map(|info: Info| info.socket_path)
}

fn own_socket_folder(socket: &Path) -> Result<()> {
    let folder = socket.parent().unwrap_or(socket);
    // A folder that the user chose may have other uses. The socket itself is private in any case.
    own_folder(folder, socket == default_socket()).map_err(|error| unusable(folder, error))
}

fn own_folder(path: &Path, make_private: bool) -> io::Result<()> {
    create_folder(path)?;
    let (link, folder) = (fs::symlink_metadata(path)?, fs::metadata(path)?);
    if [link.uid(), folder.uid()] != [rustix::process::geteuid().as_raw(); 2] {
        return Err(io::Error::other("it belongs to another user"));
    }
    // A sticky folder, such as /tmp, is everybody's.
    if make_private && folder.mode() & STICKY == 0 {
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

fn unusable(path: &Path, error: io::Error) -> Failure {
    Failure::refused(format!("can't use {path:?}: {error}; check CODEX_BRIDGE_HOME and CODEX_BRIDGE_SOCKET"))
}
