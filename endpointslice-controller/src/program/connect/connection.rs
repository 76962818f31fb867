use std::path::PathBuf;
use std::time::Duration;

use http::Uri;

/// Where credentials come from if no kubeconfig is named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lookup {
    /// `KUBECONFIG`, or else `~/.kube/config`, and then the Pod's own.
    #[default]
    AsKubectl,
    PodOnly,
}

#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub lookup: Lookup,
    pub context: Option<String>,
    pub master: Option<Uri>,
    pub tls_server_name: Option<String>,
    /// The user to act as, and their groups.
    pub impersonated: Option<(String, Vec<String>)>,
    pub request_timeout: Option<Duration>,
}
