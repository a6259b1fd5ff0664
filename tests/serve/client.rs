//! A client that sends exactly what it is given, however wrong that is.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use tokio_rustls::rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    pki_types::{CertificateDer, pem::PemObject},
};

pub type Connection = BufReader<StreamOwned<ClientConnection, TcpStream>>;

pub struct Client {
    pub address: String,
    pub token: String,
    tls: Arc<ClientConfig>,
}

pub struct Reply {
    pub code: u16,

    pub body: Connection,
}

impl Client {
    pub fn new(kubeconfig: &str) -> Self {
        let value = |key| kubeconfig.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap().trim_matches('"');
        let authority = BASE64_STANDARD.decode(value("certificate-authority-data: ")).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&authority).unwrap()).unwrap();
        #[allow(deprecated, reason = "it lacks post-quantum algorithms, as the server does")]
        let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth().into();
        Self { address: value("server: https://").into(), token: value("token: ").into(), tls }
    }

    pub fn connect(&self) -> Connection {
        let socket = TcpStream::connect(&self.address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let tls = ClientConnection::new(self.tls.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        BufReader::new(StreamOwned::new(tls, socket))
    }

    /// It speaks HTTP/1.0, in which a body simply ends with the connection. A header that is given wins over the usual one.
    pub fn open(&self, method: &str, path: &str, header: &str, body: &[u8]) -> Reply {
        let usual = format!("Authorization: Bearer {}\r\nContent-Type: application/json", self.token);
        let headers = [header, &usual].join("\r\n");
        let head =
            format!("{method} {path} HTTP/1.0\r\n{}\r\nContent-Length: {}\r\n\r\n", headers.trim_start(), body.len());
        let (mut connection, mut headers) = (self.connect(), String::new());
        connection.get_mut().write_all(&[head.as_bytes(), body].concat()).unwrap();
        while !headers.ends_with("\r\n\r\n") {
            assert_ne!(connection.read_line(&mut headers).unwrap(), 0, "no reply to {method} {path}");
        }
        Reply { code: headers[9..12].parse().unwrap(), body: connection }
    }

    /// A request that must succeed. A patch is a merge patch.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: Value) -> Value {
        let header = if method == "PATCH" { "Content-Type: application/merge-patch+json" } else { "" };
        let reply = self.open(method, path, header, body.to_string().as_bytes());
        let (code, json) = (reply.code, reply.json());
        assert!(code < 300, "{method} {path}: {json}");
        json
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, Value::Null)
    }

    pub fn watch(&self, path: &str, query: &str) -> impl Iterator<Item = Value> + use<> {
        let reply = self.open("GET", &format!("{path}?watch=1&{query}"), "", b"");
        reply.body.lines().map_while(Result::ok).map_while(|line| line.parse().ok())
    }
}

impl Reply {
    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    pub fn json(self) -> Value {
        self.text().parse().unwrap()
    }
}
