//! Who runs what, in which order.

use crate::options::{Binary, Options, Side, chosen};
use crate::results::{FLOOR, UPSTREAM, Variant};
use crate::scenario::Scenario::{self, *};

#[derive(Clone, Copy)]
pub enum Contender<'a> {
    Upstream,
    Ours(&'a Binary),
    Floor,
}

impl Contender<'_> {
    pub fn label(&self) -> &str {
        match self {
            Self::Upstream => UPSTREAM,
            Self::Ours(binary) => &binary.label,
            Self::Floor => FLOOR,
        }
    }
}

/// The scenarios of one process. They share it because upstream takes long to start.
pub struct Heat<'a> {
    pub contender: Contender<'a>,
    pub variant: Variant,
    pub scenarios: Vec<Scenario>,
}

const READINESS: &[Scenario] = &[Startup, Large, Small, Steady, Flood];
const AUTOSCALERS: &[Scenario] = &[Scale, Rollout, Nodes, Noise];
const BOTH: &[Side] = &[Side::Upstream, Side::Ours];
const OURS: &[Side] = &[Side::Ours];

/// The headline figures come first, in case the race is cut off. The relist comes last, so that all
/// figures that are compared come from one API server process.
const PROGRAMME: &[(&[Side], Variant, &[Scenario])] = &[
    (
        &[Side::Upstream],
        Variant::Plain,
        &[RollingSmall, RollingPart, RollingFast, RollingHandedBack, Failure, FailureHandedBack],
    ),
    (OURS, Variant::Plain, &[RollingSmall, RollingPart, RollingFast, RollingTakenOver, Failure]),
    (BOTH, Variant::Plain, READINESS),
    (&[Side::Floor], Variant::Plain, &[Large, Small]),
    (BOTH, Variant::Plain, &[Limited]),
    (BOTH, Variant::Whole, &Scenario::ROLLING),
    (BOTH, Variant::Plain, AUTOSCALERS),
    (BOTH, Variant::Batched, AUTOSCALERS),
    (OURS, Variant::Stripped, &[Startup, Large, Small, Steady, Scale, Rollout]),
    (OURS, Variant::Plain, &[Relist, Churn]),
];

pub fn heats<'a>(options: &Options, binaries: &'a [Binary]) -> Vec<Heat<'a>> {
    let mut heats = Vec::new();
    for &(sides, variant, scenarios) in PROGRAMME.iter().filter(|entry| chosen(&options.variants, entry.1)) {
        let scenarios: Vec<_> =
            scenarios.iter().copied().filter(|&s| chosen(&options.scenarios, s)).collect();
        if scenarios.is_empty() {
            continue;
        }
        for side in sides.iter().filter(|&&side| chosen(&options.contenders, side)) {
            let contenders = match side {
                Side::Upstream => vec![Contender::Upstream],
                Side::Ours => binaries.iter().map(Contender::Ours).collect(),
                Side::Floor => vec![Contender::Floor],
            };
            heats.extend(contenders.into_iter().map(|contender| Heat {
                contender,
                variant,
                scenarios: scenarios.clone(),
            }));
        }
    }
    heats
}
