//! How long a change waits. In a busy set, passive changes wait a moment, so that they share a write.

use std::time::Duration;

use crate::model::Priority;
use crate::packing::tick::Tick;

/// Which of a set's changes are due.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Due {
    /// The changes up to this one are, whatever their priority.
    all: Tick,
    pace: Option<Pace>,
}

#[derive(Clone, Copy, Debug)]
struct Pace {
    /// The changes up to this one are due once they have waited their time.
    last_change: Tick,
    now: Tick,
    passive_delay: Duration,
}

impl Due {
    pub(crate) fn up_to(tick: Tick) -> Self {
        Self { all: tick, pace: None }
    }

    /// Has the changes up to `tick` wait, if they are passive.
    pub(crate) fn pace(&mut self, tick: Tick, passive_delay: Duration) {
        self.pace = Some(Pace { last_change: tick, now: tick, passive_delay });
    }

    pub(crate) fn advance(&mut self, now: Tick) {
        if let Some(pace) = &mut self.pace {
            pace.now = now;
        }
    }

    /// The last change that is due, or is paced and will be.
    pub(crate) fn horizon(self) -> Tick {
        self.pace.map_or(self.all, |pace| pace.last_change)
    }

    /// The present, if the set is paced.
    pub(crate) fn paced_at(self) -> Option<Tick> {
        Some(self.pace?.now)
    }

    pub(crate) fn includes(self, priority: Priority, since: Tick) -> bool {
        since <= self.horizon() && self.deadline(priority, since).is_none()
    }

    /// When a change will be due, if pacing holds it back now.
    pub(crate) fn deadline(self, priority: Priority, since: Tick) -> Option<Tick> {
        let pace = self.pace.filter(|_| priority == Priority::Passive)?;
        let deadline = since.after(pace.passive_delay);
        (self.all < since && since <= pace.last_change && pace.now < deadline).then_some(deadline)
    }
}
