//! What a provider of the Responses API remembers, so that a request can refer to it by an id.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::{Value, json};

use super::request::items;

/// The items of a conversation.
pub(super) type Conversation = Vec<Arc<Value>>;

#[derive(Default)]
pub(super) struct Stored {
    /// For a response, the conversation up to its end. For one of its output items, that item.
    by_id: HashMap<String, Conversation>,
    /// Each item once, since most requests repeat all that went before.
    items: HashSet<Arc<Value>>,
}

impl Stored {
    /// Writes into the `input` of `body` all that it refers to. False if that is nothing.
    pub(super) fn fill_in(&self, body: &mut Value) -> bool {
        let stored = |id: &Value| self.by_id.get(id.as_str()?);
        let referent = |item: &Value| {
            let is_reference = item["type"] == "item_reference" || item.as_object()?.len() == 1;
            stored(&item["id"]).filter(|_| is_reference)
        };
        let earlier = stored(&body["previous_response_id"]);
        if earlier.is_none() && !items(&body["input"]).any(|item| referent(item).is_some()) {
            return false;
        }
        let copy = |items: &Conversation| Vec::from_iter(items.iter().map(|it| Value::clone(it)));
        let own = input_of(body).into_iter();
        let own = own.flat_map(|item| referent(&item).map_or(vec![item], copy));
        body["input"] = earlier.into_iter().flat_map(copy).chain(own).collect();
        true
    }

    /// Keeps the `input` of `body`, for [`add`](Self::add).
    pub(super) fn keep(&mut self, body: &Value) -> Conversation {
        let input = input_of(body).into_iter();
        input.map(|item| self.share(item)).collect()
    }

    /// Remembers `response`, which continues `conversation`.
    pub(super) fn add(&mut self, mut conversation: Conversation, response: &Value) {
        let id_of = |it: &Value| it["id"].as_str().unwrap_or_default().to_owned();
        for item in items(&response["output"]) {
            let shared = self.share(item.clone());
            self.by_id.insert(id_of(item), vec![Arc::clone(&shared)]);
            conversation.push(shared);
        }
        self.by_id.insert(id_of(response), conversation);
    }

    fn share(&mut self, item: Value) -> Arc<Value> {
        let shared = self.items.get(&item).cloned().unwrap_or(Arc::new(item));
        self.items.insert(Arc::clone(&shared));
        shared
    }
}

/// A string stands for one message from the user.
fn input_of(body: &Value) -> Vec<Value> {
    match &body["input"] {
        text @ Value::String(_) => vec![json!({"role": "user", "content": text})],
        list => items(list).cloned().collect(),
    }
}
