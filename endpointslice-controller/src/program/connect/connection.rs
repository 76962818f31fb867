use std::path::PathBuf;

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
}
