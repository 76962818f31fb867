//! From a pool to its slices. This needs no cluster, so a unit test covers it.

use endpointslice_controller::{
    Cleanup, Conditions, Config, Endpoint, OwnedBy, Port, Ports, Publishing, SetHandle, SliceSet,
};
use kube::ResourceExt;

use crate::resource::{Machine, MachinePool, MachinePoolStatus};

pub fn config() -> Config {
    let mut config = Config::new("machinepool.example.com");
    // Several pools may stand behind one Service, so each has a set of its own.
    config.identity_labels = vec!["example.com/pool".into()];
    config
}

fn set(publishing: &Publishing, pool: &MachinePool) -> anyhow::Result<SliceSet> {
    let namespace = pool.namespace().unwrap_or_default();
    let uid = pool.uid().unwrap_or_default();
    Ok(publishing.set_builder(&namespace, &pool.spec.service, &[&uid])?.owned_by(pool).build()?)
}

fn endpoint(machine: &Machine) -> Endpoint {
    let conditions = if machine.draining { Conditions::DRAINING } else { Conditions::READY };
    let endpoint = Endpoint::new(&machine.address).with_conditions(conditions);
    match &machine.zone {
        Some(zone) => endpoint.with_zone(zone),
        None => endpoint,
    }
}

pub async fn declare(publishing: &Publishing, pool: &MachinePool) -> anyhow::Result<SetHandle> {
    let ports: Ports = pool.spec.ports.iter().map(|port| Port::new(&port.name, port.port)).collect();
    let endpoints = pool.spec.machines.iter().map(|machine| (endpoint(machine), ports.clone()));
    Ok(publishing.put_set(&set(publishing, pool)?, endpoints).await?)
}

/// Returns once the pool's slices are stored.
pub async fn publish(publishing: &Publishing, pool: &MachinePool) -> anyhow::Result<MachinePoolStatus> {
    let set = declare(publishing, pool).await?;
    let stored = set.published().await?;
    Ok(MachinePoolStatus {
        observed_generation: pool.metadata.generation,
        endpoints: stored.endpoints,
        ready: stored.ready,
        slices: stored.slices,
        rejected: set.rejected().iter().map(ToString::to_string).collect(),
    })
}

/// Returns once they are gone.
pub async fn withdraw(publishing: &Publishing, pool: &MachinePool) -> anyhow::Result<()> {
    Ok(publishing.remove_set(&set(publishing, pool)?, Cleanup::Delete).await?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pool(name: &str, machines: Value) -> MachinePool {
        let metadata = json!({"namespace": "shop", "name": name, "uid": name});
        let spec = json!({"service": "database", "ports": [{"port": 5432}], "machines": machines});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[tokio::test]
    async fn two_pools_stand_behind_one_service_and_go_one_by_one() -> anyhow::Result<()> {
        let (publishing, memory) = Publishing::in_memory(config())?;
        let east =
            pool("east", json!([{"address": "192.0.2.1", "draining": true}, {"address": "127.0.0.1"}]));
        let status = publish(&publishing, &east).await?;
        assert_eq!((status.endpoints, status.ready, status.rejected.len()), (1, 0, 1));
        publish(&publishing, &pool("west", json!([{"address": "192.0.2.2", "zone": "west"}]))).await?;
        assert_eq!(memory.slices().len(), 2);

        withdraw(&publishing, &east).await?;
        let left: Vec<Endpoint> = memory.slices().into_iter().flat_map(|slice| slice.endpoints).collect();
        assert_eq!(left, [Endpoint::new("192.0.2.2").with_zone("west")]);
        Ok(())
    }
}
