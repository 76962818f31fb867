use endpointslice_core::{OwnerReference, SliceSetBuilder};
use kube::Resource;

/// Lets a kube object own a set of slices.
pub trait OwnedBy: sealed::Sealed {
    /// Makes `owner` the owner of the slices, so that they go when it does.
    ///
    /// `build` then fails if it has no UID, or is in another namespace. [`SliceSetBuilder::owner`] says which
    /// permission an owner may need, and takes one of a dynamic type too.
    #[must_use]
    fn owned_by<K: Resource<DynamicType = ()>>(self, owner: &K) -> Self;
}

impl OwnedBy for SliceSetBuilder {
    fn owned_by<K: Resource<DynamicType = ()>>(self, owner: &K) -> Self {
        let meta = owner.meta();
        let name = meta.name.as_deref().unwrap_or_default();
        let uid = meta.uid.as_deref().unwrap_or_default();
        self.owner(
            OwnerReference::new(&*K::api_version(&()), &*K::kind(&()), name, uid),
            meta.namespace.as_deref(),
        )
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for endpointslice_core::SliceSetBuilder {}
}
