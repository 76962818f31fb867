use super::slices::SliceId;
use crate::collections::SortedSet;

/// The slices that hold one endpoint. That is nearly always one, and every endpoint has this, so it is kept small.
#[derive(Clone, Debug, Default)]
pub(crate) enum Copies {
    #[default]
    None,
    One(SliceId),
    Many(Box<SortedSet<SliceId>>),
}

impl Copies {
    /// Returns whether `id` is new.
    pub(super) fn insert(&mut self, id: SliceId) -> bool {
        match self {
            Self::None => *self = Self::One(id),
            Self::One(only) if *only == id => return false,
            Self::One(only) => {
                let mut both = SortedSet::default();
                both.insert(*only);
                both.insert(id);
                *self = Self::Many(Box::new(both));
            }
            Self::Many(all) => return all.insert(id),
        }
        true
    }

    pub(super) fn remove(&mut self, id: SliceId) {
        match self {
            Self::One(only) if *only == id => *self = Self::None,
            Self::Many(all) => {
                all.remove(id);
                if let [only] = all[..] {
                    *self = Self::One(only);
                }
            }
            Self::None | Self::One(_) => {}
        }
    }
}

impl std::ops::Deref for Copies {
    type Target = [SliceId];

    fn deref(&self) -> &[SliceId] {
        match self {
            Self::None => &[],
            Self::One(only) => std::slice::from_ref(only),
            Self::Many(all) => all,
        }
    }
}
