//! A new leader writes nothing until it knows all that its predecessor knew, or it would undo withdrawals.

use endpointslice_core::reconciler::Kind;
use std::time::{Duration, Instant};

use super::leadership::{Predecessor, Versions};
use super::watcher::{Input, Message};

/// A healthy watch is a few milliseconds behind another's. One that takes longer is replaced by a list.
const PATIENCE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Version(u64),
    ListStart,
    ListEnd,
}

#[derive(Default)]
pub struct CatchUp {
    /// How far each watch has got.
    watched: Versions,
    /// The last change that we know of. Bookmarks do not count, since each watch gets its own.
    changed: Versions,
    goals: Vec<(Kind, Goal)>,
    lists_at: Option<Instant>,
}

impl CatchUp {
    pub fn start(&mut self, now: Instant, predecessor: Predecessor, resources: &[Kind]) {
        let (versions, wait) = match predecessor {
            Predecessor::None => (Versions::default(), PATIENCE),
            Predecessor::Reached(versions) => (versions, PATIENCE),
            Predecessor::Unknown => (Versions::default().map(|_| u64::MAX), Duration::ZERO),
        };
        let behind = resources
            .iter()
            .filter(|&&resource| self.watched[resource as usize] < versions[resource as usize]);
        self.goals = behind.map(|&resource| (resource, Goal::Version(versions[resource as usize]))).collect();
        self.lists_at = Some(now + wait);
    }

    pub fn note(&mut self, &Message { resource, version, ref input }: &Message) {
        let at = resource as usize;
        match input {
            Input::ListEnded(..) => (self.watched[at], self.changed[at]) = (version, version),
            Input::Bookmark => self.watched[at] = version,
            _ if version > 0 => {
                self.watched[at] = version;
                self.changed[at] = self.changed[at].max(version);
            }
            _ => {}
        }
        self.goals.retain_mut(|(wanted, goal)| match (*goal, input) {
            _ if *wanted != resource => true,
            (Goal::Version(wanted), _) => version < wanted,
            (Goal::ListStart, Input::ListStarted(_)) => {
                *goal = Goal::ListEnd;
                true
            }
            (goal, input) => !matches!((goal, input), (Goal::ListEnd, Input::ListEnded(..))),
        });
    }

    /// Responses run ahead of the watch.
    pub fn note_written(&mut self, version: u64) {
        let changed = &mut self.changed[Kind::Slice as usize];
        *changed = version.max(*changed);
    }

    /// The resources that must be listed now.
    pub fn expire(&mut self, now: Instant) -> Vec<Kind> {
        if self.lists_at.take_if(|at| *at <= now).is_none() {
            return Vec::new();
        }
        for (_, goal) in self.goals.iter_mut() {
            *goal = Goal::ListStart;
        }
        self.goals.iter().map(|&(resource, _)| resource).collect()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.lists_at
    }

    pub fn is_done(&self) -> bool {
        self.goals.is_empty()
    }

    /// What a successor must reach. `None` if we never got as far as our own predecessor.
    pub fn reached(&self) -> Option<Versions> {
        self.is_done().then_some(self.changed)
    }
}
