use super::{Endpoint, Ports};

/// One change to a set's endpoints.
#[derive(Clone)]
pub(crate) enum Edit {
    /// Adds an endpoint, or replaces the same backend.
    Put(Endpoint, Ports, Cause),
    Remove(Endpoint, Cause),
}

/// What is behind an edit, where the endpoint's conditions do not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Ordinary,
    /// A drain has begun or ended.
    Drain,
    /// It is removed because it has gone, and not because it is wanted no more.
    Failure,
}

impl Edit {
    pub(crate) fn endpoint(&self) -> &Endpoint {
        let (Self::Put(endpoint, ..) | Self::Remove(endpoint, _)) = self;
        endpoint
    }

    pub(crate) fn cause(&self) -> Cause {
        let (Self::Put(.., cause) | Self::Remove(_, cause)) = self;
        *cause
    }
}
