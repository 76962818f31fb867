//! Plans EndpointSlice writes.
