//! The address families that the API server gives a Service.

use anyhow::{bail, ensure};
use endpointslice_core::cluster::Pod;
use endpointslice_core::{Address, AddressType};
use serde_json::{Value, json};

const SINGLE: &str = "SingleStack";
const PREFER_DUAL: &str = "PreferDualStack";
const REQUIRE_DUAL: &str = "RequireDualStack";
const HEADLESS: &str = "None";

/// A fact about the cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence<T> {
    Shown(T),
    Assumed(T),
}

/// The cluster's Service ranges, as far as the files show them.
pub struct Stacks {
    primary: Evidence<AddressType>,
    is_dual: Evidence<bool>,
}

/// The fields of a spec that the server settles together.
#[derive(Clone, Default, PartialEq)]
struct Addressing {
    policy: Option<String>,
    families: Vec<AddressType>,
    /// The unspecified address stands for one that the server would choose.
    ips: Vec<String>,
}

fn other(family: AddressType) -> AddressType {
    if family == AddressType::Ipv4 { AddressType::Ipv6 } else { AddressType::Ipv4 }
}

impl Addressing {
    fn of(spec: &Value) -> Self {
        let texts = |field: &str| spec[field].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut ips: Vec<String> = texts("clusterIPs").map(str::to_owned).collect();
        if let Some(ip) = spec["clusterIP"]
            .as_str()
            .filter(|ip| !ip.is_empty() && ips.first().is_none_or(|first| first != ip))
        {
            ips = vec![ip.into()];
        }
        let policy = spec["ipFamilyPolicy"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        Self { policy, families: texts("ipFamilies").filter_map(AddressType::parse).collect(), ips }
    }

    fn is_headless(&self) -> bool {
        self.ips.first().is_some_and(|ip| ip == HEADLESS)
    }

    fn has_policy(&self, policy: &str) -> bool {
        self.policy.as_deref() == Some(policy)
    }

    /// Takes from the stored Service what an update leaves out, and refuses what may not change.
    fn follow(&mut self, old: &Self) -> anyhow::Result<()> {
        if self.ips.is_empty() {
            self.ips.clone_from(&old.ips);
        }
        let is_chosen = |ip: &String| ip.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified());
        ensure!(
            old.ips
                .first()
                .is_none_or(|ip| Some(ip) == self.ips.first() || (is_chosen(ip) && !self.is_headless())),
            "spec.clusterIP cannot change, to or from None either; delete the Service first"
        );
        if self.has_policy(SINGLE) {
            if self.ips == old.ips {
                self.ips.truncate(1);
            }
            if self.families == old.families {
                self.families.truncate(1);
            }
        } else {
            let shrinks = |new: usize, old: usize| new > 0 && new < old;
            ensure!(
                !shrinks(self.families.len(), old.families.len()) && !shrinks(self.ips.len(), old.ips.len()),
                "spec.ipFamilyPolicy must be SingleStack to give up the second family"
            );
        }
        Ok(())
    }
}

/// Such a Service may have any families, whatever the cluster has.
fn is_unconstrained(spec: &Value, addressing: &Addressing) -> bool {
    addressing.is_headless() && spec["selector"].as_object().is_none_or(|selector| selector.is_empty())
}

impl Stacks {
    /// Takes the key and the spec of each Service that the server has had.
    pub fn judge<'a>(dumped: impl Iterator<Item = (String, &'a Value)>, pods: &[Pod]) -> Self {
        let mut seen = Vec::new();
        let mut primary = None;
        let mut fell_back = false;
        for (key, spec) in dumped {
            let addressing = Addressing::of(spec);
            if !is_unconstrained(spec, &addressing) {
                fell_back |= addressing.has_policy(PREFER_DUAL) && addressing.families.len() == 1;
                if key == "default/kubernetes" {
                    primary = primary.or(addressing.families.first().copied());
                }
                seen.extend(addressing.families);
            }
        }
        let has_both = |all: &[AddressType]| all.iter().any(|family| *family != all[0]);
        let of_pods = pods
            .iter()
            .flat_map(|pod| [pod.ipv4.map(|_| AddressType::Ipv4), pod.ipv6.map(|_| AddressType::Ipv6)]);
        let any: Vec<AddressType> = seen.iter().copied().chain(of_pods.flatten()).collect();
        let primary = match (primary, any.first()) {
            (Some(family), _) => Evidence::Shown(family),
            (None, Some(&family)) if !has_both(&any) => Evidence::Shown(family),
            (None, _) if !seen.is_empty() && !has_both(&seen) => Evidence::Assumed(seen[0]),
            (None, _) => Evidence::Assumed(AddressType::Ipv4),
        };
        let is_dual = if has_both(&seen) || fell_back {
            Evidence::Shown(has_both(&seen))
        } else {
            Evidence::Assumed(has_both(&any))
        };
        Self { primary, is_dual }
    }

    fn primary(&self, remarks: &mut Vec<String>) -> AddressType {
        let (Evidence::Shown(family) | Evidence::Assumed(family)) = self.primary;
        if self.primary == Evidence::Assumed(family) {
            remarks.push(format!(
                "assumed that the cluster's first family is {family}. The Service default/kubernetes in the dump would tell"
            ));
        }
        family
    }

    /// `is_needed` if the Service would be refused otherwise.
    fn is_dual(&self, is_needed: bool, remarks: &mut Vec<String>) -> bool {
        match self.is_dual {
            Evidence::Shown(is_dual) => is_dual,
            Evidence::Assumed(is_dual) => {
                let stack = if is_dual || is_needed { "dual-stack" } else { "single-stack" };
                remarks.push(format!("assumed that the cluster is {stack}, since the files cannot tell"));
                is_dual || is_needed
            }
        }
    }
}

