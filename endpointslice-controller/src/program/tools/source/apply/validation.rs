//! The API server's checks on those fields of a Service that decide its slices.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use endpointslice_core::{SettingsError, SliceSet};
use k8s_openapi::api::core::v1::{Service, ServicePort};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::api::is_object_name;

fn one_of(field: &str, value: Option<&str>, allowed: &[&str]) -> anyhow::Result<()> {
    let value = value.filter(|value| !value.is_empty() && !allowed.contains(value));
    ensure!(
        value.is_none(),
        "{field} must be one of {}, but is {:?}",
        allowed.join(", "),
        value.unwrap_or_default()
    );
    Ok(())
}

fn is_dns_label(text: &str, limit: usize) -> bool {
    text.len() <= limit && !text.contains('.') && is_object_name(text)
}

pub fn check(service: &Service) -> anyhow::Result<()> {
    let metadata = &service.metadata;
    let spec = service.spec.clone().unwrap_or_default();
    let [namespace, name] = [&metadata.namespace, &metadata.name].map(|it| it.as_deref().unwrap_or_default());
    for (key, value) in [&metadata.labels, &spec.selector].into_iter().flatten().flatten() {
        // A slice is held to the same rules, but has labels of its own.
        match SliceSet::builder(namespace, name, "any").label(key, value).build() {
            Ok(_) | Err(SettingsError::ReservedKey(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let kind = spec.type_.as_deref();
    one_of("spec.type", kind, &["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"])?;
    one_of(
        "spec.ipFamilyPolicy",
        spec.ip_family_policy.as_deref(),
        &["SingleStack", "PreferDualStack", "RequireDualStack"],
    )?;
    one_of("spec.internalTrafficPolicy", spec.internal_traffic_policy.as_deref(), &["Cluster", "Local"])?;
    one_of("spec.externalTrafficPolicy", spec.external_traffic_policy.as_deref(), &["Cluster", "Local"])?;
    for family in spec.ip_families.iter().flatten() {
        one_of("spec.ipFamilies", Some(family), &["IPv4", "IPv6"])?;
    }
    let is_headless = [spec.cluster_ip.as_ref(), spec.cluster_ips.iter().flatten().next()]
        .iter()
        .flatten()
        .any(|ip| *ip == "None");
    let ports = spec.ports.unwrap_or_default();
    ensure!(
        !is_headless || !matches!(kind, Some("NodePort" | "LoadBalancer")),
        "a Service of type {} cannot be headless",
        kind.unwrap_or_default()
    );
    ensure!(
        !ports.is_empty() || is_headless || kind == Some("ExternalName"),
        "spec.ports is required, unless the Service is headless"
    );
    ensure!(
        kind != Some("ExternalName") || spec.external_name.is_some_and(|name| !name.is_empty()),
        "a Service of type ExternalName needs spec.externalName"
    );
    let mut names = HashSet::new();
    let mut numbers = HashSet::new();
    for (at, port) in ports.iter().enumerate() {
        let name = port.name.as_deref().unwrap_or_default();
        let mut check = || {
            ensure!(!name.is_empty() || ports.len() == 1, "each of several ports needs a name");
            ensure!(names.insert(name), "the name {name:?} is used twice");
            ensure!(
                numbers.insert((port.port, port.protocol.as_deref().unwrap_or("TCP"))),
                "port {} is used twice",
                port.port
            );
            check_port(name, port)
        };
        check().with_context(|| format!("spec.ports[{at}]"))?;
    }
    Ok(())
}

fn check_port(name: &str, port: &ServicePort) -> anyhow::Result<()> {
    ensure!(
        name.is_empty() || is_dns_label(name, 63),
        "the name {name:?} must be lower-case letters, digits and '-'"
    );
    ensure!((1..=65535).contains(&port.port), "port must be from 1 to 65535, but is {}", port.port);
    match &port.target_port {
        Some(IntOrString::Int(number)) => {
            ensure!((0..=65535).contains(number), "targetPort must be from 1 to 65535, but is {number}")
        }
        Some(IntOrString::String(text)) if !text.is_empty() => {
            ensure!(
                text.parse::<u16>().is_err(),
                "targetPort {text:?} in quotes is a name, and a name needs a letter. Remove the quotes"
            );
            ensure!(
                is_dns_label(text, 15)
                    && text.contains(|c: char| c.is_ascii_lowercase())
                    && !text.contains("--"),
                "targetPort {text:?} must be a number, or up to 15 lower-case letters, digits and '-'"
            );
        }
        _ => {}
    }
    one_of("protocol", port.protocol.as_deref(), &["TCP", "UDP", "SCTP"])
}
