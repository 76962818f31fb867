//! What `explain` finds, as data. The names of the reasons and verdicts are in its JSON, so they never change.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Verdict {
    /// No traffic reaches a Pod that can answer it.
    NotServing,
    Degraded,
    Healthy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Severity {
    Problem,
    /// It may be as intended.
    Hint,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Reason {
    ServiceDeleting,
    InvalidSelector,
    ExternalNameIsAddress,
    NoSelector,
    PortUnmatched,
    NoPodsMatch,
    PodsNotCreated,
    ScaledToZero,
    NotSelected,
    SlicesOutOfDate,
    WritesFailing,
    NoLeader,
    ForeignEndpoints,
    DeadEndpoints,
    AddressConflict,
    NoLoadBalancerAddress,
    SelectorNeeded,
    SlicesFrozen,
    PodPending,
    ContainerNotReady,
    ReadinessGate,
    PodNotReady,
    NodeDead,
    NodeNotReady,
    NodeMissing,
    NoAddress,
    AddressRefused,
    NamedPortMissing,
    TargetPortUndeclared,
    HeadlessPortUnmapped,
    NetworkPolicyPort,
    OtherProxy,
    LocalTrafficPolicy,
    HotPod,
    InvalidZoneSettings,
    UnknownDemand,
    UnknownAnnotation,
    ZoneSettingsIgnored,
    NotDrained,
    Drained,
    MixedPods,
    OtherServiceName,
    PeersNotPublished,
    NearMiss,
    PodsInOtherNamespace,
    PodExcluded,
    SelectorAnnotationIgnored,
    PodTerminating,
    PodFinished,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub reason: Reason,
    pub severity: Severity,
    pub message: String,
    pub advice: String,
    pub pods: Vec<PodNote>,
    /// The Node or the zone that it lies with, which other Services may share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PodNote {
    pub name: String,
    /// Only if it is not the Service's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub detail: String,
}

impl Cause {
    pub fn problem(reason: Reason, message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            reason,
            severity: Severity::Problem,
            message: message.into(),
            advice: advice.into(),
            pods: Vec::new(),
            place: None,
        }
    }

    pub fn hint(reason: Reason, message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { severity: Severity::Hint, ..Self::problem(reason, message, advice) }
    }

    /// Whether it is a problem, or a hint that usually means that no traffic arrives.
    pub fn is_grave(&self) -> bool {
        self.severity == Severity::Problem
            || matches!(self.reason, Reason::TargetPortUndeclared | Reason::NetworkPolicyPort)
    }

    /// The cause for these Pods, if there are any.
    pub fn about(self, pods: Vec<PodNote>) -> Option<Self> {
        (!pods.is_empty()).then_some(Self { pods, ..self })
    }
}

impl PodNote {
    pub fn new(name: impl ToString, detail: impl Into<String>) -> Self {
        Self { name: name.to_string(), namespace: None, detail: detail.into() }
    }
}

impl Verdict {
    pub fn of(is_serving: bool, causes: &[Cause]) -> Self {
        match causes.iter().any(|cause| cause.severity == Severity::Problem) {
            _ if !is_serving => Self::NotServing,
            true => Self::Degraded,
            false => Self::Healthy,
        }
    }
}
