//! Judges Nodes by rounds of probes. It must never take our own trouble for theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant, SystemTime};

use super::places::Places;
use super::reason::{Diversion, Reason};
use crate::cluster::{Node, Place};
use crate::model::Name;

/// The silent rounds in a row after which a Node is taken for dead.
const ROUNDS: u32 = 3;
/// A Node that returns is held out for this long, and twice as long for each verdict before, up to 16 times.
const HOLD: Duration = Duration::from_secs(5);
const MOST_DOUBLINGS: u32 = 4;
/// After this long without a verdict, the earlier ones count no more.
const MEMORY: Duration = Duration::from_secs(600);

/// What one round of probes has heard from a Node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It accepted or refused a connection.
    Life,
    /// Every try timed out, or was told that the Node is unreachable.
    Silence,
}

/// What to do in the next round of probes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Probes {
    /// The Nodes to ask.
    pub addresses: Vec<(Name, IpAddr)>,
    /// Those whose Leases to read, since a renewal would show that only we cannot reach them.
    pub suspects: Vec<Name>,
}

impl Probes {
    /// How often to try a Node in one round. With 5% of packets lost, a sound Node then misses three rounds once in 10¹².
    pub const TRIES: u32 = 4;
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// It has never answered, or not since its Lease spoke for it.
    #[default]
    Unheard,
    /// With the silent rounds since.
    Heard(u32),
    /// With when its Lease was renewed, as first read since.
    Judged(Option<SystemTime>),
    /// It answers again, and is held out until then.
    Returning(Instant),
}

#[derive(Default)]
struct Record {
    state: State,
    /// The verdicts before the last, and when that was.
    earlier: Option<(u32, Instant)>,
}

impl Record {
    fn is_out(&self) -> bool {
        matches!(self.state, State::Judged(_) | State::Returning(_))
    }

    fn set(&mut self, name: &Name, state: State, places: &mut Places) {
        let was_out = self.is_out();
        self.state = state;
        let diversion = || Diversion { place: Place::Node(name.clone()), reason: Reason::Silent };
        match (was_out, self.is_out()) {
            (false, true) => places.add(diversion(), None),
            (true, false) => places.remove(diversion()),
            _ => {}
        }
    }

    fn judge(&mut self, name: &Name, now: Instant, places: &mut Places) {
        let recent = self.earlier.filter(|(_, last)| now < *last + MEMORY);
        self.earlier = Some((recent.map_or(0, |(count, _)| (count + 1).min(MOST_DOUBLINGS)), now));
        self.set(name, State::Judged(None), places);
    }

    fn hold(&self) -> Duration {
        HOLD * (1 << self.earlier.map_or(0, |(count, _)| count))
    }
}

#[derive(Default)]
pub(crate) struct Liveness(BTreeMap<Name, Record>);

impl Liveness {
    /// What was heard from an address says nothing of another.
    pub(crate) fn set_node(&mut self, old: Option<&Node>, new: Option<&Node>, places: &mut Places) {
        if let Some(old) = old
            && new.is_none_or(|new| new.address != old.address)
            && let Some(mut record) = self.0.remove(&old.name)
        {
            record.set(&old.name, State::Unheard, places);
        }
    }

    /// Takes a verdict that the stored slices show, unless we know better.
    pub(crate) fn inherit(&mut self, node: &Name, places: &mut Places) {
        let record = self.0.entry(node.clone()).or_default();
        if matches!(record.state, State::Unheard | State::Heard(1..)) {
            record.set(node, State::Judged(None), places);
        }
    }

    pub(crate) fn probes<'a>(&self, nodes: impl Iterator<Item = &'a Node>) -> Probes {
        let mut probes = Probes::default();
        for node in nodes {
            probes.addresses.extend(node.address.map(|address| (node.name.clone(), address)));
            if !node.is_dead()
                && self.0.get(&node.name).is_some_and(|it| matches!(it.state, State::Judged(_)))
            {
                probes.suspects.push(node.name.clone());
            }
        }
        probes.suspects.sort();
        probes
    }

    pub(crate) fn take_round<'a>(
        &mut self,
        now: Instant,
        answers: impl Iterator<Item = (&'a Node, Answer)>,
        places: &mut Places,
    ) {
        let mut answering = 0;
        let mut answering_zones = BTreeSet::new();
        let mut silent = Vec::new();
        for (node, answer) in answers {
            let record = self.0.entry(node.name.clone()).or_default();
            if answer == Answer::Life {
                answering += 1;
                answering_zones.extend(&node.zone);
            }
            match (answer, record.state) {
                (Answer::Life, State::Judged(_)) => record.state = State::Returning(now + record.hold()),
                (Answer::Life, State::Returning(until)) if now < until => {}
                (Answer::Life, _) => record.set(&node.name, State::Heard(0), places),
                (Answer::Silence, State::Returning(_)) => silent.push((node, ROUNDS)),
                (Answer::Silence, State::Heard(rounds)) if !node.is_dead() => silent.push((node, rounds + 1)),
                (Answer::Silence, _) => {}
            }
        }

        let zones = BTreeSet::from_iter(silent.iter().map(|(node, _)| node.zone.as_ref()));
        let is_one_zone = match Vec::from_iter(zones)[..] {
            [Some(zone)] => answering_zones.iter().filter(|other| **other != zone).count() >= 2,
            _ => false,
        };
        let is_our_fault = silent.len() >= answering && !is_one_zone;
        for (node, rounds) in silent {
            let record = self.0.entry(node.name.clone()).or_default();
            if is_our_fault {
                // Our link may come back in the middle of a round, so these rounds must not add up.
                if let State::Heard(rounds) = &mut record.state {
                    *rounds = 0;
                }
            } else if rounds < ROUNDS {
                record.state = State::Heard(rounds);
            } else {
                record.judge(&node.name, now, places);
            }
        }
    }

    /// No clocks are compared: only a second reading that differs from the first is a renewal.
    pub(crate) fn take_lease(&mut self, node: &Name, renewed: SystemTime, places: &mut Places) {
        let Some(record) = self.0.get_mut(node) else { return };
        match record.state {
            State::Judged(None) => record.state = State::Judged(Some(renewed)),
            State::Judged(Some(first)) if first != renewed => record.set(node, State::Unheard, places),
            _ => {}
        }
    }

    /// The Nodes whose death we would notice, or have.
    pub(crate) fn covered(&self) -> usize {
        self.0.values().filter(|record| record.state != State::Unheard).count()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
