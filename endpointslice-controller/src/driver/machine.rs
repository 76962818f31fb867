use std::time::Instant;

use endpointslice_core::publisher::{FreeWorkers, Request};
use endpointslice_core::reconciler::Kind;

use super::watcher::Input;
use super::worker::Done;

/// A state machine of the core, together with whatever takes its reports.
pub trait Machine {
    /// What others ask of it while it runs.
    type Command;
    /// What it needs watched, in the order of the first lists.
    const KINDS: &[Kind];

    fn handle_input(&mut self, now: Instant, input: Input);
    fn handle_command(&mut self, now: Instant, command: Self::Command);
    fn handle_response(&mut self, now: Instant, done: Done);
    /// This process has begun or ceased to write.
    fn handle_leading(&mut self, _leading: bool) {}
    /// Its watches have been down for a while, or are steady again.
    fn handle_blind(&mut self, _blind: bool) {}
    /// The process is about to end, and no more commands come.
    fn handle_stop(&mut self, _now: Instant) {}
    /// Whether it then has writes to start that no successor would make.
    fn has_last_writes(&mut self, _now: Instant) -> bool {
        false
    }
    fn is_synced(&self) -> bool;
    fn poll_ready(&mut self, now: Instant, free: &FreeWorkers) -> bool;
    fn poll_request(&mut self, now: Instant, free: &FreeWorkers) -> Option<Request>;
    /// Hands on what there is to report, and says when to poll again.
    fn flush(&mut self, now: Instant) -> Option<Instant>;
}
