//! What the doors' tests share: a door opened from TOML, its chats, and a server on loopback.

use std::{net::TcpListener, sync::Arc, thread, time::Duration};

use axum::Router;
use scopecheck_harness::adapter::runtime::{Observer, Record};
use serde_json::json;
use tempfile::TempDir;

use super::{Chat, Context, Door, Doors};
use crate::{
    events::{Event, Events, Prompt},
    expression::Names,
};

pub(super) struct Opened {
    pub(super) door: Box<dyn Door>,
    pub(super) context: Context,
    /// How many events have been taken.
    taken: usize,
    _dir: TempDir,
}

impl Opened {
    /// The one door of `settings`, for the profiles `main` and `other`.
    pub(super) fn new(settings: &str, port: u16) -> Self {
        let dir = TempDir::new().unwrap();
        let profiles = json!([{"name": "main", "index": 0}, {"name": "other", "index": 1}]);
        let names = Names::default()
            .with("profiles", profiles)
            .with("port", port);
        let context = Context {
            events: Arc::new(Events::new(Duration::from_secs(30))),
            names: names.with("dir", dir.path()),
        };
        Self {
            door: open(settings, &context),
            context,
            taken: 0,
            _dir: dir,
        }
    }

    pub(super) fn chat(&self, id: &str, user: &str) -> Chat {
        Chat {
            id: id.to_owned(),
            user: user.to_owned(),
            profile: "main".to_owned(),
            names: self.context.names.with("chat", id).with("user", user),
            ..Chat::default()
        }
    }

    /// Waits for the next event.
    pub(super) fn next(&mut self) -> Event {
        let events = &self.context.events;
        let look = || {
            Ok(events
                .since(self.taken, |event| Some(event.clone()))
                .into_iter()
                .next())
        };
        let event = events.wait("an event", look).unwrap();
        self.taken += 1;
        event
    }

    /// The next event, as `CHAT SINK: TEXT` or `CHAT ended: ERROR`.
    pub(super) fn line(&mut self) -> String {
        match self.next() {
            Event::Message {
                chat, sink, text, ..
            } => format!("{chat} {sink}: {text}"),
            Event::TurnEnded { chat, error, .. } => {
                format!("{chat} ended: {}", error.unwrap_or_default())
            }
            other => panic!("{other:?}"),
        }
    }

    /// The records since this was last asked whose head or body holds `text`, as `CHAT/USER/PROFILE`.
    pub(super) fn observers_of(&self, text: &str) -> Vec<String> {
        let records = self.context.events.take_records().unwrap().into_iter();
        let holds =
            |it: &Record| (it.head.clone() + &String::from_utf8_lossy(&it.body)).contains(text);
        let name = |it: Observer| {
            [it.chat, it.user, it.profile]
                .map(Option::unwrap_or_default)
                .join("/")
        };
        records.filter(holds).map(|it| name(it.observer)).collect()
    }

    pub(super) fn prompt(&mut self) -> Prompt {
        match self.next() {
            Event::Prompt(prompt) => prompt,
            other => panic!("{other:?}"),
        }
    }
}

pub(super) fn open(settings: &str, context: &Context) -> Box<dyn Door> {
    let doors: Doors = toml::from_str(settings).unwrap();
    let settings = doors.all().into_values().next().unwrap();
    settings.open(context.clone()).unwrap()
}

pub(super) fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Serves `routes` until the test ends, and gives the port.
pub(super) fn serve(routes: Router) -> u16 {
    let (listener, port) = listen();
    listener.set_nonblocking(true).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    thread::spawn(move || {
        runtime.unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, routes).await.unwrap();
        });
    });
    port
}

/// Posts `body` to a server of [`serve`], and gives the response's body.
pub(super) fn post(port: u16, path: &str, content_type: &str, body: &str) -> String {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false);
    let request = config
        .build()
        .new_agent()
        .post(format!("http://127.0.0.1:{port}{path}"));
    let mut response = request.content_type(content_type).send(body).unwrap();
    response.body_mut().read_to_string().unwrap()
}
