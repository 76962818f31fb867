use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// An immutable list, one pointer wide. Clones compare equal without a look at the items.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SharedList<T>(Option<Arc<Box<[T]>>>);

impl<T> SharedList<T> {
    pub(crate) fn has_other_users(&self) -> bool {
        self.0.as_ref().is_some_and(|items| Arc::strong_count(items) > 1)
    }
}

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> From<Vec<T>> for SharedList<T> {
    fn from(items: Vec<T>) -> Self {
        Self((!items.is_empty()).then(|| Arc::new(items.into_boxed_slice())))
    }
}

impl<T> Deref for SharedList<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_ref().map_or(&[], |items| items)
    }
}

impl<T: fmt::Debug> fmt::Debug for SharedList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
