//! A throwaway certificate authority, for testing `wss`.

use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData};
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use sha2::{Digest, Sha256};

/// A new authority, and a certificate from it for `localhost` and `127.0.0.1`.
#[derive(Clone)]
pub struct Certs {
    /// For [`Builder::tls`](crate::Builder::tls).
    pub server_config: Arc<ServerConfig>,
    /// The authority, for a client's root store.
    pub ca_der: CertificateDer<'static>,
    /// The authority, for a file.
    pub ca_pem: String,
    /// `sha256/` and the base64 digest of the server certificate's public key.
    pub pin: String,
}

impl Certs {
    /// Makes new keys and certificates.
    pub fn generate() -> io::Result<Self> {
        Self::issue().map_err(io::Error::other)
    }

    fn issue() -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "Loopback relay test authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let mut leaf = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        leaf.distinguished_name.push(DnType::CommonName, "localhost");
        leaf.extended_key_usages.push(rcgen::ExtendedKeyUsagePurpose::ServerAuth);
        let leaf = leaf.signed_by(&key, &authority)?;

        Ok(Self {
            server_config: server_config(leaf.der(), &key)?,
            ca_der: authority.der().clone(),
            ca_pem: authority.pem(),
            pin: pin(&key),
        })
    }
}

pub(crate) fn server_config(
    leaf: &CertificateDer<'static>,
    key: &KeyPair,
) -> Result<Arc<ServerConfig>, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![leaf.clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    Ok(Arc::new(config))
}

pub(crate) fn pin(key: &KeyPair) -> String {
    format!("sha256/{}", BASE64_STANDARD.encode(Sha256::digest(key.subject_public_key_info())))
}
