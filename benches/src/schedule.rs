//! Who runs what, in which order.

use std::time::Duration;

use crate::options::{Binary, Options, Side, chosen};
use crate::results::{FLOOR, Sheet, UPSTREAM, Variant};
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
    (BOTH, Variant::Plain, READINESS),
    (&[Side::Floor], Variant::Plain, &[Large, Small]),
    (BOTH, Variant::Plain, &[Limited]),
    (OURS, Variant::Matched, &[Large, Small, Steady, Flood, Limited]),
    (BOTH, Variant::Plain, AUTOSCALERS),
    (BOTH, Variant::Batched, AUTOSCALERS),
    (OURS, Variant::Matched, &[Scale, Rollout, Nodes]),
    (OURS, Variant::BatchedMatched, &[Scale, Rollout, Nodes]),
    (OURS, Variant::Stripped, &[Startup, Large, Small, Steady, Scale, Rollout]),
    (OURS, Variant::Plain, &[Relist, Churn]),
];

pub fn heats<'a>(options: &Options, binaries: &'a [Binary]) -> Vec<Heat<'a>> {
    let mut heats = Vec::new();
    for &(sides, variant, scenarios) in PROGRAMME.iter().filter(|entry| chosen(&options.variants, entry.1)) {
        let scenarios: Vec<_> =
            scenarios.iter().copied().filter(|&s| chosen(&options.scenarios, s)).collect();
        // Each scenario matches with a period of its own.
        let per_heat = if variant.matches().is_some() { 1 } else { usize::MAX };
        for side in sides.iter().filter(|&&side| chosen(&options.contenders, side)) {
            let contenders = match side {
                Side::Upstream => vec![Contender::Upstream],
                Side::Ours => binaries.iter().map(Contender::Ours).collect(),
                Side::Floor => vec![Contender::Floor],
            };
            for contender in contenders {
                heats.extend(scenarios.chunks(per_heat).map(|s| Heat {
                    contender,
                    variant,
                    scenarios: s.into(),
                }));
            }
        }
    }
    heats
}

impl Heat<'_> {
    /// None if there are no figures to match.
    pub fn batch_period(&self, batched: Duration, sheet: &Sheet) -> Option<Duration> {
        let Some(base) = self.variant.matches() else {
            return Some(if self.variant == Variant::Batched { batched } else { Duration::ZERO });
        };
        let upstream = sheet.get(self.scenarios[0], base, UPSTREAM)?;
        let ours = sheet.get(self.scenarios[0], base, self.contender.label())?;
        let lead = (upstream.figures.median()? - ours.figures.median()?).max(0.0);
        Some(Duration::from_millis(((ours.batch_period + lead) * 1e3).round() as u64))
    }
}
