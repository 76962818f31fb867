//! Make before break: a write that costs some client a ready endpoint which still serves goes after the additions that
//! are older than that withdrawal.
//!
//! An endpoint that has stopped serving waits for nothing. Nor does any wait for an addition that cannot be written.

use super::candidates::Candidate;
use super::draft::{Receipt, draft};
use super::situation::{Situation, Step};
use crate::model::{Endpoint, Ports, Priority, Write};
use crate::packing::backlog::Creates;
use crate::packing::clients::Balance;
use crate::packing::contents::SliceId;
use crate::packing::tick::Tick;

/// Where a ready endpoint waits to be published.
#[derive(Clone, Copy)]
enum Addition<'a> {
    /// As an unready one.
    InSlice(SliceId),
    Unplaced(&'a Ports),
}

/// The write to make first, if this one must wait. `ranked` has the possible steps, the best first.
pub(super) fn in_place_of<'a>(
    situation: &Situation<'a>,
    ranked: &[Candidate<'a>],
    write: &Write,
    receipt: &Receipt,
) -> Option<(Write, Receipt)> {
    let id = receipt.handle?.id;
    let awaited = awaited(situation, id, write);
    let &(_, oldest) = awaited.first()?;
    let has_failure = situation.view.diff(id)?.waits.priority() == Priority::Failure;
    if has_failure || situation.view.departs_before(id, oldest) {
        return Some(draft(situation, keeping(situation, id, oldest), receipt.since));
    }
    for (addition, since) in awaited {
        for step in steps_for(situation, ranked, addition, id) {
            let mut first = draft(situation, step, since);
            if let Some(other) = step.slice()
                && let Some(&(_, oldest)) = self::awaited(situation, other, &first.0).first()
            {
                first = draft(situation, keeping(situation, other, oldest), since);
            }
            if first.0.adds_ready() {
                return Some(first);
            }
        }
    }
    None
}

/// The write to a slice that keeps the endpoints which depart `from` a tick on.
fn keeping<'a>(situation: &Situation<'a>, id: SliceId, from: Tick) -> Step<'a> {
    Step::Make(Some(id), &situation.view.stored(id).slice.ports, from)
}

/// The additions that must go before a write to the slice `id`, the oldest first.
fn awaited<'a>(situation: &Situation<'a>, id: SliceId, write: &Write) -> Vec<(Addition<'a>, Tick)> {
    let Situation { view, moment, capacity, .. } = situation;
    let has_hanging_write = matches!(moment.creates, Creates::InFlight(_));
    let last = view.departures(id).and_then(|dates| dates.values().map(|date| date.latest).max());
    let Some(departed) = last.filter(|_| moment.rules.makes_before_break && !has_hanging_write) else {
        return Vec::new();
    };
    let mut awaited = Vec::new();
    for &(other, diff) in &capacity.writable {
        if other != id && diff.gains_ready && diff.since <= departed {
            awaited.push((Addition::InSlice(other), diff.since));
        }
    }
    let is_left = |waiting: &Endpoint| !write.endpoints().1.iter().any(|it| it.is_same_backend(waiting));
    for queue in view.queues() {
        if queue.since <= departed && queue.ready().any(is_left) {
            awaited.push((Addition::Unplaced(&queue.ports), queue.since));
        }
    }
    if awaited.is_empty() || !Balance::of(write, moment.rules.is_node_local).has_loss() {
        return Vec::new();
    }
    awaited.sort_by_key(|&(_, since)| since);
    awaited
}

/// The steps that may publish an addition for which the slice `waiting` waits: the regular one first.
fn steps_for<'a>(
    situation: &Situation<'a>,
    ranked: &[Candidate<'a>],
    addition: Addition<'a>,
    waiting: SliceId,
) -> Vec<Step<'a>> {
    let Situation { view, moment, capacity, .. } = situation;
    let regular = ranked.iter().map(|candidate| candidate.step);
    match addition {
        Addition::InSlice(id) => {
            let regular = regular.filter(|step| step.slice() == Some(id)).take(1);
            regular.chain([keeping(situation, id, Tick::default())]).collect()
        }
        Addition::Unplaced(ports) => {
            let is_fill = |step: &Step<'_>| matches!(step, Step::Fill(id, own) if *own == ports && *id != Some(waiting));
            let mut steps = Vec::from_iter(regular.filter(is_fill).take(1));
            if moment.creates == Creates::Allowed {
                steps.push(Step::Make(None, ports, Tick::default()));
            } else {
                let with_room = view.contents.slices().with_ports(ports, capacity.fill - 1);
                let writable = with_room.filter(|&id| !view.stored(id).is_refused());
                steps.extend(writable.map(|id| keeping(situation, id, Tick::default())));
            }
            steps
        }
    }
}
