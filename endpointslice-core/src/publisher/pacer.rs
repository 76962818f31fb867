use std::time::Instant;

/// When the changes that wait in one set become due.
#[derive(Default)]
pub(super) struct Pacer {
    window_closes: Option<Instant>,
    /// When to look at the deferred changes again. It may be too early.
    alarm: Option<Instant>,
}

/// Moves `slot` forward to `deadline`, and never back. Returns whether it has moved.
fn bring_forward(slot: &mut Option<Instant>, deadline: Instant) -> bool {
    let is_sooner = slot.is_none_or(|set| deadline < set);
    if is_sooner {
        *slot = Some(deadline);
    }
    is_sooner
}

impl Pacer {
    /// Opens a window, or shortens the open one. A later change never extends it. Returns whether it has moved.
    pub(super) fn close_by(&mut self, deadline: Instant) -> bool {
        bring_forward(&mut self.window_closes, deadline)
    }

    pub(super) fn close(&mut self) {
        self.window_closes = None;
    }

    /// Notes when the next deferred change is due. Returns that, if it needs a timer.
    pub(super) fn defer_until(&mut self, deadline: Option<Instant>) -> Option<Instant> {
        self.alarm = self.alarm.filter(|_| deadline.is_some());
        deadline.filter(|&deadline| bring_forward(&mut self.alarm, deadline))
    }

    /// Returns whether the window closes now.
    pub(super) fn expire(&mut self, now: Instant) -> bool {
        self.alarm.take_if(|alarm| *alarm <= now);
        self.window_closes.take_if(|deadline| *deadline <= now).is_some()
    }

    pub(super) fn is_open(&self) -> bool {
        self.window_closes.is_some()
    }
}
