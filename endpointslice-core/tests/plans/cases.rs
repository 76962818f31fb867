//! Random small cases: several port sets, both families, oversized slices, duplicates and namesakes.

use std::net::Ipv6Addr;

use endpointslice_core::{AddressType, Endpoint, Slice, SliceSet};
use fastrand::Rng;

use crate::fixtures::{Desired, builder, endpoint, owner, ports, slice, unready};

pub const FAMILIES: [AddressType; 2] = [AddressType::Ipv4, AddressType::Ipv6];

#[derive(Clone, Debug)]
pub struct Case {
    pub max: usize,
    pub placeholders: bool,
    pub desired: Desired,
    pub existing: Vec<Slice>,
}

impl Case {
    /// Without `port_changes`, every published endpoint that is desired keeps its ports.
    pub fn random(seed: u64, port_changes: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut case = Self {
            max: rng.usize(1..=4),
            placeholders: rng.bool(),
            desired: Vec::new(),
            existing: Vec::new(),
        };
        for family in FAMILIES {
            case.add_family(&mut rng, family, port_changes);
        }
        rng.shuffle(&mut case.desired);
        case
    }

    fn add_family(&mut self, rng: &mut Rng, family: AddressType, port_changes: bool) {
        let (port_sets, ready_percent, kept_percent) = (rng.u16(1..=3), rng.u8(10..=100), rng.u8(20..=100));
        let first = self.existing.len();
        for number in 0..rng.usize(0..=4) {
            let mut slice = slice(&format!("{}-{number}", family.as_str().to_lowercase()), []);
            (slice.address_type, slice.ports) = (family, ports(rng.u16(0..port_sets)));
            match rng.u8(..12) {
                0 => slice.owners = vec![owner("namesake")],
                1 | 2 => {
                    slice.labels = slice.labels.iter().chain([(&"old".into(), &"label".into())]).collect()
                }
                3 => slice.ports = Default::default(),
                _ => {}
            }
            self.existing.push(slice);
        }
        for number in 0..rng.u32(0..=9) {
            let bare = match family {
                AddressType::Ipv4 => endpoint(number),
                _ => Endpoint::new(Ipv6Addr::from_bits(0xfd00 << 112 | u128::from(number))),
            };
            let any_state = |rng: &mut Rng| {
                if rng.u8(..100) < ready_percent { bare.clone() } else { unready(bare.clone()) }
            };
            let (stored, mut wanted_ports) = (any_state(rng), None);
            for _ in 0..[0, 0, 1, 1, 1, 1, 1, 2][rng.usize(..8)] {
                let Some(slice) = rng.choice(&mut self.existing[first..]) else { break };
                wanted_ports.get_or_insert(slice.ports.clone());
                slice.endpoints.push(if rng.u8(..8) == 0 { any_state(rng) } else { stored.clone() });
            }
            let wanted_ports =
                wanted_ports.filter(|_| !port_changes || rng.bool()).unwrap_or(ports(rng.u16(0..port_sets)));
            if rng.u8(..100) < kept_percent {
                self.desired.push((if rng.u8(..4) == 0 { any_state(rng) } else { stored }, wanted_ports));
            }
        }
    }

    pub fn set(&self) -> SliceSet {
        let families = FAMILIES.into_iter().filter(|_| self.placeholders);
        families
            .fold(builder().max_endpoints(self.max), |builder, family| builder.placeholder(family))
            .build()
            .unwrap()
    }

    /// The part of the case in one family.
    pub fn family(&self, family: AddressType) -> Self {
        let mut part = self.clone();
        part.desired.retain(|(endpoint, _)| endpoint.address().address_type() == family);
        part.existing.retain(|slice| slice.address_type == family);
        part
    }
}
