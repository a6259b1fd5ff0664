//! The certificate and the token of one server, and the kubeconfig that holds them.

use std::{net::SocketAddr, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD, prelude::BASE64_URL_SAFE_NO_PAD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use subtle::ConstantTimeEq;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{self, ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer},
};

/// The first line of a kubeconfig of ours. No file without it is ever replaced.
pub const KUBECONFIG_HEADING: &str = "# Written by rollsim. It works until that server stops.";

/// They come from the system's random numbers, never from the seed.
pub struct Credentials {
    pub tls: TlsAcceptor,
    authority: String,
    token: String,
}

impl Credentials {
    pub fn generate() -> Result<Self, Box<dyn std::error::Error>> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "rollsim-ca");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        // Its key is dropped below, so it can sign nothing else.
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut server = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        server.distinguished_name.push(DnType::CommonName, "rollsim");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = server.signed_by(&key, &authority)?;

        #[allow(deprecated, reason = "it lacks post-quantum algorithms, which traffic on loopback does not need")]
        let provider = Arc::new(ring::default_provider());
        let mut token = [0; 32];
        provider.secure_random.fill(&mut token).map_err(rustls::Error::from)?;
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        let token = BASE64_URL_SAFE_NO_PAD.encode(token);
        Ok(Self { tls: Arc::new(config).into(), authority: authority.pem(), token })
    }

    /// Whether an `Authorization` header has the token.
    pub fn accept(&self, authorization: &str) -> bool {
        let (scheme, token) = authorization.split_once(' ').unwrap_or_default();
        scheme.eq_ignore_ascii_case("bearer") && token.as_bytes().ct_eq(self.token.as_bytes()).into()
    }

    pub fn kubeconfig(&self, address: SocketAddr) -> String {
        let (authority, token) = (BASE64_STANDARD.encode(&self.authority), &self.token);
        format!(
            r#"{KUBECONFIG_HEADING}
apiVersion: v1
kind: Config
current-context: rollsim
clusters:
- name: rollsim
  cluster:
    server: https://{address}
    certificate-authority-data: {authority}
users:
- name: rollsim
  user:
    token: "{token}"
contexts:
- name: rollsim
  context:
    cluster: rollsim
    user: rollsim
    namespace: default
"#
        )
    }
}
