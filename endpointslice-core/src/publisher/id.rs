//! The names of a set.

use std::fmt;

use crate::collections::Id;
use crate::model::{Labels, Name, Uid};
use crate::packing::Rules;

/// Where a set is kept. It is given out again once the set has gone.
pub(super) type SetIndex = Id<SetKey>;

/// Tells a set from the publisher's others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SetKey {
    pub(super) namespace: Name,
    pub(super) service: Name,
    pub(super) identity: Labels,
}

impl SetKey {
    pub(super) fn new(rules: &Rules, identity: Labels) -> Self {
        Self { namespace: rules.namespace.clone(), service: rules.service.clone(), identity }
    }
}

/// Stands for a set in the publisher that gave it out. It never comes to stand for another set, or for the
/// same one declared again after its removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SetId {
    pub(super) index: SetIndex,
    pub(super) generation: u32,
}

/// Names a set. It displays as `namespace/service`, followed by any identity labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SetRef {
    /// Its id.
    pub id: SetId,
    /// Its namespace.
    pub namespace: Name,
    /// Its Service's name.
    pub service: Name,
    /// Its identity labels.
    pub identity: Labels,
    /// Its owner's UID, if it has an owner.
    pub owner: Option<Uid>,
}

impl fmt::Display for SetRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.service)?;
        for (key, value) in self.identity.iter() {
            write!(f, " ({key}={value})")?;
        }
        Ok(())
    }
}
