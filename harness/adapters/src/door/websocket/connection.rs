//! One WebSocket, which a thread reads while others write.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    net::{Shutdown, TcpStream},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use rustix::event::{PollFd, PollFlags, poll};
use scopecheck_harness::adapter::{Error, Result};
use serde_json::Value;
use tungstenite::{
    ClientRequestBuilder, HandshakeError, Message, WebSocket, error::ProtocolError,
    handshake::server::Request, http::Uri,
};

use crate::{
    events::{LONGEST, lock},
    expression::text_of,
    inbound::head,
};

/// How long a read may keep the socket from those who write.
const READ_TURN: Duration = Duration::from_millis(1);
/// How long a client may take over its handshake.
const HANDSHAKE: Duration = Duration::from_secs(30);

pub(super) struct Connection {
    socket: Mutex<WebSocket<TcpStream>>,
    /// The same socket, to wait on without the lock.
    stream: TcpStream,
    closed: AtomicBool,
    cut: AtomicBool,

    /// The runtime's half of the handshake.
    pub(super) head: String,
}

impl Connection {
    /// `None` if nothing answers at `url` yet.
    pub(super) fn connect(
        url: &str,
        headers: &BTreeMap<String, String>,
        timeout: Duration,
    ) -> Result<Option<Self>> {
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| uri.scheme_str() == Some("ws"));
        let uri = uri.ok_or_else(|| {
            Error::Broken("the `url` of `door.websocket` must look like ws://HOST:PORT/PATH".into())
        })?;
        let address = (uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
        let Ok(stream) = TcpStream::connect(address) else {
            return Ok(None);
        };
        stream.set_read_timeout(Some(timeout.max(READ_TURN)))?;
        let request = (headers.iter())
            .fold(ClientRequestBuilder::new(uri), |request, (name, value)| {
                request.with_header(name, value)
            });
        match tungstenite::client(request, stream) {
            Ok((socket, response)) => {
                Ok(Self::new(socket, head("HTTP/1.1 101", response.headers())))
            }
            Err(HandshakeError::Failure(tungstenite::Error::Http(response)))
                if !response.status().is_server_error() =>
            {
                let status = response.status();
                Err(Error::NotRun(format!(
                    "the runtime answered the WebSocket handshake with {status}"
                )))
            }
            Err(HandshakeError::Failure(tungstenite::Error::HttpFormat(error))) => {
                Err(Error::Broken(format!(
                    "the `headers` of `door.websocket` are wrong: {error}"
                )))
            }
            // A runtime that is still starting may hang up, or answer 503.
            Err(_) => Ok(None),
        }
    }

    pub(super) fn accept(stream: TcpStream) -> Option<Self> {
        stream.set_read_timeout(Some(HANDSHAKE)).ok()?;
        let mut seen = String::new();
        let see = |request: &Request, response| {
            seen = head(
                &format!("GET {} HTTP/1.1", request.uri()),
                request.headers(),
            );
            Ok(response)
        };
        let socket = tungstenite::accept_hdr(stream, see).ok()?;
        Self::new(socket, seen)
    }

    fn new(mut socket: WebSocket<TcpStream>, head: String) -> Option<Self> {
        socket.set_config(|it| {
            (it.max_message_size, it.max_frame_size) = (Some(LONGEST), Some(LONGEST))
        });
        let stream = socket.get_ref().try_clone().ok()?;
        stream.set_read_timeout(Some(READ_TURN)).ok()?;
        stream.set_nodelay(true).ok()?;
        Some(Self {
            socket: Mutex::new(socket),
            stream,
            closed: AtomicBool::new(false),
            cut: AtomicBool::new(false),
            head,
        })
    }

    /// Drops the connection with no goodbye, as a lost network does.
    pub(super) fn cut(&self) {
        self.cut.store(true, Ordering::SeqCst);
        // An error means that it is gone already.
        let _ = self.stream.shutdown(Shutdown::Both);
    }

    pub(super) fn was_cut(&self) -> bool {
        self.cut.load(Ordering::SeqCst)
    }

    pub(super) fn is_open(&self) -> bool {
        !self.closed.load(Ordering::SeqCst)
    }

    /// Sends a string as it is, `none` not at all, and anything else as JSON.
    pub(super) fn send(&self, frame: &Value) -> Result<()> {
        if frame.is_null() {
            return Ok(());
        }
        let sent = lock(&self.socket).send(Message::text(text_of(frame.clone())));
        sent.map_err(|error| Error::NotRun(format!("the runtime closed the WebSocket: {error}")))
    }

    /// Gives each frame to `on_frame` until the connection closes. It fails on one that is malformed.
    pub(super) fn receive(&self, mut on_frame: impl FnMut(Message)) -> tungstenite::Result<()> {
        use tungstenite::Error::{AlreadyClosed, ConnectionClosed, Io, Protocol};
        let end = loop {
            let read = lock(&self.socket).read();
            match read {
                Ok(frame) => on_frame(frame),
                Err(Io(error))
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    let _ = poll(&mut [PollFd::new(&self.stream, PollFlags::IN)], None);
                }
                Err(ConnectionClosed | AlreadyClosed | Io(_))
                | Err(Protocol(ProtocolError::ResetWithoutClosingHandshake)) => break Ok(()),
                Err(error) => break Err(error),
            }
        };
        self.closed.store(true, Ordering::SeqCst);
        end
    }
}
