//! The handles by which a kube user feeds a running publisher.

use std::sync::Arc;

use endpointslice_core::publisher::{Cleanup, Declared, SetId, Status};
use endpointslice_core::{Endpoint, Ports, Rejected, SliceSet};
use tokio::sync::{mpsc, oneshot};

use super::sets::{Command, Reply};
use crate::Error;

/// Keeps the slices of any number of sets right in the background. Clones share one [`Driver`](crate::Driver).
///
/// Start at [`Publishing::builder`]. A call waits while the driver is busy, or not running yet.
#[derive(Clone, Debug)]
pub struct Publishing(pub(super) mpsc::Sender<Command>);

/// A declared set. Dropping it changes nothing.
#[derive(Clone, Debug)]
pub struct SetHandle {
    publishing: Publishing,
    id: SetId,
    rejected: Arc<[Rejected]>,
}

impl Publishing {
    /// Declares a set with all its endpoints. Until then its slices stay as they are, so a restart withdraws nothing.
    ///
    /// Call it again whenever you like: only the differences are written. It does not wait for the writes.
    ///
    /// # Errors
    /// If the set does not fit the publisher's settings, or the driver has stopped.
    pub async fn put_set(
        &self,
        set: &SliceSet,
        endpoints: impl IntoIterator<Item = (Endpoint, Ports)>,
    ) -> Result<SetHandle, Error> {
        let set = Box::new(set.clone());
        let endpoints = Vec::from_iter(endpoints);
        let Declared { id, rejected, .. } = self.ask(|reply| Command::PutSet(set, endpoints, reply)).await?;
        Ok(SetHandle { publishing: self.clone(), id, rejected: rejected.into() })
    }

    /// Ends a set, declared or not. With [`Cleanup::Delete`] it waits until the slices are gone, as a finalizer must.
    ///
    /// # Errors
    /// As for [`Self::put_set`] and [`SetHandle::published`].
    pub async fn remove_set(&self, set: &SliceSet, slices: Cleanup) -> Result<(), Error> {
        self.ask(|reply| Command::RemoveSet(Box::new(set.clone()), slices, reply)).await.map(drop)
    }

    async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.0.send(command(reply)).await.map_err(|_| Error::Stopped)?;
        answer.await.map_err(|_| Error::Stopped)?
    }
}

impl SetHandle {
    /// The endpoints that [`Publishing::put_set`] left out, because the API server would refuse them.
    pub fn rejected(&self) -> &[Rejected] {
        &self.rejected
    }

    /// Adds an endpoint, or replaces [the same backend](Endpoint). The cost does not depend on the size of the set.
    ///
    /// # Errors
    /// If the set has been removed, the driver has stopped, or the API server would refuse the endpoint. In the last
    /// case an earlier version of it is withdrawn.
    pub async fn put(&self, endpoint: Endpoint, ports: Ports) -> Result<(), Error> {
        self.publishing.ask(|reply| Command::Put(self.id, endpoint, ports, reply)).await
    }

    /// Removes [the same backend](Endpoint) as `endpoint`, if the set has it.
    ///
    /// # Errors
    /// If the driver has stopped.
    pub async fn remove(&self, endpoint: &Endpoint) -> Result<(), Error> {
        self.publishing.ask(|reply| Command::Remove(self.id, endpoint.clone(), reply)).await
    }

    /// Waits until all that the set has been given so far is stored.
    ///
    /// It goes on waiting while the API server is away or this process may not write, so give it a timeout of yours.
    ///
    /// # Errors
    /// If the API server has refused a write, an endpoint or the list, the set has been removed, or the driver has
    /// stopped. The driver keeps trying what was refused.
    pub async fn published(&self) -> Result<Status, Error> {
        self.publishing.ask(|reply| Command::Wait(self.id, reply)).await
    }
}
