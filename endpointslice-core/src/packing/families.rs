use super::contents::{Contents, Handle, Stored};
use super::family::Family;
use super::rules::Rules;
use crate::model::{AddressType, Endpoint, Ports, Slice};

/// One set's address families: those that have endpoints, slices or a placeholder.
#[derive(Clone, Debug, Default)]
pub(super) struct Families(Vec<Family>);

impl Families {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Family> {
        self.0.iter()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Family> {
        self.0.iter_mut()
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = &Contents> {
        self.0.iter().map(Family::contents)
    }

    fn find(&self, address_type: AddressType) -> Option<&Contents> {
        self.contents().find(|contents| contents.address_type() == address_type)
    }

    /// The family, which is made if there is none.
    pub(super) fn get(&mut self, address_type: AddressType, rules: &Rules) -> &mut Family {
        let known = self.contents().position(|contents| contents.address_type() == address_type);
        let at = known.unwrap_or_else(|| {
            self.0.reserve_exact(1);
            self.0.push(Family::new(address_type, rules));
            self.0.len() - 1
        });
        &mut self.0[at]
    }

    pub(super) fn of(&mut self, endpoint: &Endpoint, rules: &Rules) -> &mut Family {
        self.get(endpoint.address().address_type(), rules)
    }

    pub(super) fn drop_unused(&mut self, rules: &Rules) {
        self.0.retain(|it| {
            !it.contents().is_empty() || rules.placeholders.contains(&it.contents().address_type())
        });
    }

    /// `None` if the slice has gone since the handle was given out.
    pub(super) fn stored(&self, handle: Handle) -> Option<&Stored> {
        self.find(handle.family)?.slices().get(handle.id)
    }

    pub(super) fn slices(&self) -> impl Iterator<Item = (Handle, &Stored)> {
        self.contents()
            .flat_map(|contents| contents.slices().iter().map(|(id, it)| (contents.handle(id), it)))
    }

    /// The version of a backend that plans aim for.
    pub(super) fn wanted(&self, endpoint: &Endpoint) -> Option<(&Endpoint, &Ports)> {
        let entry = self.find(endpoint.address().address_type())?.entries().get(endpoint)?;
        Some((&entry.endpoint, entry.ports.as_ref()?))
    }

    /// In no fixed order.
    pub(super) fn all_wanted(&self) -> impl Iterator<Item = (&Endpoint, &Ports)> {
        self.contents().flat_map(|contents| contents.entries().desired())
    }

    /// The stored versions of a backend, each with its slice.
    pub(super) fn copies(&self, endpoint: &Endpoint) -> Vec<(&Endpoint, &Slice)> {
        let Some(contents) = self.find(endpoint.address().address_type()) else { return Vec::new() };
        let Some(entry) = contents.entries().get(endpoint) else { return Vec::new() };
        let slices = entry.copies.iter().map(|&id| &contents.slices()[id].slice);
        slices
            .filter_map(|slice| {
                Some((slice.endpoints.iter().find(|it| it.is_same_backend(endpoint))?, slice))
            })
            .collect()
    }
}
