use std::collections::VecDeque;
use std::io::{self, BufRead, ErrorKind, Write};
use std::sync::{Arc, OnceLock};

use hermes_relay_core::connection::Failure;
use hermes_relay_core::host::{Pin, Route};
use hermes_relay_core::routes::Via;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, Error, OtherError,
    SignatureScheme,
};
use rustls_platform_verifier::Verifier;

/// The roots that a `wss` server's certificate must lead to: the system's, and any that are added.
///
/// The system's roots are loaded when the first `wss` route is dialled, and clones share them.
/// Nothing turns verification off.
#[derive(Clone, Default)]
pub struct Trust {
    extra_roots: Vec<CertificateDer<'static>>,
    verifier: Arc<OnceLock<Result<Arc<Verifier>, Error>>>,
}

/// The text holds no usable PEM certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it holds no PEM certificate, or a damaged one")]
pub struct InvalidRoots;

impl Trust {
    /// The system's roots and the certificates in `pem`.
    pub fn with_extra_roots(pem: &str) -> Result<Self, InvalidRoots> {
        let roots = CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes());
        let extra_roots = roots.collect::<Result<Vec<_>, _>>().ok().filter(|roots| !roots.is_empty());
        Ok(Self { extra_roots: extra_roots.ok_or(InvalidRoots)?, verifier: Arc::default() })
    }

    fn config(&self, route: &Route) -> Result<ClientConfig, Error> {
        let provider: Arc<CryptoProvider> = Arc::new(aws_lc_rs::default_provider());
        let load =
            || Verifier::new_with_extra_roots(self.extra_roots.clone(), Arc::clone(&provider)).map(Arc::new);
        let anchor = match (&route.via, route.pin) {
            (Via::Direct, pin) => Anchor::Roots(self.verifier.get_or_init(load).clone()?, pin),
            (_, Some(pin)) => Anchor::Key(pin),
            (_, None) => return Err(Error::General("a Secure Link route needs a pin".into())),
        };
        let verifier = Pinned { anchor, algorithms: provider.signature_verification_algorithms };
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        // A resumed session shows no certificate, and every handshake has to.
        config.resumption = Resumption::disabled();
        Ok(config)
    }
}

pub(crate) struct Tls(Box<ClientConnection>);

impl Tls {
    pub(crate) fn new(route: &Route, trust: &Trust) -> Result<Self, Failure> {
        let name = ServerName::try_from(route.url.host().to_owned());
        let name = name.map_err(|error| Failure::Unreachable(error.to_string()))?;
        let connection = trust.config(route).and_then(|config| ClientConnection::new(Arc::new(config), name));
        connection.map(Box::new).map(Self).map_err(|error| Failure::Untrusted(error.to_string()))
    }

    pub(crate) fn pin(&self) -> Option<Pin> {
        pin_of(self.0.peer_certificates()?.first()?).ok()
    }

    pub(crate) fn wants_write(&self) -> bool {
        self.0.wants_write()
    }

    pub(crate) fn decrypt(&mut self, mut records: &[u8], plain: &mut VecDeque<u8>) -> Result<(), Failure> {
        while !records.is_empty() {
            let taken = self.0.read_tls(&mut records).map_err(|error| Failure::Lost(error.to_string()))?;
            let processed = self.0.process_new_packets();
            let mut reader = self.0.reader();
            while let Ok(chunk @ [_, ..]) = reader.fill_buf() {
                let length = chunk.len();
                plain.extend(chunk);
                reader.consume(length);
            }
            if processed.map_err(|error| self.explain(error))?.peer_has_closed() || taken == 0 {
                return Err(Failure::Lost("the relay hung up".into()));
            }
        }
        Ok(())
    }

    /// Nothing of `plain` leaves before the server has passed its checks: rustls holds it until then.
    pub(crate) fn encrypt(&mut self, plain: &mut VecDeque<u8>, stream: &mut impl Write) -> io::Result<()> {
        loop {
            let taken = self.0.writer().write(plain.as_slices().0)?;
            plain.drain(..taken);
            if !self.0.wants_write() {
                return Ok(());
            }
            if self.0.write_tls(stream)? == 0 {
                return Err(ErrorKind::WriteZero.into());
            }
        }
    }

    fn explain(&self, error: Error) -> Failure {
        match error {
            Error::Other(ref other) if let Some(cause) = other.0.downcast_ref::<Failure>() => cause.clone(),
            Error::InvalidCertificate(
                why @ (CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. }),
            ) => Failure::Untrusted(format!("{why}; check this machine's clock")),
            Error::InvalidCertificate(why) => Failure::Untrusted(why.to_string()),
            Error::InvalidMessage(_) if self.0.is_handshaking() => {
                Failure::NotARelay("it does not speak TLS here; check wss:// against ws://".into())
            }
            error => Failure::Lost(error.to_string()),
        }
    }
}

/// Checks the chain and the name, and then the pin, inside the handshake that will carry the credential.
#[derive(Debug)]
struct Pinned {
    anchor: Anchor,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
enum Anchor {
    Roots(Arc<Verifier>, Option<Pin>),
    /// Secure Link's certificate is self-signed and marked as a CA's, so no chain would accept it as a leaf.
    Key(Pin),
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let pin = match &self.anchor {
            Anchor::Roots(roots, pin) => {
                roots.verify_server_cert(leaf, intermediates, name, ocsp, now).map(|_| *pin)
            }
            Anchor::Key(pin) => {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name).map(|()| Some(*pin))
            }
        };
        match (pin?, pin_of(leaf)?) {
            (Some(pinned), found) if pinned != found => {
                Err(OtherError(Arc::new(Failure::KeyChanged { pinned, found })).into())
            }
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::default_provider()
        .secure_random
        .fill(&mut bytes)
        .expect("the system has a source of randomness");
    bytes
}

fn pin_of(certificate: &CertificateDer<'_>) -> Result<Pin, Error> {
    let parsed = ParsedCertificate::try_from(certificate)?;
    Ok(Pin::of(&parsed.subject_public_key_info()))
}
