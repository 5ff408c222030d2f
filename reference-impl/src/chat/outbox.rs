//! The way out to a chat platform.

use std::sync::{Arc, Mutex};

use super::Address;
use crate::{Runtime, scope::Scope, system::lock};

/// Text on its way to a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// Where it goes.
    pub to: Address,
    /// Why it is sent.
    pub purpose: Purpose,
    /// The text, masked.
    pub text: String,
}

/// Why text is sent to a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// It is a piece of a reply that is still being written.
    Delta,
    /// It is a turn's whole reply.
    Reply,
    /// The agent [sent](Runtime::send) it by tool.
    Message,
    /// It is a cron job's report.
    Report,
    /// It asks for approval, and is [answered](Runtime::answer) by this id.
    Question(String),
}

type Listener = Arc<dyn Fn(&Delivery) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Outbox(Mutex<Vec<Listener>>);

impl Outbox {
    /// Sends masked `text` for `scope`.
    pub(crate) fn post(&self, scope: &Scope, purpose: &Purpose, text: &str) {
        // A listener may call the runtime, so no lock is held while it runs.
        let listeners = lock(&self.0).clone();
        for to in scope.parts().recipients(scope, purpose) {
            let delivery = Delivery {
                to,
                purpose: purpose.clone(),
                text: text.to_owned(),
            };
            listeners.iter().for_each(|listener| listener(&delivery));
        }
    }

    pub(crate) fn is_connected(&self) -> bool {
        !lock(&self.0).is_empty()
    }
}

impl Runtime {
    /// Connects a chat platform. `deliver` is called for everything that is sent from now on,
    /// on the sender's thread.
    pub fn on_delivery(&self, deliver: impl Fn(&Delivery) + Send + Sync + 'static) {
        lock(&self.chats.outbox.0).push(Arc::new(deliver));
    }
}
