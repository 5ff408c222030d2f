//! A loopback HTTP server that records each request and answers `{}`.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread,
};

/// What one request may hold, in all.
const MAX_REQUEST: u64 = 8 << 20;
const ANSWER: &[u8] =
    b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}";

pub(crate) struct Upstream {
    address: SocketAddr,
    requests: Receiver<String>,
    closed: Arc<AtomicBool>,
}

impl Upstream {
    pub(crate) fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (sender, requests) = mpsc::channel();
        let upstream = Self {
            address: listener.local_addr()?,
            requests,
            closed: Arc::default(),
        };
        let closed = Arc::clone(&upstream.closed);
        thread::spawn(move || {
            let open = |_: &_| !closed.load(Ordering::SeqCst);
            for stream in listener.incoming().take_while(open).flatten() {
                let sender = sender.clone();
                thread::spawn(move || converse(&stream, &sender));
            }
        });
        Ok(upstream)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests that have come since this was last asked. Each is recorded before it is answered.
    pub(crate) fn take(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

/// Serves one connection until it closes.
fn converse(mut stream: &TcpStream, requests: &Sender<String>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let request = read_request(&mut (&mut reader).take(MAX_REQUEST))?;
        let _ = requests.send(String::from_utf8_lossy(&request).into_owned());
        stream.write_all(ANSWER)?;
    }
}

/// The head as it came, and the body out of any chunks.
fn read_request(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let invalid = || io::Error::from(io::ErrorKind::InvalidData);
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        request.extend(line(reader)?);
    }
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut head = httparse::Request::new(&mut headers);
    head.parse(&request).map_err(|_| invalid())?;
    let header = |name: &str| {
        let found = head
            .headers
            .iter()
            .find(|h| h.name.eq_ignore_ascii_case(name));
        found.and_then(|header| str::from_utf8(header.value).ok())
    };
    let length = header("content-length").and_then(|length| length.parse().ok());
    if header("transfer-encoding").is_none() {
        reader.take(length.unwrap_or(0)).read_to_end(&mut request)?;
        return Ok(request);
    }
    loop {
        let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line(reader)?)
        else {
            return Err(invalid());
        };
        reader.take(size).read_to_end(&mut request)?;
        line(reader)?;
        if size == 0 {
            return Ok(request);
        }
    }
}

fn line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    match reader.read_until(b'\n', &mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line),
    }
}
