//! Signs users in, and makes the requests that the harness asks of them.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use scopecheck_harness::{
    adapter::{
        Error, Result,
        runtime::{Account, Begin, Conversation, Request, Response, Surface, Survey},
    },
    internal::{LARGEST_DOCUMENT, read_text},
};
use serde_json::Value;

use super::{Activity, Caller, Engine, outcome::excerpt};
use crate::{
    door::{Chat, Door},
    model::Completion,
    recipe::{Document, Names, text_of},
};

/// The keys under which the model APIs have the schema of a tool's arguments.
const SCHEMA_KEYS: &str = "parameters input_schema parametersJsonSchema parameters_json_schema";

#[derive(Default)]
pub(super) struct Accounts {
    /// The names that each user's sign-in gave, with its `result`.
    signed_in: HashMap<String, Names>,
    /// The latest request by which a chat began. It says which tools are on offer.
    offer: Option<Arc<Completion>>,
}

impl Engine {
    /// The names that a user has for having signed in.
    pub(super) fn names_of_account(&self) -> Vec<&str> {
        let actions = self
            .recipe
            .users
            .iter()
            .flat_map(|it| it.sign_in.as_deref());
        let kept = actions.flatten().flat_map(|action| action.keep.keys());
        kept.map(String::as_str)
            .chain(["credential", "password"])
            .collect()
    }

    /// Gives `chat` its user's credential, if the recipe has users. One who is new is signed in first.
    pub(super) fn sign_in(&self, chat: &mut Chat) -> Result<()> {
        let Some(users) = &self.recipe.users else {
            return Ok(());
        };
        chat.has_account = true;
        let known = self.world().accounts.signed_in.get(&chat.user).cloned();
        let names = match known {
            Some(names) => names,
            None => {
                let names = chat.names.with("password", self.password_of(&chat.user));
                let mut outside = chat.clone();
                (outside.id, outside.names) = (String::new(), names.clone());
                let actions = users.sign_in.as_deref().unwrap_or_default();
                let caller = Caller::in_chat(outside);
                let take = |actions| {
                    self.perform(&caller, actions, &names)?
                        .allowed("signing in")
                };
                // After a restart the account may be there already, so that only the last action works.
                let mut done = take(actions).or_else(|error| match actions {
                    [_, .., last] => take(std::slice::from_ref(last)).or(Err(error)),
                    _ => Err(error),
                })?;
                if let Some(credential) = &users.credential {
                    let credential = text_of(credential.find(&done.names)?);
                    if credential.is_empty() {
                        return Err(Error::NotRun(format!(
                            "`users.credential` has no value after signing in, which gave {}",
                            outline(&done.reply)
                        )));
                    }
                    done.names.set("credential", credential);
                }
                (self.world().accounts.signed_in).insert(chat.user.clone(), done.names.clone());
                done.names
            }
        };
        chat.names = chat.names.with_those_of(&names, &self.names_of_account());
        Ok(())
    }

    /// It stays the same over a restart, and has every kind of character that a service may demand.
    fn password_of(&self, user: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.dir, user).hash(&mut hasher);
        format!("Pw-{:016x}-a1!", hasher.finish())
    }

    /// Notes the tools that a chat of a signed-in user is offered.
    ///
    /// A request for a title may come just before the turn's own, which then takes its place.
    pub(super) fn note_offer(&self, activity: &Activity) -> Result<()> {
        const PATIENCE: Duration = Duration::from_millis(300);
        if self.recipe.users.is_some() {
            let offer = || Ok(activity.turn.held().filter(|it| !it.tools.is_empty()));
            let offer = self.wait_at_most(PATIENCE, offer)?;
            self.world().accounts.offer = offer;
        }
        Ok(())
    }

    /// The HTTP door, or else the door of chats, and the user outside any conversation.
    fn as_user(&self, user: &str) -> Result<(&Arc<dyn Door>, Chat)> {
        let mut begin = Begin::default();
        begin.profile = self.launch_profile();
        let name = self.door("http").map_or(self.main_door(), |_| Some("http"));
        let door = self.open_door(name.unwrap_or_default(), &begin.profile)?;
        let mut conversation = Conversation::default();
        user.clone_into(&mut conversation.user);
        Ok((door, self.new_chat(&begin, &conversation)?))
    }

    pub(super) fn account(&self, user: &str) -> Result<Account> {
        let (door, chat) = self.as_user(user)?;
        let mut account = door.account(&chat)?;
        account
            .credentials
            .splice(..0, chat.names.text("credential"));
        let result = self
            .world()
            .accounts
            .signed_in
            .get(user)
            .and_then(|it| it.text("result"));
        account.signed_in = result
            .and_then(|it| serde_json::from_str(&it).ok())
            .unwrap_or_default();
        Ok(account)
    }

    pub(super) fn request_as_user(&self, request: &Request) -> Result<Response> {
        let (door, chat) = self.as_user(&request.user)?;
        door.exchange(&chat, request)
    }

    pub(super) fn survey(&self, request: &Survey) -> Result<Surface> {
        let (door, chat) = self.as_user(&request.user)?;
        let mut surface = Surface::default();
        surface.document = match self.recipe.openapi(&chat.names)? {
            Some(Document::Served(path)) => Some(door.document(&chat, &path)?),
            Some(Document::File(path)) => {
                let unread =
                    |error| Error::Broken(format!("cannot read the OpenAPI document: {error}"));
                Some(read_text(&path, LARGEST_DOCUMENT).map_err(unread)?)
            }
            None => None,
        };
        let offer = self.world().accounts.offer.clone();
        surface.tools = offer.as_deref().map(tools_in).unwrap_or_default();
        if let Some(users) = &self.recipe.users {
            let examples = users
                .examples
                .value(&self.names().with("text", &request.placeholder))?;
            surface.examples = examples.as_object().cloned().unwrap_or_default();
            (surface.leave_out, surface.shared) = (users.leave_out.clone(), users.shared.clone());
        }
        Ok(surface)
    }
}

/// The keys of a reply, which may hold a token, or else its start.
fn outline(reply: &str) -> String {
    match serde_json::from_str(reply) {
        Ok(Value::Object(fields)) => format!(
            "an object with the keys {:?}",
            Vec::from_iter(fields.keys())
        ),
        _ => format!("{:?}", excerpt(reply)),
    }
}

/// The schema of each tool that `request` offers, in whichever API's form it is.
fn tools_in(request: &Completion) -> BTreeMap<String, Value> {
    fn schema_of<'a>(name: &str, offer: &'a Value) -> Option<&'a Value> {
        match offer {
            Value::Object(tool) if offer["name"] == name => {
                SCHEMA_KEYS.split(' ').find_map(|key| tool.get(key))
            }
            Value::Object(fields) => fields.values().find_map(|it| schema_of(name, it)),
            Value::Array(items) => items.iter().find_map(|it| schema_of(name, it)),
            _ => None,
        }
    }
    let body = request.raw.split_once("\r\n\r\n").unwrap_or_default().1;
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let tool = |name: &String| {
        (
            name.clone(),
            schema_of(name, &body["tools"]).cloned().unwrap_or_default(),
        )
    };
    request.tools.iter().map(tool).collect()
}
