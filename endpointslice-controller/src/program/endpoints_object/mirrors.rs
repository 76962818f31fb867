//! The mirroring controller's copies of an Endpoints object. It should delete them, but a finalizer or its own absence
//! can keep one alive, with dead Pods in it.

use endpointslice_core::Slice;
use endpointslice_core::reconciler::{Kind, Object, ServiceRef};

use crate::api::{Api, Collection, Error, Lister, Verb};
use crate::program::formats::endpoints_object::MIRRORING_CONTROLLER;
use crate::wire;

/// Those that still publish something.
pub async fn list(api: &Api, service: &ServiceRef) -> Result<Vec<Slice>, Error> {
    let slices = Collection::new(Kind::Slice, Some(&service.namespace));
    let slices = slices.managed_by(MIRRORING_CONTROLLER).of_service(&service.name);
    let mut lister = Lister::new(api, &slices);
    let mut mirrors = Vec::new();
    while let Some(Object::Slice(slice)) = lister.next().await? {
        if !slice.endpoints.is_empty() {
            mirrors.push(slice);
        }
    }
    Ok(mirrors)
}

/// Deletes a mirror, or empties one that would outlast its deletion.
pub async fn withdraw(api: &Api, mut mirror: Slice) -> Result<(), Error> {
    let slices = Collection::new(Kind::Slice, Some(&mirror.namespace));
    if mirror.finalizers.is_empty() {
        match api
            .fetch(&slices.call_on(Verb::Delete, &mirror.name).with_body(wire::delete_options(&mirror)))
            .await
        {
            Err(error) if error.is_refusal() => {}
            result => return result.map(drop),
        }
    }
    mirror.endpoints.clear();
    let body = wire::encode_slice(&mirror, false);
    api.fetch(&slices.call_on(Verb::Update, &mirror.name).with_body(body)).await.map(drop)
}
