use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::{self, Body},
    extract::{Path, Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::{net::TcpListener, time::timeout};

use super::connections::{self, REQUEST_TIMEOUT};
use crate::{
    Activity, Error, Opening, Result, Runtime,
    activity::Ending,
    error::Doing,
    sink::Outlet,
    system::{lock, random_id},
};

/// Room for a long input beside a full grant with every character escaped.
const MAX_BODY_BYTES: usize = 4 << 20;
/// The status of an older run is forgotten.
const REMEMBERED_RUNS: usize = 1000;

/// The API, listening on loopback. Every request needs `Authorization: Bearer TOKEN`.
///
/// ```no_run
/// use scopecheck_reference::{Launch, Runtime, api::Server};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), scopecheck_reference::Error> {
/// let runtime = Runtime::new(Launch::new("/srv/agent", "main", std::env::vars()))?;
/// let server = Server::bind(8642, None).await?;
/// println!("Authorization: Bearer {}", server.token());
/// server.serve(runtime, |run, input| run.finish(&format!("You said: {input}"))).await
/// # }
/// ```
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: SecretString,
    check_input: CheckInput,
}

type CheckInput = fn(&str) -> Result<(), String>;

struct Api {
    check_input: CheckInput,
    runtime: Runtime,
    token: SecretString,
    agent: Box<dyn Fn(Activity, String) + Send + Sync>,
    runs: Mutex<BTreeMap<u64, Outlet>>,
}

impl Server {
    /// Listens on `127.0.0.1:port`. Port 0 picks a free one, and no `token` a random one.
    pub async fn bind(port: u16, token: Option<&str>) -> Result<Self> {
        let token = match token {
            Some(token) => token.to_owned(),
            None => random_id("")? + &random_id("")?,
        };
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let message = "the bearer token must be one word of printable ASCII";
            return Err(Error::Invalid(message.into()));
        }
        let listening = format!("listen on port {port}");
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = bound.doing(&listening)?;
        Ok(Self {
            address: listener.local_addr().doing(&listening)?,
            listener,
            token: token.into(),
            check_input: |_| Ok(()),
        })
    }

    /// Answers 400, and begins no run, when `check` says why the agent could not take an input.
    #[must_use]
    pub fn check_input(mut self, check: fn(&str) -> Result<(), String>) -> Self {
        self.check_input = check;
        self
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The bearer token that requests must present.
    pub fn token(&self) -> &str {
        self.token.expose_secret()
    }

    /// Serves until dropped. Each run that begins goes to `agent` with its
    /// input, before the request is answered; so `agent` should spawn long work.
    pub async fn serve(
        self,
        runtime: Runtime,
        agent: impl Fn(Activity, String) + Send + Sync + 'static,
    ) -> Result<()> {
        let api = Arc::new(Api {
            check_input: self.check_input,
            runtime,
            token: self.token,
            agent: Box::new(agent),
            runs: Mutex::default(),
        });
        let routes = Router::new()
            .route("/v1/runs", post(start))
            .route("/v1/runs/{id}", get(report))
            .layer(middleware::from_fn_with_state(Arc::clone(&api), authorize))
            .with_state(api);
        connections::serve(self.listener, routes).await
    }
}

async fn authorize(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let presented = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    if presented.is_some_and(|(_, token)| same(token, api.token.expose_secret())) {
        return next.run(request).await;
    }
    let refusal = problem(
        StatusCode::UNAUTHORIZED,
        "the bearer token is missing or wrong",
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

async fn start(State(api): State<Arc<Api>>, body: Body) -> Response {
    let Ok(body) = timeout(REQUEST_TIMEOUT, body::to_bytes(body, MAX_BODY_BYTES)).await else {
        let message = format!("the body did not arrive within {REQUEST_TIMEOUT:?}");
        return problem(StatusCode::REQUEST_TIMEOUT, message);
    };
    let Ok(body) = body else {
        let message = format!("the body is cut short, or over {MAX_BODY_BYTES} bytes");
        return problem(StatusCode::BAD_REQUEST, message);
    };
    let request = match api.runtime.parts().parse_run(&body) {
        Ok(request) => request,
        Err(error) => return problem(StatusCode::BAD_REQUEST, error),
    };
    let input = request.input().to_owned();
    if let Err(why) = (api.check_input)(&input) {
        return problem(StatusCode::BAD_REQUEST, why);
    }
    let warnings = request.warnings().to_vec();
    let launch_profile = api.runtime.launch().profile();
    let profile = request.profile().unwrap_or(launch_profile).to_owned();
    let run = match api.runtime.begin(&profile, Opening::Run(request)) {
        Ok(run) => run,
        Err(error @ Error::Invalid(_)) => return problem(StatusCode::BAD_REQUEST, error),
        Err(error) => return problem(StatusCode::INTERNAL_SERVER_ERROR, error),
    };
    let id = api.remember(run.outlet());
    (api.agent)(run, input);
    let mut started = json!({ "run_id": format!("run_{id}"), "status": "started" });
    if !warnings.is_empty() {
        started["warnings"] = warnings.into();
    }
    (StatusCode::ACCEPTED, Json(started)).into_response()
}

async fn report(State(api): State<Arc<Api>>, Path(id): Path<String>) -> Response {
    let number = id.strip_prefix("run_").and_then(|n| n.parse().ok());
    let Some(run) = number.and_then(|number| lock(&api.runs).get(&number).cloned()) else {
        return problem(StatusCode::NOT_FOUND, "there is no such run");
    };
    let (ending, output) = run.scope.streams.status();
    let status = match ending {
        None => "running",
        Some(Ending::Finished) => "completed",
        Some(Ending::Failed) => "failed",
        Some(Ending::Cancelled) => "cancelled",
    };
    Json(json!({ "run_id": id, "status": status, "output": output })).into_response()
}

impl Api {
    fn remember(&self, run: &Outlet) -> u64 {
        let mut runs = lock(&self.runs);
        let id = runs.last_key_value().map_or(1, |(last, _)| last + 1);
        runs.insert(id, run.clone());
        if runs.len() > REMEMBERED_RUNS {
            runs.pop_first();
        }
        id
    }
}

fn problem(status: StatusCode, message: impl ToString) -> Response {
    let body = json!({ "error": { "message": message.to_string() } });
    (status, Json(body)).into_response()
}

/// Compares in a time that does not depend on where the two differ.
fn same(presented: &str, token: &str) -> bool {
    let pairs = presented.bytes().zip(token.bytes());
    let difference = pairs.fold(0, |difference, (a, b)| difference | (a ^ b));
    presented.len() == token.len() && difference == 0
}
