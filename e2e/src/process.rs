//! A running program and its log.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{Sandbox, eventually};

const TAIL_LINES: usize = 40;

/// A program started by [`Sandbox::spawn`]. Dropping it kills it.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
    _sandbox: Sandbox,
}

impl Process {
    pub(crate) fn new(name: String, child: Child, log: PathBuf, sandbox: Sandbox) -> Self {
        Self { name, child: Mutex::new(child), log, _sandbox: sandbox }
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child().id()
    }

    /// The exit status, if it has ended.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child().try_wait()?)
    }

    /// Sends a signal. Fails if the process has ended, since its id may be someone else's by now.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = self.child();
        ensure!(child.try_wait()?.is_none(), "{} has already ended\n{}", self.name, self.log_tail());
        Ok(kill_process(Pid::from_child(&child), signal)?)
    }

    /// Waits for the process to end.
    pub async fn wait(&self) -> Result<ExitStatus> {
        let what = format!("{} to end", self.name);
        let ended = eventually(&what, || async { self.exit_status()?.context("it still runs") }).await;
        ended.map_err(|error| anyhow!("{error:#}\n{}", self.log_tail()))
    }

    /// Sends a signal and waits for the process to end.
    pub async fn stop(&self, signal: Signal) -> Result<ExitStatus> {
        self.signal(signal)?;
        self.wait().await
    }

    /// All that it has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The last lines of the log, under a heading.
    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        format!("--- end of the log of {} ---\n{tail}", self.name)
    }

    /// The complete log lines that contain `text`.
    pub fn lines_with(&self, text: &str) -> Vec<String> {
        let log = self.log();
        let complete = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        complete.filter(|line| line.contains(text)).map(str::to_owned).collect()
    }

    /// Waits for the first log line that contains `text`.
    pub async fn wait_for_line(&self, text: &str) -> Result<String> {
        self.wait_until(&format!("log {text:?}"), || async {
            self.lines_with(text).into_iter().next().context("no such line")
        })
        .await
    }

    /// Like [`eventually`], but gives up as soon as the process ends, and shows its log.
    pub async fn wait_until<T, F>(&self, what: &str, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let what = format!("{} to {what}", self.name);
        let outcome = eventually(&what, || {
            // Read first: what a process did just before it ended still counts.
            let ended = self.exit_status();
            let attempt = attempt();
            async {
                match (attempt.await, ended?) {
                    (Err(_), Some(status)) => Ok(Err(anyhow!("waited for {what}, but it ended: {status}"))),
                    (result, _) => result.map(Ok),
                }
            }
        });
        outcome.await.flatten().map_err(|error| anyhow!("{error:#}\n{}", self.log_tail()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = self.child();
        let _ = child.kill();
        let _ = child.wait();
    }
}

/// Runs a command whose words are set apart by spaces, and returns what it printed.
pub(crate) fn run(line: &str) -> Result<String> {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap_or_default()).args(words).output();
    let output = output.with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
