//! What a write does, in brief, for its log line.

use endpointslice_core::{Change, Endpoint, Write};

const NAMED: usize = 5;

#[derive(Default)]
pub struct Summary<'a> {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    /// The endpoints that begin to get traffic.
    pub adds: Vec<&'a Endpoint>,
    /// Those that stop being ready, or stop serving.
    pub withdraws: Vec<&'a Endpoint>,
}

impl<'a> Summary<'a> {
    pub fn of(write: &'a Write) -> Self {
        let mut summary = Self::default();
        let level = |endpoint: &Endpoint| (endpoint.is_ready(), endpoint.conditions().serving);
        for change in write.changes() {
            let (counter, endpoint, before, after) = match change {
                Change::Added(new) => (&mut summary.added, new, (false, false), level(new)),
                Change::Changed(old, new) => (&mut summary.changed, new, level(old), level(new)),
                Change::Removed(old) => (&mut summary.removed, old, level(old), (false, false)),
            };
            *counter += 1;
            if after > before {
                summary.adds.push(endpoint);
            } else if after < before {
                summary.withdraws.push(endpoint);
            }
        }
        summary
    }
}

/// The first few Pods' names, and how many more there are. `None` if there are none.
pub fn some_of(endpoints: &[&Endpoint]) -> Option<String> {
    let name =
        |it: &&Endpoint| it.target().map_or_else(|| it.address().to_string(), |pod| pod.name.to_string());
    let mut names: Vec<String> = endpoints.iter().take(NAMED).map(name).collect();
    if endpoints.len() > NAMED {
        names.push(format!("+{}", endpoints.len() - NAMED));
    }
    (!names.is_empty()).then(|| names.join(","))
}
