//! Prints what became of each Service, and keeps the worst of it for the exit status.

use std::io;
use std::process::ExitCode;

use crate::program::tools::terminal;

#[derive(Default)]
pub struct Tally {
    status: u8,
}

impl Tally {
    pub fn say(&self, line: &str) -> io::Result<()> {
        terminal::print(&format!("{}\n", terminal::escape(line, false)))
    }

    /// A Service was changed, but is not in order.
    pub fn warn(&mut self, problem: &str) {
        terminal::remark("warning", problem);
        self.status = self.status.max(1);
    }

    pub fn fail(&mut self, error: &anyhow::Error) {
        terminal::remark("error", &format!("{error:#}"));
        self.status = 2;
    }

    pub fn has_failed(&self) -> bool {
        self.status > 0
    }

    pub fn exit_code(&self) -> ExitCode {
        self.status.into()
    }
}
