//! The keys of our annotations on a Service, and those that were meant to be.

use crate::model::Name;

const PREFIX: &str = "endpointslice-controller/";
pub(super) const SELECTOR: &str = "endpointslice-controller/selector";
pub(super) const MAX_ZONE_OVERLOAD: &str = "endpointslice-controller/max-zone-overload";
pub(super) const CLIENT_SELECTOR: &str = "endpointslice-controller/client-selector";
pub(super) const CLIENT_NAMESPACE: &str = "endpointslice-controller/client-namespace";
pub(super) const ENDPOINTS_OBJECT: &str = "endpointslice-controller/endpoints-object";
pub(super) const PACK_SLICES: &str = "endpointslice-controller/pack-slices";
pub(super) const STEER: &str = "endpointslice-controller/steer";
const KEYS: [&str; 7] =
    [SELECTOR, MAX_ZONE_OVERLOAD, CLIENT_SELECTOR, CLIENT_NAMESPACE, ENDPOINTS_OBJECT, PACK_SLICES, STEER];

/// The key of an annotation that is nearly one of ours.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("the annotation {key:?} is unknown, and may be a misspelt {meant}")]
pub struct Misspelling {
    /// As it is written.
    pub key: Name,
    /// The nearest of ours.
    pub meant: &'static str,
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "")
}

fn name_of(key: &str) -> String {
    letters(key.rsplit('/').next().unwrap_or_default())
}

impl Misspelling {
    /// `None` for a key that is ours, or that differs by more than case, punctuation, a domain or a few letters.
    pub(super) fn of(key: &str) -> Option<Self> {
        let whole = letters(key);
        // This spares the keys of other tools the costly comparison.
        if KEYS.contains(&key)
            || !["point", "slice", "client", "overload"].iter().any(|word| whole.contains(word))
        {
            return None;
        }
        let name = name_of(key);
        let distance = |ours: &&str| {
            strsim::levenshtein(&whole, &letters(ours)).min(strsim::levenshtein(&name, &name_of(ours)))
        };
        let meant = KEYS.into_iter().min_by_key(distance)?;
        let has_our_domain = whole.contains("endpointslice") || !key.contains('/');
        let is_near = key.starts_with(PREFIX)
            || strsim::levenshtein(&whole, &letters(meant)) <= 3
            || (has_our_domain && strsim::levenshtein(&name, &name_of(meant)) <= 2);
        is_near.then(|| Self { key: key.into(), meant })
    }
}
