//! The handles by which a kube user feeds a running publisher.

use std::sync::Arc;

use endpointslice_core::publisher::{Cleanup, Config, Declared, SetId, SetRef, Status};
use endpointslice_core::{Endpoint, Ports, Rejected, SliceSet, SliceSetBuilder};
use tokio::sync::{mpsc, oneshot, watch};

use super::command::{Command, Reply};
use super::events::Figures;
use super::health::{Health, Monitor};
use super::memory::Memory;
use crate::Error;

/// Keeps the slices of any number of sets right in the background. Clones share one [`Driver`](crate::Driver).
///
/// Start at [`Publishing::builder`], or in a unit test at [`Publishing::in_memory`]. A call waits while the driver is
/// busy, or not running yet.
#[derive(Clone, Debug)]
pub struct Publishing {
    config: Arc<Config>,
    backend: Backend,
    figures: watch::Receiver<Figures>,
}

#[derive(Clone, Debug)]
pub(super) enum Backend {
    Driver(mpsc::Sender<Command>, Monitor),
    Memory(Memory),
}

/// A declared set. Dropping it changes nothing.
#[derive(Clone, Debug)]
pub struct SetHandle {
    publishing: Publishing,
    id: SetId,
    rejected: Arc<[Rejected]>,
}

impl Publishing {
    pub(super) fn new(config: Config, backend: Backend, figures: watch::Receiver<Figures>) -> Self {
        Self { config: Arc::new(config), backend, figures }
    }

    /// Starts on a set, with this publisher's managed-by value and label keys. `identity` has a value for each of
    /// [`Config::identity_labels`], in their order.
    ///
    /// # Errors
    /// If it has more or fewer.
    pub fn set_builder(
        &self,
        namespace: &str,
        service: &str,
        identity: &[&str],
    ) -> Result<SliceSetBuilder, Error> {
        Ok(self.config.set_builder(namespace, service, identity)?)
    }

    /// Declares a set with all its endpoints. Until then its slices stay as they are, so a restart withdraws nothing.
    ///
    /// Call it again whenever you like: only the differences are written. It does not wait for the writes.
    ///
    /// # Errors
    /// If the set does not fit the publisher's settings, its owner [is known to be gone](Error::OwnerGone), or the driver
    /// has stopped.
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

    /// Deletes the slices of every set that is not declared, waits until they are gone, and returns those sets.
    ///
    /// Call it after a start or an election, once every set that should stay is declared. It takes all slices with this publisher's
    /// managed-by value and label keys, in its namespace if it has one.
    ///
    /// # Errors
    /// [`Error::Standby`], or as for [`SetHandle::published`]. The other sets are deleted all the same.
    pub async fn remove_undeclared(&self) -> Result<Vec<SetRef>, Error> {
        let mut removed = Vec::new();
        for (set, gone) in self.ask(Command::RemoveUndeclared).await? {
            gone.await.map_err(|_| Error::Stopped)??;
            removed.push(set);
        }
        Ok(removed)
    }

    /// Whether it knows what is stored. This never waits.
    pub fn health(&self) -> Health {
        match &self.backend {
            Backend::Driver(_, monitor) => monitor.health(),
            Backend::Memory(_) => Health::Synced,
        }
    }

    /// The totals so far. This never waits.
    pub fn figures(&self) -> Figures {
        *self.figures.borrow()
    }

    async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        match &self.backend {
            Backend::Driver(commands, _) => {
                commands.send(command(reply)).await.map_err(|_| Error::Stopped)?
            }
            Backend::Memory(memory) => memory.execute(command(reply)),
        }
        answer.await.map_err(|_| Error::Stopped)?
    }
}

impl SetHandle {
    /// The endpoints that [`Publishing::put_set`] left out: those that the API server would refuse, and repeats of
    /// [one backend](Endpoint).
    pub fn rejected(&self) -> &[Rejected] {
        &self.rejected
    }

    /// Adds an endpoint, or replaces [the same backend](Endpoint). The cost does not depend on the size of the set.
    ///
    /// # Errors
    /// [`Error::OtherPorts`], if the endpoint has no target and would lose a port: it may be another backend on the same
    /// address. Otherwise as for [`Self::change_ports`].
    pub async fn put(&self, endpoint: Endpoint, ports: Ports) -> Result<(), Error> {
        self.publishing.ask(|reply| Command::Put(self.id, endpoint, ports, reply)).await
    }

    /// As [`Self::put`], and the backend may lose ports.
    ///
    /// # Errors
    /// If the set has been removed, its owner is gone, the driver has stopped, or the API server would refuse the
    /// endpoint. In the last case an earlier version of it is withdrawn.
    pub async fn change_ports(&self, endpoint: Endpoint, ports: Ports) -> Result<(), Error> {
        self.publishing.ask(|reply| Command::ChangePorts(self.id, endpoint, ports, reply)).await
    }

    /// Removes [the same backend](Endpoint) as `endpoint`, if the set has it.
    ///
    /// # Errors
    /// If the set has been removed, its owner is gone, or the driver has stopped.
    pub async fn remove(&self, endpoint: &Endpoint) -> Result<(), Error> {
        self.publishing.ask(|reply| Command::Remove(self.id, endpoint.clone(), reply)).await
    }

    /// Waits until all that the set has been given so far is stored.
    ///
    /// It goes on waiting while the API server is away or this process may not write, so give it a timeout of yours.
    ///
    /// # Errors
    /// [`Error::Write`] if the API server has refused a write, with every endpoint that is left out for it. The driver
    /// keeps trying those. Also if the list is refused, the set has been removed, its owner is gone, or the driver has stopped.
    pub async fn published(&self) -> Result<Status, Error> {
        self.publishing.ask(|reply| Command::Wait(self.id, reply)).await
    }
}
