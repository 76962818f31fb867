//! What the handles ask for.

use endpointslice_core::publisher::{Cleanup, Declared, SetId, SetRef, Status};
use endpointslice_core::{Endpoint, Ports, SliceSet};
use tokio::sync::oneshot;

use crate::Error;

pub type Reply<T> = oneshot::Sender<Result<T, Error>>;

/// A set whose slices are being deleted, and the answer that comes when they are gone.
pub type Removal = (SetRef, oneshot::Receiver<Result<Status, Error>>);

pub enum Command {
    PutSet(Box<SliceSet>, Vec<(Endpoint, Ports)>, Reply<Declared>),
    RemoveSet(Box<SliceSet>, Cleanup, Reply<Status>),
    RemoveUndeclared(Reply<Vec<Removal>>),
    Put(SetId, Endpoint, Ports, Reply<()>),
    ChangePorts(SetId, Endpoint, Ports, Reply<()>),
    Remove(SetId, Endpoint, Reply<()>),
    Wait(SetId, Reply<Status>),
}

/// A caller that no longer waits for its reply is its own business.
pub fn answer<T>(reply: Reply<T>, result: Result<T, Error>) {
    reply.send(result).ok();
}
