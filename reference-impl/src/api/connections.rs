//! Accepts connections, and closes those of slow and idle clients.

use std::{collections::VecDeque, pin::pin, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustix::process::{Resource, getrlimit};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, timeout, timeout_at},
};

/// How long a client has to send a request's head, and then its body.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// After this, a connection gets to finish one more request. That ends one whose client never reads.
const LIFETIME: Duration = Duration::from_secs(60);
/// A younger connection is never closed to make room for another.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);
const MOST_CONNECTIONS: u64 = 1024;
/// Accepting fails while the process has no descriptor to spare.
const RETRY_DELAY: Duration = Duration::from_millis(50);

/// Serves `routes` until dropped.
pub(super) async fn serve(listener: TcpListener, routes: Router) -> ! {
    // The other half of the descriptors is for the runs.
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let limit = (descriptors / 2).clamp(1, MOST_CONNECTIONS) as usize;
    let mut tasks = JoinSet::new();
    let mut oldest_first: VecDeque<(Instant, AbortHandle)> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(RETRY_DELAY).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        oldest_first.retain(|(_, task)| !task.is_finished());
        if tasks.len() >= limit
            && let Some((opened, oldest)) = oldest_first.front()
            && (timeout_at(*opened + SHORTEST_LIFE, tasks.join_next()).await).is_err()
        {
            oldest.abort();
            tasks.join_next().await;
        }
        let task = tasks.spawn(serve_connection(stream, routes.clone()));
        oldest_first.push_back((Instant::now(), task));
    }
}

/// An error here is the client's, and ends only its connection.
async fn serve_connection(stream: TcpStream, routes: Router) {
    _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(REQUEST_TIMEOUT);
    let service = TowerToHyperService::new(routes);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    if timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        _ = timeout(2 * REQUEST_TIMEOUT, connection).await;
    }
}
