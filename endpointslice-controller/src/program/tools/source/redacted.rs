//! A support bundle may have a word such as `***HIDDEN***` for each address. That is no fault of the cluster.

use std::net::{Ipv4Addr, Ipv6Addr};

use endpointslice_core::{Address, AddressType};

use super::Snapshot;

/// From ranges that no cluster uses: the reserved 240.0.0.0/4, and 100::/64 for discarding.
fn stand_ins(number: u32) -> (Ipv4Addr, Ipv6Addr) {
    (Ipv4Addr::from_bits(0xf000_0001 + number), Ipv6Addr::from_bits((0x100 << 112) + 1 + u128::from(number)))
}

/// Gives each such Pod an address, and each such endpoint that of its Pod.
pub fn stand_in_for_addresses(snapshot: &mut Snapshot) {
    let mut numbers = 0..;
    for pod in &mut snapshot.pods {
        if snapshot
            .details
            .pods
            .get(&(pod.namespace.clone(), pod.name.clone()))
            .is_some_and(|it| it.is_redacted)
        {
            let (ipv4, ipv6) = stand_ins(numbers.next().unwrap_or_default());
            (pod.ipv4, pod.ipv6) = (pod.ipv4.or(Some(ipv4)), pod.ipv6.or(Some(ipv6)));
        }
    }
    let mut slices = std::mem::take(&mut snapshot.slices);
    for slice in slices.iter_mut().filter(|slice| slice.address_type != AddressType::Fqdn) {
        for at in 0..slice.endpoints.len() {
            if matches!(slice.endpoints[at].address(), Address::Ip(_)) {
                continue;
            }
            let pod = snapshot.pod_behind(slice, &slice.endpoints[at]);
            let (ipv4, ipv6) = stand_ins(numbers.next().unwrap_or_default());
            let address: Address = match slice.address_type {
                AddressType::Ipv4 => pod.and_then(|pod| pod.ipv4).unwrap_or(ipv4).into(),
                _ => pod.and_then(|pod| pod.ipv6).unwrap_or(ipv6).into(),
            };
            slice.endpoints[at] = slice.endpoints[at].clone().with_address(address);
        }
    }
    snapshot.slices = slices;
    if numbers.start > 0 {
        snapshot.notes.push("some addresses are redacted, so made-up ones stand in for them. Not checked: whether they are right".into());
    }
}
