//! Says in words what a write changes, and tells which of those differences last.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Instant;

use endpointslice_core::{Change, Endpoint, Labels, Name, Slice, Verb, Write};

/// What is wrong with one Service's slices, and since when each thing has been so at every look.
///
/// Under churn something is wrong at every moment, while the controller is only milliseconds behind.
#[derive(Default)]
pub struct Differences(BTreeMap<String, Instant>);

impl Differences {
    /// Takes the writes that are needed at this look.
    pub fn note<'a>(&mut self, now: Instant, writes: impl IntoIterator<Item = &'a Write>) {
        let earlier = std::mem::take(&mut self.0);
        for line in writes.into_iter().flat_map(lines) {
            let since = earlier.get(&line).copied().unwrap_or(now);
            self.0.insert(line, since);
        }
    }

    /// Those that have lasted since `then`.
    pub fn since(&self, then: Instant) -> Vec<&str> {
        self.0.iter().filter(|(_, since)| **since <= then).map(|(line, _)| line.as_str()).collect()
    }
}

/// One line for each thing that `write` puts right. A difference that lasts keeps the same line.
fn lines(write: &Write) -> Vec<String> {
    let slice = &write.slice;
    let mut lines =
        write.previous.as_ref().map(|previous| slice_changes(previous, slice)).unwrap_or_default();
    for line in lines.iter_mut() {
        *line = format!("{}: {line}", slice.name);
    }
    lines.extend(write.changes().iter().map(change));
    if lines.is_empty() {
        let subject = if write.verb == Verb::Create { slice.address_type.as_str() } else { &slice.name };
        lines.push(format!("{} {subject}: {}", write.verb, write.reason));
    }
    lines
}

/// The changes to a slice's ports and labels.
pub fn slice_changes(old: &Slice, new: &Slice) -> Vec<String> {
    let mut lines = Vec::new();
    compare(&mut lines, "ports", &old.ports, &new.ports);
    let missing_from = |a: &Labels, b: &Labels, sign: char| -> Vec<String> {
        a.iter()
            .filter(|(key, value)| b.get(key) != Some(value))
            .map(|(key, value)| format!("{sign}{key}={value}"))
            .collect()
    };
    if old.labels != new.labels {
        let labels =
            [missing_from(&old.labels, &new.labels, '-'), missing_from(&new.labels, &old.labels, '+')];
        lines.push(format!("labels {}", labels.concat().join(" ")));
    }
    lines
}

/// `+`, `-` or `~`, the endpoint, and its state or what changes in it.
pub fn change(change: &Change<'_>) -> String {
    match *change {
        Change::Added(endpoint) => format!("+ {endpoint} {}", state(endpoint)),
        Change::Removed(endpoint) => format!("- {endpoint}"),
        Change::Changed(old, new) => format!("~ {new} {}", endpoint_changes(old, new).join(", ")),
    }
}

pub fn state(endpoint: &Endpoint) -> &'static str {
    match endpoint.conditions() {
        conditions if conditions.ready => "ready",
        conditions if conditions.terminating => "terminating",
        _ => "not ready",
    }
}

fn endpoint_changes(old: &Endpoint, new: &Endpoint) -> Vec<String> {
    let mut lines = Vec::new();
    let was = old.conditions();
    let is = new.conditions();
    compare(&mut lines, "ready", was.ready, is.ready);
    compare(&mut lines, "serving", was.serving, is.serving);
    compare(&mut lines, "terminating", was.terminating, is.terminating);
    compare(&mut lines, "node", listed(old.node()), listed(new.node()));
    compare(&mut lines, "zone", listed(old.zone()), listed(new.zone()));
    compare(&mut lines, "zone hint", listed(old.for_zones()), listed(new.for_zones()));
    compare(&mut lines, "node hint", listed(old.for_nodes()), listed(new.for_nodes()));
    if old.target() != new.target() {
        lines.push("new targetRef".into());
    }
    if lines.is_empty() {
        lines.push("one address, in canonical form".into());
    }
    lines
}

fn listed<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    let names: Vec<&str> = names.into_iter().map(Name::as_str).collect();
    if names.is_empty() { "none".into() } else { names.join("+") }
}

fn compare<T: PartialEq + Display>(lines: &mut Vec<String>, field: &str, old: T, new: T) {
    if old != new {
        lines.push(format!("{field} {old} -> {new}"));
    }
}
