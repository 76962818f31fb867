use anyhow::Result;
use e2e::ControlPlane;
use endpointslice_controller::{
    Config, Endpoint, Error, Port, Ports, Publishing, PublishingBuilder, SliceSet,
};
use kube::Client;
use tokio::task::JoinSet;

pub fn machine(number: u32) -> (Endpoint, Ports) {
    (Endpoint::new(e2e::pod_ip(number)), Ports::from([Port::new("sql", 5432)]))
}

pub fn set(service: &str) -> SliceSet {
    SliceSet::builder("shop", service, "test").build().unwrap()
}

pub fn builder(client: Client) -> PublishingBuilder {
    Publishing::builder(client, Config::new("test")).rate_limit(f64::INFINITY, 1)
}

/// The driver runs until the second value is dropped.
pub fn start(builder: PublishingBuilder) -> Result<(Publishing, JoinSet<Result<(), Error>>)> {
    let (publishing, driver) = builder.build()?;
    let mut task = JoinSet::new();
    task.spawn(driver.run(std::future::pending()));
    Ok((publishing, task))
}

pub fn client_as(plane: &ControlPlane, token: &str) -> Result<Client> {
    let kubeconfig = plane.write_kubeconfig("user", &plane.url(), serde_json::json!({ "token": token }))?;
    Ok(kube::config::Kubeconfig::read_from(kubeconfig)?.try_into()?)
}
