//! The control plane's keys and certificates.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, Issuer, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::Sandbox;

const SERVER_NAMES: [&str; 4] = ["127.0.0.1", "localhost", "kubernetes", "kubernetes.default.svc"];

/// PEM files, named as kubeadm names them.
#[derive(Clone, Debug)]
pub struct Pki {
    /// The authority behind the serving certificate, which the API server also trusts for clients.
    pub ca_cert: PathBuf,
    /// Its key.
    pub ca_key: PathBuf,
    /// A serving certificate for 127.0.0.1 and the API server's names in a cluster. Proxies may share it.
    pub server_cert: PathBuf,
    /// Its key.
    pub server_key: PathBuf,
    pub(crate) token_signing_key: PathBuf,
    pub(crate) token_public_key: PathBuf,
}

#[expect(deprecated, reason = "ring has no post-quantum algorithms, which a loopback test can do without")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn authority_params() -> CertificateParams {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "e2e authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
}

impl Pki {
    pub(crate) fn server_tls(&self) -> Result<ServerConfig> {
        let chain = vec![CertificateDer::from_pem_file(&self.server_cert)?];
        let builder = ServerConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()?;
        Ok(builder
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_file(&self.server_key)?)?)
    }

    /// Writes a certificate for a user in a group, and returns its file and its key's.
    pub fn client_certificate(
        &self,
        sandbox: &Sandbox,
        user: &str,
        group: &str,
    ) -> Result<(PathBuf, PathBuf)> {
        let issuer =
            Issuer::new(authority_params(), KeyPair::from_pem(&std::fs::read_to_string(&self.ca_key)?)?);
        let key = KeyPair::generate()?;
        let mut client = CertificateParams::default();
        client.distinguished_name.push(DnType::CommonName, user);
        client.distinguished_name.push(DnType::OrganizationName, group);
        let certificate = sandbox.write(&format!("{user}.crt"), client.signed_by(&key, &issuer)?.pem())?;
        Ok((certificate, sandbox.write(&format!("{user}.key"), key.serialize_pem())?))
    }

    pub(crate) fn generate(sandbox: &Sandbox) -> Result<Self> {
        let authority = CertifiedIssuer::self_signed(authority_params(), KeyPair::generate()?)?;

        let server_key = KeyPair::generate()?;
        let server = CertificateParams::new(SERVER_NAMES.map(String::from))?;
        let token_key = KeyPair::generate()?;
        Ok(Self {
            ca_cert: sandbox.write("ca.crt", authority.pem())?,
            ca_key: sandbox.write("ca.key", authority.key().serialize_pem())?,
            server_cert: sandbox.write("apiserver.crt", server.signed_by(&server_key, &authority)?.pem())?,
            server_key: sandbox.write("apiserver.key", server_key.serialize_pem())?,
            token_signing_key: sandbox.write("sa.key", token_key.serialize_pem())?,
            token_public_key: sandbox.write("sa.pub", token_key.public_key_pem())?,
        })
    }
}
