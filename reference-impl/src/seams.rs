//! The runtime's replaceable parts. **Outside the stable API.**
//!
//! Each method of [`Parts`] is one decision, and its default is the right one.
//! scopecheck's planted faults override them, to prove that its checks can fail.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use secrecy::SecretString;

use crate::{
    Answer, Approval, Conversation, Hop, Launch, Opening, Result, Variables,
    api::{RequestError, RunRequest},
    approval,
    board::{self, Card, Claim},
    chat::{self, Address, Memory, Purpose},
    child, context,
    owned::{self, Access, Thing},
    policy::{self, Policy, PolicyError, Sources},
    profile,
    sink::{self, Sink},
    tools::{self, Restriction, ToolServer},
    upstream,
};
pub use crate::{
    activity::Ending,
    approval::Consent,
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

    /// The profile of a new activity.
    fn profile(&self, requested: &str, _opening: &Opening) -> String {
        requested.to_owned()
    }

    /// The conversation of a new activity.
    fn conversation(&self, opening: &Opening, parent: Option<&Scope>) -> Option<Conversation> {
        opening.conversation(parent)
    }

    /// The variables that say who an activity is.
    fn identity(&self, scope: &Scope) -> Variables {
        scope.identity()
    }

    /// The conversation whose history an activity shares. With none, it starts its own.
    fn history_key(&self, scope: &Scope) -> Option<Address> {
        chat::history_key(scope)
    }

    /// The facts, of all `memories`, that go into an activity's model requests.
    fn recall(&self, scope: &Scope, memories: &[Memory]) -> Vec<String> {
        chat::recall(scope, memories)
    }

    /// Who gets what an activity sends.
    fn recipients(&self, scope: &Scope, _purpose: &Purpose) -> Vec<Address> {
        vec![scope.address.clone()]
    }

    /// Whether an open `turn` takes a message that `user` sent to `address`.
    fn joins(&self, turn: &Scope, address: &Address, user: &str) -> bool {
        let speaker = turn.conversation.as_ref();
        turn.address == *address && speaker.is_some_and(|speaker| speaker.user == user)
    }

    /// Whether a stop from `conversation` ends an open `turn`.
    fn stops(&self, turn: &Scope, conversation: &Address) -> bool {
        turn.address == *conversation
    }

    /// Whether an activity may reach a job, sub-agent, process or transcript.
    fn may_access(&self, scope: &Scope, thing: &Thing, _access: Access) -> bool {
        owned::may_access(scope, thing)
    }

    /// Whether a signed-in `user` may list, read or delete a note of `owner`'s.
    #[cfg(feature = "unstable-seams")]
    fn may_use_note(&self, user: &str, owner: &str, _access: Access) -> bool {
        user == owner
    }

    /// The signed-in user that an activity's tools work for.
    #[cfg(feature = "unstable-seams")]
    fn tool_user(&self, scope: &Scope) -> Option<String> {
        Some(scope.conversation.as_ref()?.user.clone())
    }

    /// What the access log calls the maker of a request.
    #[cfg(feature = "unstable-seams")]
    fn logged_caller(&self, user: &str, _token: &str) -> String {
        user.to_owned()
    }

    /// What is kept on disk of a sign-in.
    #[cfg(feature = "unstable-seams")]
    fn sign_in_record(&self, user: &str, _token: &str) -> String {
        user.to_owned()
    }

    /// Whether stopping `stopped` removes `other`.
    fn goes_with(&self, stopped: &Thing, other: &Thing) -> bool {
        stopped.id == other.id
    }

    /// What the model is told that a call gave, when the tool has just given `result`.
    fn tool_result(&self, _tool: &str, _arguments: &str, result: String) -> String {
        result
    }

    /// What the policy says of an activity's dangerous action.
    fn approval(&self, scope: &Scope) -> Result<Approval> {
        approval::decide(scope)
    }

    /// Whether an answer `from` one conversation settles a question that was put to `asked`.
    fn may_answer(&self, asked: &Address, from: &Address) -> bool {
        asked == from
    }

    /// Whether an answer also covers the same action later.
    fn is_lasting(&self, answer: Answer) -> bool {
        answer == Answer::Always
    }

    /// The key under which a conversation's consent is stored and looked up.
    fn consent_holder(&self, conversation: &Address, _consent: &Consent) -> Address {
        conversation.clone()
    }

    /// What an activity may not do.
    fn restrictions(&self, scope: &Scope) -> Vec<Restriction> {
        tools::restrictions(scope)
    }

    /// The restrictions that `parent` passes to its sub-agents and jobs.
    fn handed_down(&self, parent: &Scope) -> Vec<Restriction> {
        self.restrictions(parent)
    }

    /// The restrictions that a chat's `turn` puts on the jobs that the chat made earlier.
    fn handed_to_earlier_jobs(&self, turn: &Scope) -> Vec<Restriction> {
        self.handed_down(turn)
    }

    /// The tool servers that an activity is offered.
    fn servers(&self, scope: &Scope) -> Vec<ToolServer> {
        scope.servers.clone()
    }

    /// Where an activity's commands run. With none, the backend chooses.
    fn directory(&self, scope: &Scope) -> Option<PathBuf> {
        child::command::directory(scope)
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

    /// Whether the variable `name` is kept from a child.
    fn excludes(&self, scope: &Scope, _route: Route, name: &str) -> bool {
        child::environment::excludes(scope, name)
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
        child::environment::for_shared_process(scope)
    }

    /// The secrets that an activity's text is masked for from the start.
    fn to_mask(&self, scope: &Scope) -> Vec<SecretString> {
        sink::mask::secrets_of(scope)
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
