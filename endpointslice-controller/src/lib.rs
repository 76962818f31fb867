//! Syncs EndpointSlices through a kube client.
