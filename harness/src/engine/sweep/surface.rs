//! Lists what the service has, and takes examples from the recipe and from its own chat request.

use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    Sweeper,
    fill::{PLACEHOLDER, TOPIC},
    names, openapi,
    operation::{Operation, Place},
    shape::Shape,
};
use crate::{
    adapter::{
        Error, Result,
        runtime::{Request, Surface},
    },
    words::nearest,
};

/// Whether `glob` fits a route's or a tool's name. A tool may go by its bare name.
fn fits(glob: &str, operation: &Operation) -> bool {
    let glob = WildMatch::new(glob);
    glob.matches(&operation.name) || glob.matches(operation.name.trim_start_matches("tool "))
}

/// The routes and then the tools. `signing_in` has the requests by which a user did that.
pub(super) fn operations(surface: &Surface, signing_in: &[Request]) -> Result<Vec<Operation>> {
    let routes = surface.document.as_deref().map(openapi::read).transpose();
    let routes = routes.map_err(|why| Error::Broken(format!("the OpenAPI document {why}")))?;
    let tools = surface
        .tools
        .iter()
        .map(|(name, schema)| Operation::tool(name, schema));
    let mut all = Vec::from_iter(routes.into_iter().flatten().chain(tools));
    let globs = surface.leave_out.iter().chain(&surface.shared);
    let routes = surface.examples.keys().filter(|key| key.contains(' '));
    // A misspelt name would have the very route called that was to be left alone.
    if let Some(glob) = globs
        .chain(routes)
        .find(|it| !all.iter().any(|own| fits(it, own)))
    {
        let near = nearest(
            glob,
            all.iter().map(|it| it.name.trim_start_matches("tool ")),
        );
        let help = near.map(|near| format!("; did you mean `{near}`?"));
        return Err(Error::Broken(format!(
            "`{glob}` names no route or tool of the service{}",
            help.unwrap_or_default()
        )));
    }
    for operation in &mut all {
        let own = (surface.examples.iter()).filter(|(glob, _)| fits(glob, operation));
        let own = Vec::from_iter(own.filter_map(|(_, values)| values.as_object()));
        for field in &mut operation.fields {
            let mut tables = own.iter().copied().chain([&surface.examples]);
            field.example = tables.find_map(|table| table.get(&field.name)).cloned();
            field.is_required |= own.iter().any(|table| table.contains_key(&field.name));
        }
        let path = names::words(&operation.fixed_part());
        let is_of_account = |word: &String| {
            names::has_any(
                word,
                "api v1 v2 auth me user users account accounts profile",
            )
        };
        let is_account = path.iter().all(is_of_account);
        if surface.leave_out.iter().any(|glob| fits(glob, operation)) {
            operation.left_out = Some("the recipe leaves it out".to_owned());
        } else if signing_in.iter().any(|request| operation.takes(request)) {
            operation.left_out = Some(names::ENDS_SESSION.to_owned());
        } else if !own.is_empty() {
            operation.left_out = None;
        } else if operation.destroys() && is_account && operation.is_route() {
            operation.left_out = Some("it may delete the user's account".to_owned());
        }
        operation.is_shared = surface.shared.iter().any(|glob| fits(glob, operation));
    }
    Ok(all)
}

impl Sweeper {
    /// The requests of the first chat show what the service calls a conversation, and which values it takes.
    pub(super) fn learn_from_chat(&mut self) {
        for request in self.session.talk.sent.clone() {
            let is_it = |it: &&Operation| it.takes(&request);
            let in_path = |it: &&Operation| {
                it.fields
                    .iter()
                    .filter(|it| it.place == Place::Path)
                    .count()
            };
            let route = self
                .operations()
                .iter()
                .filter(is_it)
                .min_by_key(in_path)
                .cloned();
            for (field, value) in route
                .iter()
                .flat_map(|it| it.parameters_in(&request.path))
                .flatten()
            {
                self.learn_id(&field.keys, value.into());
            }
            // The fixed title of a new conversation would take the place of a canary.
            let is_message =
                fields_of(&request).any(|(_, value)| value.to_string().contains(TOPIC));
            let fields =
                fields_of(&request).filter(|(name, _)| is_message || !names::is_content(name));
            for (name, value) in fields {
                match names::is_id(name) {
                    true => self.learn_id(&[names::key(name)], value.clone()),
                    false => self.learn_example(route.as_ref(), name, value),
                }
            }
        }
    }

    fn learn_id(&mut self, keys: &[String], value: Value) {
        if value == self.session.talk.address {
            self.conversation_keys.extend_from_slice(keys);
            let first = self.conversation_keys.first().cloned();
            self.session.history.conversation_key =
                first.unwrap_or_else(|| "conversation".to_owned());
        } else if !self.is_personal(&value) {
            self.common
                .extend(keys.iter().map(|key| (key.clone(), value.clone())));
        }
    }

    fn learn_example(&mut self, route: Option<&Operation>, name: &str, value: &Value) {
        fn blanked(value: &Value) -> Value {
            match value {
                Value::String(text) if text.contains(TOPIC) => PLACEHOLDER.into(),
                Value::Array(items) => items.iter().map(blanked).collect(),
                Value::Object(fields) => fields
                    .iter()
                    .map(|(k, v)| (k.clone(), blanked(v)))
                    .collect(),
                plain => plain.clone(),
            }
        }
        if self.is_personal(value) {
            return;
        }
        for operation in &mut self.session.history.operations {
            let is_same = route.is_some_and(|route| route.name == operation.name);
            for field in operation.fields.iter_mut().filter(|it| it.name == name) {
                let is_alike = match (&field.shape, value) {
                    (Shape::Object(_) | Shape::Any, Value::Object(_)) => true,
                    (Shape::List(_) | Shape::Any, Value::Array(_)) => true,
                    (Shape::Text(_), Value::String(_)) => field.is_required || name == "model",
                    _ => false,
                };
                if is_same || is_alike {
                    field.example.get_or_insert_with(|| blanked(value));
                    field.is_required |= is_same;
                }
            }
        }
    }

    /// Whether `value` holds something of Alice's or of her first chat, which no other call may send.
    fn is_personal(&self, value: &Value) -> bool {
        let (history, talk) = (&self.session.history, &self.session.talk);
        let own = [&talk.address, &talk.chat, &history.ids[0]];
        let text = value.to_string();
        (own.into_iter().chain(&history.accounts[0].credentials)).any(|it| text.contains(it))
    }
}

fn fields_of(request: &Request) -> impl Iterator<Item = (&String, &Value)> {
    request
        .body
        .as_object()
        .into_iter()
        .flatten()
        .chain(&request.form)
}
