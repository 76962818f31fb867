use std::time::Instant;

use endpointslice_core::Name;
use endpointslice_core::reconciler::{Action, Lane, Room, ServiceRef};

use super::watcher::Input;
use super::worker::Done;
use crate::wire::Resource;

/// A state machine of the core, together with whatever takes its reports.
pub trait Machine {
    type Request: Send + Sync + 'static;
    /// What others ask of it while it runs.
    type Command;
    /// What it needs watched, in the order of the first lists.
    const RESOURCES: &[Resource];

    fn job(request: &Self::Request) -> Job<'_>;
    fn handle_input(&mut self, now: Instant, input: Input);
    fn handle_command(&mut self, now: Instant, command: Self::Command);
    fn handle_response(&mut self, now: Instant, done: Done<Self::Request>);
    /// This process has begun or ceased to write.
    fn handle_leading(&mut self, _leading: bool) {}
    /// Its watches have been down for a while, or are steady again.
    fn handle_blind(&mut self, _blind: bool) {}
    fn is_synced(&self) -> bool;
    fn poll_ready(&mut self, now: Instant, room: &Room) -> bool;
    fn poll_request(&mut self, now: Instant, room: &Room) -> Option<Self::Request>;
    /// Hands on what there is to report, and says when to poll again.
    fn flush(&mut self, now: Instant) -> Option<Instant>;
}

/// What a worker needs to know of a request.
pub struct Job<'a> {
    pub namespace: &'a Name,
    pub action: &'a Action,
    pub lane: Lane,
    /// That of its slice, as a part of a full one's.
    pub size: f64,
    /// The write is made only if the server still has this very Service.
    pub service_check: Option<&'a ServiceRef>,
}
