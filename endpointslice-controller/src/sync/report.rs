use endpointslice_core::{Endpoint, Rejected, Slice, Write};

/// What a call did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The writes that it made, in order. There are none if the slices were right.
    pub writes: Vec<Write>,
    /// The desired endpoints that the API server would refuse, and that were left out.
    pub rejected: Vec<Rejected>,
    /// The set's slices, as they now stand.
    pub slices: Vec<Slice>,
}

impl Report {
    /// The endpoints that are now published.
    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.slices.iter().flat_map(|slice| &slice.endpoints)
    }
}
