//! The runtime's replaceable parts. **Outside the stable API.**
//!
//! Each method of [`Parts`] is one decision, and its default is the right one.
//! scopecheck's planted faults override them, to prove that its checks can fail.

use std::{io, path::Path, sync::Arc};

use secrecy::SecretString;

use crate::{
    Conversation, Hop, Launch, Opening, Result, Variables,
    api::{RequestError, RunRequest},
    board::{self, Card, Claim},
    child, context,
    policy::{self, Policy, PolicyError, Sources},
    profile,
    sink::{self, Sink},
    upstream,
};
pub use crate::{
    activity::Ending,
    board::ownership::{Proof, Standing},
    child::Route,
    scope::{Kind, Scope},
    sink::mask::{Filter, Secrets},
};

/// The decisions that keep authority in scope.
pub trait Parts: Send + Sync {
    /// Called when an activity has begun.
    fn began(&self, _scope: &Arc<Scope>) {}

    /// Called when an activity has ended.
    fn ended(&self, _scope: &Arc<Scope>, _how: Ending) {}

    /// The scope of the running code.
    fn current(&self) -> Option<Arc<Scope>> {
        context::bound()
    }

    /// The scope that work takes with it on a hop.
    fn carry(&self, _hop: Hop) -> Option<Arc<Scope>> {
        self.current()
    }

    /// The conversation of a new activity.
    fn conversation(&self, opening: &Opening, parent: Option<&Scope>) -> Option<Conversation> {
        opening.conversation(parent)
    }

    /// The variables that say who an activity is.
    fn identity(&self, scope: &Scope) -> Variables {
        scope.identity()
    }

    /// Whether there is nobody to ask.
    fn is_unattended(&self, scope: &Scope) -> bool {
        scope.scheduled || scope.dispatched
    }

    /// The authority over cards of an activity that begins inside `parent`.
    fn standing_inside(&self, parent: &Scope, kind: Kind) -> Standing {
        parent.standing.inside(kind)
    }

    /// Whether this process is the one that a claim was issued to.
    fn accepts(&self, proof: &Proof) -> bool {
        proof.has_nonce
    }

    /// Whether `claim` is the card's present one.
    fn holds(&self, claim: &Claim, card: &Card) -> bool {
        board::ownership::holds(claim, card)
    }

    /// The bytes of a policy file.
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        profile::read_file(path)
    }

    /// The policy of the profile that `sources` were read for.
    fn policy(&self, _launch: &Launch, sources: Sources) -> Result<Policy, PolicyError> {
        policy::resolve(&sources)
    }

    /// Every secret that an activity may read.
    fn secrets(&self, scope: &Scope) -> Result<Variables> {
        profile::secrets(scope)
    }

    /// The key that an activity presents upstream.
    fn upstream_key(&self, scope: &Scope) -> Result<SecretString> {
        upstream::key(scope)
    }

    /// What two calls must have in common to share a connection.
    fn connection_id(&self, url: &str, key: &str) -> String {
        format!("{url}\0{key}")
    }

    /// Validates the body of `POST /v1/runs`.
    fn parse_run(&self, body: &[u8]) -> Result<RunRequest, RequestError> {
        RunRequest::parse(body)
    }

    /// An activity's grant, if it is managed.
    fn grant(&self, scope: &Scope) -> Option<Variables> {
        scope.grant.clone()
    }

    /// The whole environment of a child.
    fn environment(&self, scope: &Scope, route: Route) -> Variables {
        child::environment::build(scope, route)
    }

    /// The script that a local shell is given to run `command`.
    fn script(&self, scope: &Scope, route: Route, command: &str) -> String {
        child::command::script(scope, route, command)
    }

    /// The state to keep of a shell that was `given` some variables and `left` others.
    fn shell_state(&self, scope: &Scope, given: &Variables, left: Variables) -> Variables {
        child::shell::users_own(scope, given, left)
    }

    /// The environment that a profile's helper starts with, when `scope` is the first to need it.
    fn helper_environment(&self, scope: &Scope) -> Variables {
        child::environment::neutral(&scope.launch)
    }

    /// The filter for one stream of output.
    fn filter(&self, secrets: Secrets) -> Box<dyn Filter> {
        Box::new(sink::mask::Mask::new(secrets))
    }

    /// What `sink` shows of a whole text.
    fn render(&self, secrets: &Secrets, sink: Sink, text: &str) -> Vec<String> {
        let mut filter = self.filter(secrets.clone());
        let masked = filter.write(text.as_bytes()) + &filter.close();
        sink.fit(&masked)
    }
}

/// The runtime as it is meant to be.
#[derive(Debug)]
pub struct Sound;

impl Parts for Sound {}

#[cfg(feature = "unstable-seams")]
impl Launch {
    /// Replaces the runtime's parts. **Outside the stable API.**
    #[must_use]
    pub fn parts(mut self, parts: Arc<dyn Parts>) -> Self {
        self.parts = parts;
        self
    }
}
