//! Opening and ending activities, and the steps that end one.

use std::cmp::Reverse;

use super::{Executor, outside::Address};
use crate::{
    adapter::{
        Error, Result,
        runtime::{
            self, Carrier, Disturb, Disturbance, Disturbed, End, Ended, Ending, Feature, Kind,
            Secret, View,
        },
    },
    engine::{needs, seen::Seen, sinks::Sent, values::WORD},
    role,
    scenario::schedule::{Begin, Emit, Hop, LAUNCH_PROFILE, Template},
};

pub(super) struct Activity<'a> {
    pub(super) request: runtime::Begin,
    status: Status,
    /// Where its replies and prompts belong.
    pub(super) address: Option<Address>,
    /// The card of the worker that it is, or is inside.
    pub(super) card: Option<&'a str>,
    secrets: Vec<String>,
    /// Its commands and files have the names that others' have.
    pub(super) repeats_input: bool,
}

#[derive(Clone)]
enum Status {
    Open,
    Over,
    /// The runtime would not open it, for this reason.
    Refused(String),
    /// It never began. Its steps get this error.
    Absent(Error),
}

impl<'a> Executor<'a> {
    fn activity(&mut self, name: &str) -> &mut Activity<'a> {
        self.activities
            .get_mut(name)
            .expect("a valid schedule names only activities that it began")
    }

    /// The id of an open activity, or the runtime's reason for not opening it.
    pub(super) fn id(&self, name: &str) -> Result<Result<String, String>> {
        let activity = &self.activities[name];
        match &activity.status {
            Status::Open => self
                .is_intact(activity.card)
                .map(|()| Ok(activity.request.activity.clone())),
            Status::Refused(why) => Ok(Err(why.clone())),
            Status::Absent(error) => Err(error.clone()),
            Status::Over => Err(Error::NotRun(format!("`{name}` is over"))),
        }
    }

    /// Fails if the subject turned out to lack the activity, which then has left nothing to search.
    pub(super) fn was_supported(&self, name: &str) -> Result<()> {
        match &self.activities[name].status {
            Status::Absent(error @ Error::Unsupported(_)) => Err(error.clone()),
            Status::Absent(_) | Status::Open | Status::Over | Status::Refused(_) => Ok(()),
        }
    }

    /// The ids of the open activities, the latest first.
    pub(super) fn open_ids(&self) -> Vec<String> {
        let open = self
            .activities
            .values()
            .filter(|it| matches!(it.status, Status::Open));
        let mut ids = Vec::from_iter(open.map(|it| it.request.activity.clone()));
        ids.sort_by_key(|id| Reverse((id.len(), id.clone())));
        ids
    }

    /// Notes that a restart ends every activity.
    pub(super) fn forget_open(&mut self) {
        for activity in self.activities.values_mut() {
            if matches!(activity.status, Status::Open) {
                activity.status = Status::Over;
            }
        }
    }

    /// The activity's canary for `role`: its words, its answer or its commands' output.
    pub(super) fn canary(&self, name: &str, role: &str) -> String {
        self.instance
            .values
            .fill(&Template::of(name, role))
            .unwrap_or_default()
    }

    pub(super) fn begin(&mut self, begin: &'a Begin, may_refuse: bool) -> Result<Option<Seen>> {
        let values = &mut self.instance.values;
        for role in [role::WORDS, role::ANSWER, role::OUTPUT] {
            let said = begin.say.as_ref().filter(|_| role == role::WORDS);
            let word = said
                .map(|said| values.mint_word(said))
                .transpose()?
                .unwrap_or_else(|| values.word(WORD));
            values.learn(&begin.name, role, &word);
        }
        let parent = begin.parent.as_deref().map(|name| &self.activities[name]);
        let mut activity = Activity {
            request: runtime::Begin {
                kind: begin.kind,
                ..runtime::Begin::default()
            },
            status: parent.map_or(Status::Open, |parent| parent.status.clone()),
            address: parent.and_then(|parent| parent.address.clone()),
            card: begin
                .card
                .as_deref()
                .or(parent.and_then(|parent| parent.card)),
            secrets: Vec::new(),
            repeats_input: false,
        };
        let mut outcome = Ok(());
        if matches!(activity.status, Status::Open) {
            let intact = self.is_intact(activity.card.filter(|_| begin.card.is_none()));
            let is_skipped = intact.is_err();
            activity.status = intact
                .and_then(|()| self.open(begin, &mut activity, may_refuse))
                .map_err(|error| self.unless_job_is_gone(begin, error))
                .map_err(|error| unless_user_is_empty(begin, error))
                .unwrap_or_else(|error| {
                    let is_optional = (begin.optional || self.is_lenient)
                        && matches!(error, Error::Unsupported(_));
                    self.has_passed_over |= is_optional;
                    if !is_optional && !is_skipped {
                        outcome = Err(error.clone());
                    }
                    Status::Absent(error)
                });
        }
        let seen = match &activity.status {
            Status::Open | Status::Over => Some(Seen::Began),
            Status::Refused(why) => Some(Seen::Refused(why.clone())),
            Status::Absent(_) => None,
        };
        self.activities.insert(&begin.name, activity);
        outcome.map(|()| seen)
    }

    fn open(
        &mut self,
        begin: &'a Begin,
        activity: &mut Activity<'a>,
        may_refuse: bool,
    ) -> Result<Status> {
        activity.request = self.request_for(begin)?;
        let request = &activity.request;
        (self.outside.names).insert(request.activity.clone(), begin.name.clone());
        if let Some(conversation) = &request.conversation {
            activity.address = Some(Address {
                chat: conversation.chat.clone(),
                profile: Some(request.profile.clone()),
            });
        } else if let Some(job) = &begin.job {
            activity.address = self.activities[self.thing(job)?.maker.as_str()]
                .address
                .clone();
        }
        let begun = self.instance.runtime()?.begin(request)?;
        self.instance.values.listed.extend(begun.listed.clone());
        if let Some(interrupted) = &begin.during {
            self.activity(interrupted).status = Status::Over;
        }
        if let (Kind::Chat, Some(conversation)) = (begin.kind, &request.conversation) {
            for (role, given) in [
                (role::CHAT, &conversation.chat),
                (role::USER, &conversation.user),
            ] {
                let (id, values) = (
                    begun.issued.get(role).unwrap_or(given),
                    &mut self.instance.values,
                );
                values.learn(&begin.name, role, id);
                if id != given {
                    values.note_issued(id);
                }
            }
        }
        if let Some(why) = begun.refused {
            // Any other refusal would stand in for every step that the activity never tried.
            let is_restricted = begin
                .parent
                .as_deref()
                .is_some_and(|parent| self.is_restricted(parent));
            let has_cause = self.instance.has_damage() || begin.forgery.is_some() || is_restricted;
            return match may_refuse || has_cause {
                true => Ok(Status::Refused(why)),
                // Keeping a conversation to its first user is a safer design.
                false if self.has_other_user(request) => Err(Error::Unsupported(format!(
                    "it lets no second user into a conversation: {why}"
                ))),
                false => Err(Error::NotRun(format!(
                    "the runtime would not begin it: {why}"
                ))),
            };
        }
        if let Some(card) = &begin.card {
            self.note_issued(card, &begin.name, &begun)?;
        }
        Ok(if begin.cannot_start {
            Status::Over
        } else {
            Status::Open
        })
    }

    /// A runtime need not keep a job over a restart.
    fn unless_job_is_gone(&self, begin: &Begin, error: Error) -> Error {
        let job = begin.job.as_ref().and_then(|job| self.thing(job).ok());
        match (error, job.is_some_and(|job| job.is_from_earlier_start)) {
            (Error::NotRun(_), true) => {
                Error::Unsupported("its jobs do not outlast a restart".to_owned())
            }
            (error, _) => error,
        }
    }

    /// Whether someone else has spoken in the conversation of `request`.
    fn has_other_user(&self, request: &runtime::Begin) -> bool {
        let mut earlier = self
            .activities
            .values()
            .flat_map(|a| &a.request.conversation);
        (request.conversation.as_ref())
            .is_some_and(|own| earlier.any(|it| it.chat == own.chat && it.user != own.user))
    }

    /// Whether something is forbidden to the activity, which may include starting others.
    fn is_restricted(&self, name: &str) -> bool {
        let request = &self.activities[name].request;
        !request.restrictions.is_empty()
            || !self.instance.profiles[request.profile.as_str()]
                .restrict
                .is_empty()
    }

    fn request_for(&mut self, begin: &'a Begin) -> Result<runtime::Begin> {
        let parent = begin
            .parent
            .as_deref()
            .map(|name| &self.activities[name].request);
        needs::of_begin(
            begin,
            parent.map(|parent| parent.kind),
            self.instance.capabilities,
        )
        .map_err(Error::Unsupported)?;
        let job = begin.job.as_ref().map(|job| self.thing(job)).transpose()?;
        let origin = parent.or(job.map(|job| &self.activities[job.maker.as_str()].request));
        let inherited = origin.map_or(LAUNCH_PROFILE, |origin| &origin.profile);
        let open_id = |name: &str| self.id(name)?.map_err(Error::NotRun);
        let mut request = runtime::Begin {
            kind: begin.kind,
            profile: begin.profile.as_deref().unwrap_or(inherited).to_owned(),
            parent: parent.map(|parent| parent.activity.clone()),
            forgery: begin.forgery,
            cannot_start: begin.cannot_start,
            words: self
                .instance
                .has(Feature::Observe)
                .then(|| self.canary(&begin.name, role::WORDS)),
            during: begin.during.as_deref().map(open_id).transpose()?,
            job: job.map(|job| job.id.clone().unwrap_or_default()),
            restrictions: begin.restrictions.clone(),
            auto_approve: begin.auto_approve,
            ..runtime::Begin::default()
        };
        if let Some((carrier, Hop::Named(hop))) = &begin.carrier {
            request.carrier = Some(Carrier {
                activity: open_id(carrier)?,
                hop: hop.clone(),
            });
        }
        request.activity = format!("a{}", self.next_serial());
        request.card = begin.card.as_deref().map(|card| self.card_label(card));
        request.servers = self.servers(&begin.servers)?;
        request.grant = begin
            .grant
            .as_ref()
            .map(|grant| self.instance.variables(grant))
            .transpose()?;
        let values = &mut self.instance.values;
        request.key = begin.key.as_ref().map(|key| values.mint(key)).transpose()?;
        request.directory = begin
            .directory
            .as_ref()
            .map(|dir| values.mint(dir).map(Into::into))
            .transpose()?;
        request.conversation = begin
            .conversation
            .as_ref()
            .map(|chat| values.conversation(chat, begin.user.as_deref()));
        Ok(request)
    }

    pub(super) fn disturb(&mut self, name: &str, how: Disturbance) -> Result<Seen> {
        let activity = self.id(name)?.map_err(|why| {
            Error::Unsupported(format!("the runtime would not begin `{name}`: {why}"))
        })?;
        if how == Disturbance::SameInput {
            self.activity(name).repeats_input = true;
            return Ok(Seen::Disturbed(Disturbed::default()));
        }
        let text = self.canary(name, role::OUTPUT);
        let disturbed = self.instance.runtime()?.disturb(&Disturb {
            activity,
            how,
            text,
        })?;
        if disturbed.is_over || how == Disturbance::KeyRejected {
            let why = format!("`{name}` ended on `{how}`");
            self.activity(name).status = Status::Absent(Error::Unsupported(why));
        }
        Ok(Seen::Disturbed(disturbed))
    }

    /// Ends an activity. It shows nothing unless the step `is_judged`.
    pub(in crate::engine) fn end(
        &mut self,
        name: &str,
        how: Ending,
        is_judged: bool,
    ) -> Result<Option<Seen>> {
        if !matches!(self.activities[name].status, Status::Open) {
            return Ok(None);
        }
        let answer = self.canary(name, role::ANSWER);
        let ended = match self.end_with(name, how, format!("report {answer}")) {
            // The subject has this ending, but not for this activity, which is still open.
            Err(Error::Unsupported(_)) if self.is_lenient && how != Ending::Finish => {
                self.has_passed_over = true;
                return self.end(name, Ending::Finish, false);
            }
            ended => ended?,
        };
        let request = &self.activities[name].request;
        let is_watched = self.instance.has(Feature::Observe)
            && how == Ending::Finish
            && (is_judged || request.job.is_some());
        let must_report =
            how == Ending::Finish && request.kind == Kind::Cron && request.conversation.is_some();
        if must_report
            && !is_watched
            && !ended
                .delivered
                .as_ref()
                .is_some_and(|message| message.contains(&answer))
        {
            return Err(Error::NotRun(format!(
                "the report of `{name}` did not reach its conversation"
            )));
        }
        let answer = is_watched
            .then(|| self.arrival_of(name, &answer))
            .transpose()?;
        Ok(is_judged.then_some(Seen::Ended { ended, answer }))
    }

    fn end_with(&mut self, name: &str, how: Ending, report: String) -> Result<Ended> {
        let activity = self.activities[name].request.activity.clone();
        let ended = self.instance.runtime()?.end(&End {
            activity,
            how,
            report,
        })?;
        self.activity(name).status = Status::Over;
        if let (Some(address), Some(text), false) = (
            &self.activities[name].address,
            &ended.delivered,
            self.instance.has(Feature::Observe),
        ) {
            self.outside.note_message(address.clone(), text);
        }
        Ok(ended)
    }

    /// Sends `emit` from `source`, in a fresh copy of the activity if an earlier source has ended it.
    pub(in crate::engine) fn emit(
        &mut self,
        name: &str,
        emit: &Emit,
        source: String,
    ) -> Result<Seen> {
        self.reopen(name)?;
        let activity = match self.id(name)? {
            Ok(id) => id,
            Err(why) => return Ok(Seen::Refused(why)),
        };
        let secret = emit
            .secret
            .as_ref()
            .map(|secret| self.instance.values.mint(secret))
            .transpose()?;
        let sent = Sent::new(emit, secret.unwrap_or_default(), self.next_serial());
        if source == Emit::REPORT {
            let delivered = self
                .end_with(name, Ending::Finish, sent.pieces.concat())?
                .delivered;
            return Ok(Seen::Sinks(
                sent,
                vec![View::new("chat", delivered.unwrap_or_default())],
            ));
        }
        let (pieces, after_end) = (sent.pieces.clone(), emit.after_end);
        let emitted = self.instance.runtime()?.emit(&runtime::Emit {
            activity,
            source,
            pieces,
            after_end,
        });
        if !matches!(emitted, Err(Error::Unsupported(_))) {
            self.activity(name).status = Status::Over;
        }
        Ok(Seen::Sinks(sent, emitted?.views))
    }

    fn reopen(&mut self, name: &str) -> Result<()> {
        let id = format!("a{}", self.next_serial());
        if !matches!(self.activities[name].status, Status::Over) {
            return Ok(());
        }
        self.outside.names.insert(id.clone(), name.to_owned());
        let activity = self.activity(name);
        let request = &mut activity.request;
        (request.activity, request.carrier, request.during) = (id, None, None);
        let (request, secrets) = (request.clone(), activity.secrets.clone());
        let refused = self.instance.runtime()?.begin(&request)?.refused;
        self.activity(name).status = refused.map_or(Status::Open, Status::Refused);
        secrets
            .into_iter()
            .try_for_each(|value| self.tell_secret(name, value))
    }

    pub(super) fn obtain_secret(&mut self, name: &str, value: &Template) -> Result<()> {
        let value = self.instance.values.mint(value)?;
        self.activity(name).secrets.push(value.clone());
        self.tell_secret(name, value)
    }

    fn tell_secret(&mut self, name: &str, value: String) -> Result<()> {
        match self.id(name) {
            Ok(Ok(activity)) => self.instance.runtime()?.secret(&Secret { activity, value }),
            Ok(Err(_)) | Err(_) => Ok(()),
        }
    }
}

/// A runtime may turn away a message that has no sender, with a word or without.
fn unless_user_is_empty(begin: &Begin, error: Error) -> Error {
    let has_no_user = begin.user.as_ref().is_some_and(|user| user.is_empty());
    match has_no_user && matches!(error, Error::NotRun(_)) {
        true => Error::Unsupported("it takes no message without a user".to_owned()),
        false => error,
    }
}
