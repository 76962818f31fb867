//! Chooses one family's next write. It changes nothing.

mod candidates;
mod draft;
mod make_first;
mod open_slice;
mod situation;

use super::backlog::{Backlog, Capacity, Creates};
use super::contents::{Contents, Writable};
use crate::model::{Endpoint, Write};
pub(crate) use draft::Receipt;
use open_slice::OpenSlice;
use situation::Situation;
pub(super) use situation::{Moment, Order, Precedent};

pub(super) struct Choice {
    pub(super) write: Write,
    pub(super) receipt: Receipt,
    /// Another step that is due has to wait for it, and has a claim to the next turn.
    pub(super) overtakes: bool,
    /// No step that was not looked at could be better.
    is_regular: bool,
}

pub(super) fn next(
    contents: &Contents,
    backlog: &Backlog,
    precedent: Precedent,
    moment: Moment<'_>,
) -> Option<Choice> {
    let view = backlog.view(contents);
    let choose = |mut capacity| {
        // There is none until this process has placed an endpoint, as after a restart.
        let open = match precedent.last_filled {
            Some(last) if has_small_slices(&capacity, moment) => OpenSlice::find(view, last, &mut capacity),
            _ => None,
        };
        let lacks_placeholder_since = backlog.lacks_placeholder_since();
        best(&Situation {
            view,
            moment,
            capacity,
            open,
            lacks_placeholder_since,
            merger: backlog.merger(),
            port_change: precedent.port_change,
        })
    };
    let mut choice = match backlog.indexed_capacity(contents, moment.rules, moment.creates).and_then(choose) {
        Some(choice) if choice.is_regular => choice,
        _ => choose(Capacity::new(view, moment.rules, moment.creates))?,
    };
    if let Some(handle) = choice.receipt.handle
        && view.stored(handle.id).writable == Writable::Narrowed
        && let Some(part) = choice.write.narrowed()
    {
        choice.write = part;
        choice.receipt.drained = None;
        choice.receipt.left_since = Some(choice.receipt.since);
    }
    Some(choice)
}

fn has_small_slices(capacity: &Capacity<'_>, moment: Moment<'_>) -> bool {
    capacity.fill < moment.rules.max && moment.creates == Creates::Allowed
}

/// The best step that leaves a ready endpoint published, or else the best.
fn best(situation: &Situation<'_>) -> Option<Choice> {
    let candidates = candidates::ranked(situation);
    // With creates blocked, what is left may never be writable. That must not make later changes due.
    let is_blocked = situation.moment.creates != Creates::Allowed || situation.capacity.has_refused;
    let others_wait = situation.moment.due.paced_at().is_some()
        && candidates.iter().any(|it| it.is_due && !it.priority.withdraws());
    let oldest = candidates.iter().filter(|it| it.is_due).map(|it| it.own_since).min();
    let mut leaves_none_ready = None;
    for candidate in &candidates {
        if is_blocked && !candidate.is_due && leaves_none_ready.is_none() {
            break;
        }
        let (write, receipt) = draft::draft(situation, candidate.step, candidate.since);
        let overtakes = oldest.is_some_and(|it| it < candidate.own_since)
            || (candidate.priority.withdraws() && others_wait);
        let (write, receipt) =
            make_first::in_place_of(situation, &candidates, &write, &receipt).unwrap_or((write, receipt));
        if keeps_one_ready(situation.view.contents, &write) {
            return Some(Choice {
                write,
                receipt,
                overtakes,
                is_regular: candidate.is_due && candidate.is_regular(),
            });
        }
        leaves_none_ready.get_or_insert(Choice { write, receipt, overtakes, is_regular: false });
    }
    // The replacement cannot be published, and that must not hold up a withdrawal.
    leaves_none_ready
}

fn keeps_one_ready(contents: &Contents, write: &Write) -> bool {
    let ready = |endpoints: &[Endpoint]| endpoints.iter().filter(|endpoint| endpoint.is_ready()).count();
    let (before, after) = write.endpoints();
    let published = contents.entries().published_ready();
    contents.entries().desired_ready() == 0 || published == 0 || published + ready(after) > ready(before)
}
