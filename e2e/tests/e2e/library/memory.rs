//! The handle's calls, on the handle for unit tests.

use std::time::Duration;

use anyhow::Result;
use endpointslice_controller::{
    Cleanup, Config, Endpoint, Error, Health, Memory, Port, Ports, Publishing, Target,
};

use super::fixtures::{machine, set};

fn on(port: u16) -> Ports {
    Ports::from([Port::new("http", port)])
}

/// The ports of each published endpoint.
fn ports(memory: &Memory) -> Vec<String> {
    let slices = memory.slices();
    let mut ports: Vec<_> =
        slices.iter().flat_map(|it| it.endpoints.iter().map(|_| it.ports.to_string())).collect();
    ports.sort();
    ports
}

#[tokio::test]
async fn a_put_that_would_drop_a_port_is_refused_and_both_cures_work() -> Result<()> {
    let (publishing, memory) = Publishing::in_memory(Config::new("test"))?;
    let host = Endpoint::new("192.0.2.1");
    let web = publishing.put_set(&set("web"), [(host.clone(), on(8081)), (host.clone(), on(8082))]).await?;
    assert!(web.rejected()[0].to_string().contains("with_target"));

    for other in [on(8082), Ports::default(), Ports::from([Port::new("Invalid", 8081)])] {
        let error = web.put(host.clone(), other).await.unwrap_err();
        assert!(matches!(error, Error::OtherPorts(_)), "{error:?}");
        assert!(["with_target", "change_ports", "8081"].iter().all(|part| error.to_string().contains(part)));
        assert_eq!(ports(&memory), ["http:8081/TCP"]);
    }
    web.put(host.clone(), [Port::new("http", 8081).with_app_protocol("http"), Port::new("admin", 90)].into())
        .await?;
    assert_eq!(ports(&memory), ["admin:90/TCP, http:8081/TCP (http)"]);

    web.change_ports(host.clone(), on(8082)).await?;
    let second = host.with_target(Target::new("Process", "second"));
    web.put(second.clone(), on(8083)).await?;
    web.put(second, on(8084)).await?;
    assert_eq!(ports(&memory), ["http:8082/TCP", "http:8084/TCP"]);
    Ok(())
}

#[tokio::test]
async fn a_builder_from_the_handle_fits_it_and_undeclared_sets_are_removed() -> Result<()> {
    let mut config = Config::new("test");
    config.service_label = "multicluster.kubernetes.io/service-name".into();
    config.identity_labels = vec!["pool".into(), "cluster".into()];
    config.batch_period = Duration::from_secs(3600);
    let (publishing, memory) = Publishing::in_memory(config)?;
    assert_eq!(publishing.health(), Health::Synced);
    assert!(
        publishing.set_builder("shop", "web", &["a"]).is_err_and(|it| it.to_string().contains("cluster"))
    );

    let east = publishing.set_builder("shop", "web", &["a", "east"])?.build()?;
    let west = publishing.set_builder("shop", "web", &["a", "west"])?.build()?;
    publishing.put_set(&east, (0..30).map(machine)).await?;
    let staying = publishing.put_set(&west, [machine(0)]).await?;
    staying.put(machine(1).0, machine(1).1).await?;
    publishing.remove_set(&east, Cleanup::Keep).await?;
    assert_eq!(memory.slices().len(), 4);

    let removed = publishing.remove_undeclared().await?;
    assert_eq!(Vec::from_iter(removed.iter().map(ToString::to_string)), ["shop/web (cluster=east) (pool=a)"]);
    assert!(matches!(&memory.slices()[..], [only] if west.contains(only) && only.endpoints.len() == 2));
    assert_eq!(publishing.figures().writes, 8);
    Ok(())
}
