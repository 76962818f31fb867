//! A fingerprint of all the objects of one kind, kept up to date one object at a time.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use endpointslice_core::reconciler::Object;

/// Equal for two inventories of the same objects, in whatever order they came.
pub type Fingerprint = u64;

#[derive(Default)]
pub struct Inventory {
    /// The hash of each object, by the hash of its name.
    objects: HashMap<u64, u64>,
    fingerprint: Fingerprint,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn key(object: &Object) -> u64 {
    match object {
        Object::Pod(pod) => hash((&pod.namespace, &pod.name)),
        Object::Service(service) => hash((&service.namespace, &service.name)),
        Object::Node(node) => hash(&node.name),
        Object::Slice(slice) => hash((&slice.namespace, &slice.name)),
    }
}

impl Inventory {
    /// The content counts, since a restored server gives out the same versions again for other changes.
    pub fn put(&mut self, object: &Object) {
        let content = hash(object);
        self.fingerprint ^= content ^ self.objects.insert(key(object), content).unwrap_or(0);
    }

    pub fn remove(&mut self, object: &Object) {
        self.fingerprint ^= self.objects.remove(&key(object)).unwrap_or(0);
    }

    pub fn has(&self, object: &Object) -> bool {
        self.objects.get(&key(object)) == Some(&hash(object))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}
