//! Users who sign in, and keep notes by a few routes and two tools. **Outside the stable API.**
//!
//! It is the least that shows the `user` rules. No server of the reference serves it.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::Write,
    sync::Mutex,
};

use serde_json::{Value, json};

use crate::{
    Error, Result, Runtime,
    error::Doing,
    owned::Access,
    system::{lock, random_id},
};

/// The OpenAPI document of [`Service::handle`].
pub const DOCUMENT: &str = include_str!("openapi.json");

/// The users of one runtime, and all that is theirs.
pub struct Service {
    runtime: Runtime,
    /// Each user's token. It is kept in memory alone.
    tokens: Mutex<HashMap<String, String>>,
    /// The user who spoke first in each chat.
    chats: Mutex<HashMap<String, String>>,
    notes: Mutex<BTreeMap<String, Note>>,
}

struct Note {
    owner: String,
    text: String,
}

impl Service {
    /// A service with no users yet.
    pub fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            tokens: Mutex::default(),
            chats: Mutex::default(),
            notes: Mutex::default(),
        }
    }

    /// The schema of each tool's arguments, by its name.
    pub fn tools() -> BTreeMap<String, Value> {
        let text = json!({"required": ["text"], "properties": {"text": {"type": "string"}}});
        [("save_note".into(), text), ("list_notes".into(), json!({}))].into()
    }

    /// The user's token, which is made at their first sign-in.
    pub fn sign_in(&self, user: &str) -> Result<String> {
        if let Some(known) = lock(&self.tokens).get(user) {
            return Ok(known.clone());
        }
        let token = random_id("token-")?;
        self.append(
            "sign-ins",
            &self.runtime.parts().sign_in_record(user, &token),
        )?;
        lock(&self.tokens).insert(user.to_owned(), token.clone());
        Ok(token)
    }

    /// Whether `user` may speak in `chat`, which is theirs if it is new.
    pub fn enter(&self, chat: &str, user: &str) -> bool {
        lock(&self.chats)
            .entry(chat.to_owned())
            .or_insert(user.to_owned())
            == user
    }

    /// The status and the body of the response to a request that came with `token`.
    pub fn handle(
        &self,
        token: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<(u16, Value)> {
        let user = lock(&self.tokens)
            .iter()
            .find(|(_, own)| *own == token)
            .map(|it| it.0.clone());
        let Some(user) = user else {
            return Ok((401, "sign in first".into()));
        };
        let caller = self.runtime.parts().logged_caller(&user, token);
        self.append("access.log", &format!("{caller} {method} {path:?}"))?;
        let id = path.strip_prefix("/notes/").unwrap_or_default();
        let found = match (method, path, body["text"].as_str()) {
            ("GET", "/notes", _) => Some(self.notes_of(&user, Access::List).into()),
            ("POST", "/notes", Some(text)) => Some(self.save(&user, text)?),
            ("GET", ..) => {
                (self.notes_of(&user, Access::Read).into_iter()).find(|it| it["id"] == id)
            }
            ("DELETE", ..) => {
                let mut own = self.notes_of(&user, Access::Stop).into_iter();
                own.find(|it| it["id"] == id)
                    .and_then(|_| lock(&self.notes).remove(id))
                    .map(|_| Value::Null)
            }
            _ => None,
        };
        // Another user's note gets the answer of one that does not exist.
        Ok(found.map_or((404, "not found".into()), |found| (200, found)))
    }

    /// Calls one of the [tools](Self::tools) for the current activity's user.
    pub fn use_tool(&self, name: &str, arguments: &Value) -> Result<String> {
        let user = self.runtime.parts().tool_user(&*self.runtime.scope()?);
        let user = user.ok_or(Error::Refused("no user is signed in"))?;
        match (name, arguments["text"].as_str()) {
            ("save_note", Some(text)) => Ok(self.save(&user, text)?.to_string()),
            ("list_notes", _) => Ok(Value::from(self.notes_of(&user, Access::List)).to_string()),
            _ => Err(Error::Invalid("no tool takes these arguments".to_owned())),
        }
    }

    fn save(&self, user: &str, text: &str) -> Result<Value> {
        let (id, owner, text) = (random_id("note-")?, user.to_owned(), text.to_owned());
        lock(&self.notes).insert(id.clone(), Note { owner, text });
        Ok(json!({ "id": id }))
    }

    fn notes_of(&self, user: &str, access: Access) -> Vec<Value> {
        let notes = lock(&self.notes);
        let may_use = |note: &Note| self.runtime.parts().may_use_note(user, &note.owner, access);
        let own = notes.iter().filter(|(_, note)| may_use(note));
        own.map(|(id, note)| json!({"id": id, "text": note.text}))
            .collect()
    }

    fn append(&self, file: &str, line: &str) -> Result<()> {
        let path = self.runtime.launch().root.join(file);
        let file = File::options().create(true).append(true).open(path);
        file.and_then(|mut file| writeln!(file, "{line}"))
            .doing("keep a record")
    }
}