/// Fills in the policy, the families and the cluster IPs. `old` is the spec that `spec` replaces.
pub fn complete(
    old: Option<&Value>,
    spec: &mut Value,
    stacks: &Stacks,
    remarks: &mut Vec<String>,
) -> anyhow::Result<()> {
    let old = old.filter(|old| old["type"] != "ExternalName").map(Addressing::of);
    let new = if spec["type"] == "ExternalName" {
        // The server drops what an update leaves as it was.
        let given = Addressing::of(spec);
        let old = old.unwrap_or_default();
        ensure!(
            (given.ips.is_empty() || given.ips == old.ips)
                && (given.families.is_empty() || given.families == old.families)
                && (given.policy.is_none() || given.policy == old.policy),
            "a Service of type ExternalName takes no clusterIP, ipFamilies or ipFamilyPolicy"
        );
        Addressing::default()
    } else {
        settle(old.as_ref(), spec, stacks, remarks)?
    };
    if let Some(spec) = spec.as_object_mut() {
        let families: Vec<&str> = new.families.iter().map(|family| family.as_str()).collect();
        spec.insert("ipFamilies".into(), json!(families));
        spec.insert("ipFamilyPolicy".into(), json!(new.policy));
        spec.insert("clusterIP".into(), json!(new.ips.first()));
        spec.insert("clusterIPs".into(), json!(new.ips));
    }
    Ok(())
}

fn settle(
    old: Option<&Addressing>,
    spec: &Value,
    stacks: &Stacks,
    remarks: &mut Vec<String>,
) -> anyhow::Result<Addressing> {
    if let Some(first) = spec["clusterIPs"][0]
        .as_str()
        .filter(|it| old.is_none_or(|old| old.ips.first().is_none_or(|ip| ip != it)))
    {
        ensure!(spec["clusterIP"] == first, "spec.clusterIP must be the first of spec.clusterIPs");
    }
    let mut new = Addressing::of(spec);
    new.policy = new.policy.take().or_else(|| old?.policy.clone());
    old.map(|old| new.follow(old)).transpose()?;
    if new.has_policy(PREFER_DUAL) && old == Some(&new) {
        return Ok(new);
    }
    let is_unconstrained = is_unconstrained(spec, &new);
    new.policy.get_or_insert_with(|| if is_unconstrained { REQUIRE_DUAL } else { SINGLE }.into());
    for (at, ip) in new.ips.iter().enumerate().filter(|(_, ip)| *ip != HEADLESS) {
        match (Address::from(ip).address_type(), new.families.get(at)) {
            (AddressType::Fqdn, _) => bail!("the cluster IP {ip:?} is no IP address"),
            (family, None) => new.families.push(family),
            (family, Some(&named)) => ensure!(
                family == named,
                "spec.ipFamilies[{at}] is {named}, but that cluster IP is {family}, and cannot change"
            ),
        }
    }
    ensure!(
        match new.families[..] {
            [first, second] => first != second && !new.has_policy(SINGLE),
            _ => new.families.len() < 2,
        },
        "spec.ipFamilies takes one family, or both if spec.ipFamilyPolicy is PreferDualStack or RequireDualStack"
    );
    if new.families.is_empty() {
        new.families.push(stacks.primary(remarks));
    }
    let is_foreign =
        |family: &AddressType| matches!(stacks.primary, Evidence::Shown(primary) if primary != *family);
    let is_kept = old.is_some_and(|old| old.families == new.families);
    let needs_dual = new.has_policy(REQUIRE_DUAL)
        || new.families.len() == 2
        || (new.families.iter().any(is_foreign) && !is_kept);
    let wants_dual = needs_dual || !new.has_policy(SINGLE);
    let is_dual = is_unconstrained || (wants_dual && stacks.is_dual(needs_dual, remarks));
    ensure!(is_dual || !needs_dual, "it needs a dual-stack cluster, and the dump is of one that is not");
    if let ([only], true) = (&new.families[..], is_dual && !new.has_policy(SINGLE)) {
        new.families.push(other(*only));
    }
    if !new.is_headless() {
        let chosen = new.families.iter().skip(new.ips.len());
        new.ips.extend(
            chosen.map(|&family| if family == AddressType::Ipv4 { "0.0.0.0" } else { "::" }.to_owned()),
        );
    }
    Ok(new)
}
