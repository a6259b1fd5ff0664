//! Connections: TLS, the token, the limit on a body, and replies that stream.

use std::{
    convert::Infallible,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use http_body_util::{BodyExt, Either, Full};
use hyper::{
    HeaderMap, Response, StatusCode,
    body::{Body, Bytes, Frame, Incoming},
    header::{self, HeaderName, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, mpsc},
    task::spawn_local,
    time::{sleep, timeout},
};

use super::{backend::Shared, credentials::Credentials, routes, status};
use crate::api::{ApiError, StatusReason};

/// The same as the real server's.
pub const LARGEST_BODY: usize = 3 << 20;
/// How long a client may take over its handshake or its body, or leave a watch unread.
const PATIENCE: Duration = Duration::from_secs(10);
/// Longer than Go's clients keep an idle connection, so that none sends a request just as it is closed.
const IDLE: Duration = Duration::from_secs(3600);

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

/// A request that has been read whole.
pub struct Request {
    pub head: hyper::http::request::Parts,
    pub body: Vec<u8>,
    /// Closes its connection.
    hang_up: Rc<Notify>,
}

impl Request {
    pub fn header(&self, name: HeaderName) -> &str {
        text_of(&self.head.headers, name)
    }

    /// A reply that goes on for as long as the other end of it is kept.
    pub fn stream(&self) -> (Stream, Reply) {
        let (sender, receiver) = mpsc::channel(1);
        let reply = with_type(Response::new(Either::Right(Chunks(receiver))), JSON);
        (Stream { sender, hang_up: self.hang_up.clone() }, reply)
    }
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub type Reply = Response<Either<Full<Bytes>, Chunks>>;

pub fn reply(code: u16, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Either::Left(Full::new(body.into())));
    *reply.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    with_type(reply, content_type)
}

pub fn json_reply(code: u16, json: &serde_json::Value) -> Reply {
    reply(code, JSON, format!("{json}\n"))
}

fn with_type(mut reply: Reply, content_type: &'static str) -> Reply {
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

/// Adds a header that kubectl and Helm print after `Warning:`.
pub fn warn(reply: &mut Reply, warning: &str) {
    // Clients refuse a reply with very many headers, or with very long ones.
    const MOST: usize = 50;
    const LONGEST: usize = 1000;
    let warning = warning[..warning.floor_char_boundary(LONGEST)].replace(char::is_control, " ");
    let quoted = format!("299 - \"{}\"", warning.replace('\\', r"\\").replace('"', "\\\""));
    if let Ok(value) = HeaderValue::try_from(quoted)
        && reply.headers().len() < MOST
    {
        reply.headers_mut().append(header::WARNING, value);
    }
}

pub struct Chunks(mpsc::Receiver<Bytes>);

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(context).map(|chunk| chunk.map(|bytes| Ok(Frame::data(bytes))))
    }
}

pub struct Stream {
    sender: mpsc::Sender<Bytes>,
    hang_up: Rc<Notify>,
}

impl Stream {
    /// Returns false if the client has gone, or has stopped reading and is now cut off.
    pub async fn send(&self, chunk: Vec<u8>) -> bool {
        let sent = timeout(PATIENCE, self.sender.send(chunk.into())).await;
        if sent.is_err() {
            self.hang_up.notify_one();
        }
        matches!(sent, Ok(Ok(())))
    }

    pub async fn closed(&self) {
        self.sender.closed().await;
    }
}

pub async fn listen(listener: TcpListener, credentials: Credentials, backend: Shared) {
    let credentials = Rc::new(credentials);
    loop {
        match listener.accept().await {
            Ok((socket, _)) => drop(spawn_local(converse(socket, credentials.clone(), backend.clone()))),
            // Too many files are open, which passes as clients leave.
            Err(_) => sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn converse(socket: TcpStream, credentials: Rc<Credentials>, backend: Shared) {
    let _ = socket.set_nodelay(true);
    let Ok(Ok(socket)) = timeout(PATIENCE, credentials.tls.accept(socket)).await else { return };
    let hang_up = Rc::new(Notify::new());
    let service = service_fn(|request| async {
        let reply = match admit(request, &credentials, &hang_up).await {
            Ok(request) => routes::answer(&backend, request).await,
            Err(error) => Err(error),
        };
        Ok::<_, Infallible>(reply.unwrap_or_else(|error| status::failure(&error)))
    });
    let mut builder = http1::Builder::new();
    let connection =
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE).serve_connection(TokioIo::new(socket), service);
    tokio::select! {
        _ = connection => {}
        () = hang_up.notified() => {}
    }
}

async fn admit(
    request: hyper::Request<Incoming>,
    credentials: &Credentials,
    hang_up: &Rc<Notify>,
) -> Result<Request, ApiError> {
    let (head, body) = request.into_parts();
    let admitted = match text_of(&head.headers, header::AUTHORIZATION) {
        "" => routes::is_public(head.uri.path()),
        authorization => credentials.accept(authorization),
    };
    let body = timeout(PATIENCE, read(body, if admitted { LARGEST_BODY } else { 0 })).await;
    if !admitted {
        return Err(ApiError::new(StatusReason::Unauthorized, "Unauthorized"));
    }
    let body = body.map_err(|_| ApiError::new(StatusReason::Timeout, "Timeout: the body did not arrive in time"))?;
    Ok(Request { head, body: body?, hang_up: hang_up.clone() })
}

/// Reads to the end even what it does not keep: most clients look at no reply until they have sent everything.
async fn read(mut body: Incoming, limit: usize) -> Result<Vec<u8>, ApiError> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| ApiError::new(StatusReason::BadRequest, error.to_string()))?;
        let data = frame.into_data().unwrap_or_default();
        length += data.len();
        if length <= limit {
            bytes.extend_from_slice(&data);
        }
    }
    if length > limit {
        let message = format!("Request entity too large: limit is {limit}");
        return Err(ApiError::new(StatusReason::RequestEntityTooLarge, message));
    }
    Ok(bytes)
}
