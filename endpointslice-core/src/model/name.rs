use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use arcstr::ArcStr;

/// Immutable text, one pointer wide, whose clones share their bytes.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(ArcStr);

impl Name {
    pub(crate) const POD: Self = Self(arcstr::literal!("Pod"));
    pub(crate) const SERVICE: Self = Self(arcstr::literal!("Service"));
    pub(crate) const V1: Self = Self(arcstr::literal!("v1"));

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `None` for empty text, which is how the API says "unset".
    pub fn non_empty(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| text.into())
    }

    pub(crate) fn has_other_users(&self) -> bool {
        ArcStr::strong_count(&self.0).is_some_and(|users| users > 1)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Name {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&String> for Name {
    fn from(text: &String) -> Self {
        Self(text.into())
    }
}

impl From<&Name> for Name {
    fn from(name: &Name) -> Self {
        name.clone()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
