//! The list of drains: a ConfigMap beside the Lease, with one key for each zone or Node.

use std::collections::BTreeMap;

use endpointslice_core::cluster::Place;
use endpointslice_core::traffic::{DrainList, DrainOrder};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Api, Error, JsonCollection, Verb};

pub const NAME: &str = "endpointslice-controller-drains";
pub const VERSION_KEY: &str = "version";
pub const VERSION: &str = "1";

/// A misspelt `until` must not make a drain last for ever unnoticed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    pub force: bool,
}

impl Entry {
    pub fn has_ended(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drains {
    pub entries: BTreeMap<Place, Entry>,
    /// What could not be read.
    pub faults: Vec<String>,
}

pub fn key_of(place: &Place) -> String {
    match place {
        Place::Zone(name) => format!("zone.{name}"),
        Place::Node(name) => format!("node.{name}"),
    }
}

fn parse_entry(key: &str, value: &str) -> Result<(Place, Entry), String> {
    let place = match key.split_once('.').filter(|(_, name)| !name.is_empty()) {
        Some(("zone", name)) => Place::Zone(name.into()),
        Some(("node", name)) => Place::Node(name.into()),
        _ => return Err(format!("the key {key:?} is neither zone.NAME nor node.NAME")),
    };
    let options = serde_saphyr::options! { with_snippet: false };
    let entry: Option<Entry> = serde_saphyr::from_str_with_options(value, options)
        .map_err(|error| format!("the value of {key} is faulty: {error}"))?;
    Ok((place, entry.unwrap_or_default()))
}

pub async fn fetch(api: &Api, namespace: &str) -> Result<Option<ConfigMap>, Error> {
    api.fetch_json(&JsonCollection::of::<ConfigMap>(Some(namespace)).call_on(Verb::Get, NAME)).await
}

impl Drains {
    /// An absent ConfigMap is an empty list.
    pub fn of(map: Option<&ConfigMap>) -> Self {
        let mut drains = Self::default();
        let Some(data) = map.and_then(|map| map.data.as_ref()) else { return drains };
        if let Some(version) = data.get(VERSION_KEY).filter(|version| version.trim() != VERSION) {
            return Self::unreadable(format!("its version is {version:?}, and this release reads {VERSION}"));
        }
        for (key, value) in data.iter().filter(|(key, _)| *key != VERSION_KEY) {
            match parse_entry(key, value) {
                Ok((place, entry)) => drop(drains.entries.insert(place, entry)),
                Err(fault) => drains.faults.push(fault),
            }
        }
        drains
    }

    pub fn unreadable(cause: String) -> Self {
        Self { entries: BTreeMap::new(), faults: vec![cause] }
    }

    /// Those in force.
    pub fn list(&self, now: Timestamp) -> DrainList {
        let order = |(place, entry): (&Place, &Entry)| DrainOrder {
            place: place.clone(),
            since: entry.since.map(Into::into),
            is_forced: entry.force,
        };
        let orders = self.entries.iter().filter(|(_, entry)| !entry.has_ended(now)).map(order).collect();
        DrainList { orders, is_incomplete: !self.faults.is_empty() }
    }

    pub fn next_end(&self, now: Timestamp) -> Option<Timestamp> {
        self.entries.values().filter_map(|entry| entry.until).filter(|until| *until > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(data: &[(&str, &str)]) -> Drains {
        let data = data.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
        Drains::of(Some(&ConfigMap { data: Some(data), ..ConfigMap::default() }))
    }

    #[test]
    fn version_1_is_read_as_people_write_it() {
        let entry = "since: 2027-01-02T10:00:00Z\r\nby: oncall # paged\r\nuntil: \"2027-01-02T13:00:00+01:00\"\r\nforce: true\r\n";
        let drains =
            read(&[("version", "1\n"), ("zone.eu-1a", entry), ("node.a.example", ""), ("node.b", "{}")]);
        let at = |time: &str| drains.list(format!("2027-01-02T{time}Z").parse().unwrap());
        assert_eq!(
            (&drains.faults, at("11:59:59").orders.len(), at("12:00:00").orders.len()),
            (&vec![], 3, 2)
        );
        assert!(
            at("11:00:00").orders[0].is_forced
                && drains.entries.contains_key(&Place::Node("a.example".into()))
        );
    }

    #[test]
    fn what_cannot_be_read_is_named_and_spoils_no_other_entry() {
        for (key, value, named) in [
            ("zones.b", "", "zones.b"),
            ("zone.b", "untill: never", "untill"),
            ("zone.b", "until: soon", "zone.b"),
        ] {
            let drains = read(&[("zone.a", ""), (key, value)]);
            assert!(drains.entries.len() == 1 && drains.faults[0].contains(named), "{drains:?}");
        }
        assert!(read(&[("version", "2"), ("zone.a", "")]).list(Timestamp::MIN) == DrainList::unknown());
    }
}
