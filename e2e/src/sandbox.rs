//! A temporary folder and a process group that cannot outlive this process.
//!
//! Destructors do not run after Ctrl-C or SIGKILL, but the kernel always closes a dead process's pipes.
//! So two shells wait in a chain: the first leads the group and kills it when our pipe closes; its own
//! death closes the pipe of the second, which removes the folder.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::Process;

const KILL_GROUP: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
// A process that is still dying can add a file under the first attempt.
const REMOVE_FOLDER: &str = r#"trap '' HUP INT TERM; read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#;

/// A container's default 64 MiB would not even hold etcd's log.
const TMPFS_ROOM: u64 = 4 << 30;

/// A temporary folder, and the processes that work in it. Both go with the last clone.
#[derive(Clone, Debug)]
pub struct Sandbox(Arc<Guards>);

#[derive(Debug)]
struct Guards {
    folder: PathBuf,
    killer: Child,
    remover: Child,
}

impl Sandbox {
    /// Makes the folder on a tmpfs if there is a roomy one, since etcd syncs on every write.
    pub fn new() -> Result<Self> {
        let tmpfs = Path::new("/dev/shm");
        let roomy = rustix::fs::statvfs(tmpfs).is_ok_and(|fs| fs.f_bavail * fs.f_frsize >= TMPFS_ROOM);
        let parent = if roomy { tmpfs.to_owned() } else { std::env::temp_dir() };
        let folder = tempfile::Builder::new().prefix("endpointslice-e2e-").tempdir_in(parent)?;

        let mut killer = shell(KILL_GROUP).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let chain = killer.stdout.take().context("the shell has no output")?;
        let remover = shell(REMOVE_FOLDER).arg(folder.path()).stdin(chain).stdout(Stdio::null()).spawn()?;
        Ok(Self(Arc::new(Guards { folder: folder.keep(), killer, remover })))
    }

    /// Whether a process or anyone else still holds it.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.0.folder
    }

    /// Writes a file into the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// A command that inherits only `PATH`, so that it cannot find the user's own cluster or proxy.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("HOME", self.path())
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    /// Starts a command in the group, with both its outputs in a log file.
    pub fn spawn(&self, command: &mut Command) -> Result<Process> {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
        let (log, log_path) =
            tempfile::Builder::new().prefix(&name).suffix(".log").tempfile_in(self.path())?.keep()?;
        let child = command
            .process_group(self.0.killer.id().try_into()?)
            .stdin(Stdio::null())
            .stdout(File::try_clone(&log)?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Process::new(name, child, log_path, self.clone()))
    }
}

/// A shell in a group of its own, out of reach of the terminal's Ctrl-C.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).process_group(0).stderr(Stdio::null());
    command
}

impl Drop for Guards {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.killer.wait();
        let _ = self.remover.wait();
    }
}
