//! The one setting to recommend for a Service. The field names are in the JSON, so they never change.

use std::collections::HashMap;

use endpointslice_core::cluster::{Clients, Service, ZoneSettings};
use endpointslice_core::zones::MaxOverload;
use serde::Serialize;
use serde_json::{Value, json};

use super::comparison::{Comparison, Outcome};
use crate::api::is_object_name;

/// The controller itself leaves hints alone that cross this little more than the best.
const AS_GOOD: f64 = 0.02;
/// A bound may be raised by so many points, if that takes at least as many off the crossing.
const STRETCH: u32 = 10;
const ROUNDING: f64 = 1e-4;
const TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-mode";
const OLDER_TOPOLOGY_MODE: &str = "service.kubernetes.io/topology-aware-hints";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    NoHints,
    Auto,
    PreferSameZone,
    Bound(MaxOverload),
}

#[derive(Clone, Serialize)]
pub struct Choice {
    /// `none`, `Auto`, `PreferSameZone`, or a bound such as `20%`.
    pub setting: String,
    pub crossing: f64,
    pub overload: f64,
    #[serde(skip)]
    kind: Setting,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    /// Of Kubernetes' own settings, the one that crosses least and keeps the bound.
    pub best_stock: Choice,
    pub recommended: Choice,
    /// `None` if the Service is as good already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// Most Services are spread like many others, so each search for a larger bound is made once.
#[derive(Default)]
pub struct Adviser(HashMap<String, Option<Choice>>);

impl Choice {
    fn new(kind: Setting, outcome: &Outcome) -> Self {
        let setting = match kind {
            Setting::NoHints => "none".into(),
            Setting::Auto => "Auto".into(),
            Setting::PreferSameZone => "PreferSameZone".into(),
            Setting::Bound(bound) => bound.to_string(),
        };
        Self { setting, crossing: outcome.crossing, overload: outcome.overload, kind }
    }

    pub fn is_stock(&self) -> bool {
        !matches!(self.kind, Setting::Bound(_))
    }
}

impl Adviser {
    /// `under` gives the outcome of another bound, and is `None` if the user has chosen one.
    pub fn advise(
        &mut self,
        service: &Service,
        clients: Option<&Clients>,
        comparison: &Comparison<'_>,
        bound: MaxOverload,
        under: Option<&dyn Fn(MaxOverload) -> Option<Outcome>>,
    ) -> Advice {
        let mut best_stock = Choice::new(Setting::NoHints, &comparison.no_hints);
        for (kind, outcome) in
            [(Setting::PreferSameZone, &comparison.prefer_same_zone), (Setting::Auto, &comparison.auto)]
        {
            if outcome.overload <= bound.fraction() + ROUNDING
                && outcome.crossing < best_stock.crossing - ROUNDING
            {
                best_stock = Choice::new(kind, outcome);
            }
        }
        let mut ours = Choice::new(Setting::Bound(bound), &comparison.bounded);
        let mut tolerated = bound.fraction();
        if let Some(under) = under.filter(|_| comparison.bounded.off.is_none()) {
            let spread = json!([comparison.zones, bound.to_string(), service.external_local]).to_string();
            if let Some(larger) = self.0.entry(spread).or_insert_with(|| larger_bound(bound, &ours, under)) {
                tolerated = tolerated.max(larger.overload);
                ours = larger.clone();
            }
        }
        let recommended =
            if best_stock.crossing <= ours.crossing + AS_GOOD { best_stock.clone() } else { ours };
        let now = &comparison.now;
        let is_as_good =
            now.crossing <= recommended.crossing + AS_GOOD && now.overload <= tolerated + ROUNDING;
        let command = command(service, clients, recommended.kind).filter(|_| !is_as_good);
        let recommended = if is_as_good { Choice::new(present(service), now) } else { recommended };
        Advice { best_stock, recommended, command }
    }
}

fn present(service: &Service) -> Setting {
    match service.max_zone_overload() {
        Some(bound) => Setting::Bound(bound),
        None if service.auto_topology => Setting::Auto,
        None if service.effective_distribution().is_some() => Setting::PreferSameZone,
        None => Setting::NoHints,
    }
}

/// The smallest of the slightly larger bounds that does as well as the largest, if that buys much.
fn larger_bound(
    bound: MaxOverload,
    ours: &Choice,
    under: &dyn Fn(MaxOverload) -> Option<Outcome>,
) -> Option<Choice> {
    let raised = |points: u32| {
        let larger: MaxOverload =
            format!("{}%", (100.0 * bound.fraction()).round() + f64::from(points)).parse().ok()?;
        Some(Choice::new(Setting::Bound(larger), &under(larger)?))
    };
    let best = raised(STRETCH).filter(|best| ours.crossing - best.crossing >= f64::from(STRETCH) / 100.0)?;
    (1..=STRETCH).filter_map(raised).find(|it| it.crossing <= best.crossing + AS_GOOD)
}

/// `None` for names that no cluster has, and that a shell might act on.
fn command(service: &Service, clients: Option<&Clients>, setting: Setting) -> Option<String> {
    let mut annotations = serde_json::Map::new();
    let mut patch = json!({});
    match setting {
        Setting::Bound(bound) => {
            annotations.insert(ZoneSettings::MAX_OVERLOAD_ANNOTATION.into(), bound.to_string().into());
            if let Some(Clients { namespace, selector }) = clients.filter(|it| Some(*it) != service.clients())
            {
                annotations
                    .insert(ZoneSettings::CLIENT_SELECTOR_ANNOTATION.into(), selector.to_string().into());
                annotations
                    .insert(ZoneSettings::CLIENT_NAMESPACE_ANNOTATION.into(), namespace.to_string().into());
            }
        }
        Setting::Auto => drop(annotations.insert(TOPOLOGY_MODE.into(), "Auto".into())),
        Setting::PreferSameZone => patch["spec"]["trafficDistribution"] = "PreferSameZone".into(),
        Setting::NoHints => patch["spec"]["trafficDistribution"] = Value::Null,
    }
    // These would overrule it.
    if !matches!(setting, Setting::Bound(_)) && service.max_zone_overload().is_some() {
        annotations.insert(ZoneSettings::MAX_OVERLOAD_ANNOTATION.into(), Value::Null);
    }
    if matches!(setting, Setting::PreferSameZone | Setting::NoHints) && service.auto_topology {
        annotations.extend([TOPOLOGY_MODE, OLDER_TOPOLOGY_MODE].map(|key| (key.into(), Value::Null)));
    }
    if !annotations.is_empty() {
        patch["metadata"]["annotations"] = annotations.into();
    }
    let patch = patch.to_string();
    (is_object_name(&service.namespace) && is_object_name(&service.name) && !patch.contains('\''))
        .then(|| format!("kubectl -n {} patch service {} -p '{patch}'", service.namespace, service.name))
}
