//! Label selectors, set-based ones too.

use std::collections::BTreeMap;
use std::fmt;

use super::annotations;
use super::requirement::{Operator, Requirement, Values};
use crate::model::{Labels, Name};

/// A label selector: requirements that must all hold. Parse it from kubectl's spelling, which it displays as too.
///
/// ```
/// use endpointslice_core::cluster::Selector;
///
/// let selector: Selector = "app=web,track in (stable,canary),!quarantined".parse()?;
/// assert!(selector.matches(&[("app", "web"), ("track", "canary")].into_iter().collect()));
/// # Ok::<(), endpointslice_core::cluster::SelectorError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selector(
    /// One packed requirement on each line. A tree of them would take up to twenty times what the tenant stored.
    pub(super) Name,
);

impl Selector {
    /// The annotation that holds the selector of a Service without `spec.selector`.
    pub const ANNOTATION: &str = annotations::SELECTOR;
    /// The longest text that is parsed.
    pub const MAX_BYTES: usize = 16 * 1024;

    /// Its requirements, in the order in which they were given.
    #[doc(hidden)]
    pub fn requirements(&self) -> impl Iterator<Item = Requirement<'_>> + Clone {
        self.0.lines().filter_map(Requirement::unpack)
    }

    /// Whether `labels` meet every requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.requirements().all(|requirement| requirement.matches(labels))
    }

    /// The same selector as plain pairs, as `spec.selector` holds them.
    ///
    /// # Errors
    /// The first requirement that is no single pair, or that contradicts an earlier one.
    #[doc(hidden)]
    pub fn to_pairs(&self) -> Result<Labels, Requirement<'_>> {
        let mut pairs = BTreeMap::new();
        for requirement in self.requirements() {
            let value = requirement.value().ok_or(requirement)?;
            if *pairs.entry(requirement.key()).or_insert(value) != value {
                return Err(requirement);
            }
        }
        Ok(pairs.into_iter().collect())
    }
}

impl From<&Labels> for Selector {
    fn from(pairs: &Labels) -> Self {
        let mut lines = String::new();
        for (key, value) in pairs.iter() {
            Requirement::new(key, Operator::In(Values::new(value))).pack(&mut lines);
        }
        Self(lines.into())
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requirements: Vec<String> = self.requirements().map(|it| it.to_string()).collect();
        f.write_str(&requirements.join(","))
    }
}
