//! What a publisher has done, for its user's metrics.

use endpointslice_core::Verb;
use endpointslice_core::publisher::SetRef;
use tokio::sync::watch;

/// Something that happened to a set's slices. See [`PublishingBuilder::on_event`](crate::PublishingBuilder::on_event).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The set.
    pub set: SetRef,
    /// What happened.
    pub kind: EventKind,
}

/// What an [`Event`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A write was accepted.
    Write(Verb),
    /// That write undid someone else's edit or deletion.
    Repair,
    /// A request met a conflict or a passing fault, and will be decided again.
    Retry,
    /// The API server refused a write with this message. It will be tried again too.
    Refusal(String),
    /// The set's owner is gone, so its slices are no longer written.
    OwnerGone,
}

/// How many events of each kind there have been. They only grow, so export them as counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// Writes that were accepted.
    pub writes: u64,
    /// Those of them that undid someone else's edit or deletion.
    pub repairs: u64,
    /// Requests that met a conflict or a passing fault.
    pub retries: u64,
    /// Writes that the API server refused.
    pub refusals: u64,
}

pub type Listener = Box<dyn Fn(&Event) + Send + Sync>;

/// Counts events, and hands them to the user.
pub struct Events {
    figures: watch::Sender<Figures>,
    listener: Option<Listener>,
}

impl Events {
    pub fn new(listener: Option<Listener>) -> Self {
        Self { figures: watch::Sender::default(), listener }
    }

    pub fn figures(&self) -> watch::Receiver<Figures> {
        self.figures.subscribe()
    }

    pub fn report(&self, set: &SetRef, kind: EventKind) {
        self.figures.send_modify(|figures| match kind {
            EventKind::Write(_) => figures.writes += 1,
            EventKind::Repair => figures.repairs += 1,
            EventKind::Retry => figures.retries += 1,
            EventKind::Refusal(_) => figures.refusals += 1,
            EventKind::OwnerGone => {}
        });
        if let Some(listener) = &self.listener {
            listener(&Event { set: set.clone(), kind });
        }
    }
}
