//! Runs git so that a repository's programs never run.

use std::{
    env,
    ffi::OsStr,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use super::failure;
use crate::{Error, ErrorKind, Result, policy::printable, transport::find_git};

/// Git waits for ever on a named pipe that stands where it expects a file.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Git for Windows knows this name too.
const NOTHING: &str = "/dev/null";

/// The git program.
#[derive(Clone, Debug)]
pub(super) struct Git(PathBuf);

impl Git {
    /// A git that no command can have written, if commands write in these physical folders.
    pub(super) fn find<'a>(writable: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let found = find_git(&env::var_os("PATH").unwrap_or_default(), writable);
        let message = "checkpoints, worktrees and reviews need git on `PATH`, outside the folders that commands can \
            write in. Install git 2.32 or later";
        found.map(Self).ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }

    /// A command on a git folder that we made. It reads no configuration but that folder's, so it knows of no filter,
    /// hook, monitor or remote, whatever the files that it works on ask for.
    pub(super) fn ours(&self, git_dir: &Path) -> Call {
        let call = self.call().env("GIT_DIR", git_dir).current_dir(git_dir.parent().unwrap_or(git_dir));
        let call = call.env("GIT_CONFIG_GLOBAL", NOTHING).env("GIT_CONFIG_NOSYSTEM", "1");
        call.env("GIT_ATTR_NOSYSTEM", "1").set("core.attributesFile", NOTHING)
    }

    /// Makes a git folder with no hooks. `format` names the hash of its objects.
    pub(super) fn init(&self, git_dir: &Path, format: &str) -> Result<()> {
        self.ours(git_dir).args(["init", "--quiet", "--template=", "--object-format", format]).output().map(drop)
    }

    /// A question to somebody else's repository, for `rev-parse`, `rev-list` and `config` only. These touch no file of
    /// the work tree, and with no index and no protocol they have nothing to refresh and nowhere to fetch from.
    pub(super) fn theirs(&self, folder: &Path) -> Call {
        self.call().current_dir(folder).env("GIT_INDEX_FILE", NOTHING).set("safe.directory", "*")
    }

    fn call(&self) -> Call {
        let mut command = Command::new(&self.0);
        // A program that git itself started, such as a hook, inherits variables that point at a repository.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_")) {
            command.env_remove(name);
        }
        Call(command).env("GIT_ALLOW_PROTOCOL", "none").env("LC_ALL", "C")
    }
}

/// One run of git.
pub(super) struct Call(Command);

impl Call {
    /// Overrides a setting. It must come before the arguments.
    pub(super) fn set(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.arg("-c").arg([key.as_ref(), value.as_ref()].join("=".as_ref()));
        self
    }

    pub(super) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub(super) fn current_dir(mut self, folder: &Path) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub(super) fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        self.0.args(args);
        self
    }

    pub(super) fn output(self) -> Result<Vec<u8>> {
        self.stream(|_| Ok(()), read_all)
    }

    /// The one line that git prints, or `None` if its answer is no.
    pub(super) fn line(self) -> Result<Option<Vec<u8>>> {
        let answer = self.answer(|_| Ok(()))?;
        Ok(answer.strip_suffix(b"\n").map(<[u8]>::to_vec))
    }

    /// For the commands that exit with 1 to say that they found nothing.
    pub(super) fn answer(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send) -> Result<Vec<u8>> {
        self.run(|status| matches!(status.code(), Some(0 | 1)), write, read_all)
    }

    /// Writes git's input and reads its output at the same time, so that neither has to fit in memory.
    pub(super) fn stream<T>(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<T>,
    ) -> Result<T> {
        self.run(ExitStatus::success, write, read)
    }

    fn run<T>(
        mut self,
        is_success: fn(&ExitStatus) -> bool,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<T>,
    ) -> Result<T> {
        let broken = |error| failure(format!("git could not be run: {error}")).with_source(error);
        let mut complaints = tempfile::tempfile().map_err(broken)?;
        self.0.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(complaints.try_clone().map_err(broken)?);
        let mut child = self.0.spawn().map_err(broken)?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both were asked for as pipes");

        let (reading, read_ended) = mpsc::channel();
        let (output, written, status) = thread::scope(|scope| {
            let waiter = scope.spawn(move || wait(child, &read_ended));
            let writer = scope.spawn(|| {
                let mut stdin = BufWriter::new(stdin);
                write(&mut stdin).and_then(|()| stdin.flush())
            });
            let output = read(&mut BufReader::new(stdout));
            drop(reading);
            (output, joined(writer), joined(waiter))
        });

        let status = status.map_err(broken)?;
        let mut said = Vec::new();
        _ = complaints.rewind().and_then(|()| complaints.take(2000).read_to_end(&mut said));
        let said = printable(String::from_utf8_lossy(&said).trim());
        match output.and_then(|output| written.map(|()| output)) {
            Ok(output) if is_success(&status) => Ok(output),
            // The closures' own errors come through as they are.
            Err(error) if error.get_ref().is_some_and(|inner| inner.is::<Error>()) => {
                Err(error.downcast().unwrap_or_else(broken))
            }
            Err(error) if said.is_empty() => Err(broken(error)),
            _ => Err(failure(format!("git failed ({status}): {said}"))),
        }
    }
}

fn wait(mut child: Child, read_ended: &mpsc::Receiver<()>) -> io::Result<ExitStatus> {
    if read_ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
        child.kill().and_then(|()| child.wait())?;
        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("it was still running after {TIME_LIMIT:?}")));
    }
    child.wait()
}

pub(super) fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(super) fn read_all(output: &mut dyn BufRead) -> io::Result<Vec<u8>> {
    let mut all = Vec::new();
    output.read_to_end(&mut all).map(|_| all)
}

/// The fields of output that `-z` asked for.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}
