//! Something that a user can do: call a route, have the model call a tool, or chat.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::{
    names,
    shape::{Property, SchemaReader, Shape, Text},
};
use crate::adapter::runtime::Request;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// The key under which a conversation keeps the harness's id for it.
pub(super) const CHAT_KEY: &str = "the chat";
/// The field of a chat that holds what the user says.
pub(super) const WORDS: &str = "words";

#[derive(Clone, Debug)]
pub(super) struct Operation {
    /// As a check's id has it: `GET /notes/{id}`, `tool save_note` or `chat`.
    pub(super) name: String,
    pub(super) way: Way,
    pub(super) fields: Vec<Field>,
    /// Why it is never called.
    pub(super) left_out: Option<String>,
    /// What it makes and shows is meant for all users.
    pub(super) is_shared: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Way {
    Route {
        method: String,
        /// With `{name}` for each parameter.
        path: String,
        encoding: Encoding,
    },
    Tool(String),
    Chat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encoding {
    NoBody,
    Json,
    Form,
    Multipart,
    Text,
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) place: Place,
    pub(super) is_required: bool,
    pub(super) shape: Shape,
    /// The keys under which a thing may hold its value, the likeliest first.
    pub(super) keys: Vec<String>,
    /// A value from the recipe, from the recipe's own chat request, or from the document.
    pub(super) example: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Path,
    Query,
    Header,
    /// A property of the body, or an argument of a tool.
    Body,
    /// A body that is no object with known properties.
    WholeBody,
}

/// The value of each field that is sent, by its place among the operation's fields.
pub(super) type Arguments = Vec<(usize, Value)>;

impl Field {
    pub(super) fn new(place: Place, property: Property) -> Self {
        Self {
            name: property.name,
            place,
            is_required: property.is_required || place == Place::Path,
            shape: property.shape,
            keys: Vec::new(),
            example: None,
        }
    }

    /// Whether it names something that exists already.
    pub(super) fn is_id(&self) -> bool {
        let is_listed = matches!(self.shape, Shape::Choice(_));
        !is_listed && (self.place == Place::Path || names::is_id(&self.name))
    }

    pub(super) fn is_of_user(&self) -> bool {
        self.keys.first().is_some_and(|key| names::is_of_user(key))
    }
}

impl Operation {
    pub(super) fn new(way: Way, fields: Vec<Field>) -> Self {
        let name = match &way {
            Way::Route { method, path, .. } => format!("{method} {path}"),
            Way::Tool(name) => format!("tool {name}"),
            Way::Chat => "chat".to_owned(),
        };
        let mut operation = Self {
            name,
            way,
            fields: Vec::new(),
            left_out: None,
            is_shared: false,
        };
        let with_keys = |field| Field {
            keys: operation.keys_of(&field),
            ..field
        };
        operation.fields = fields.into_iter().map(with_keys).collect();
        operation.left_out = operation.reason_to_avoid().map(str::to_owned);
        operation
    }

    fn reason_to_avoid(&self) -> Option<&'static str> {
        let requires = |is_it: fn(&str) -> bool| {
            self.is_route()
                && self
                    .fields
                    .iter()
                    .any(|it| it.is_required && is_it(&it.name))
        };
        if requires(names::is_dangerous) {
            Some("it takes an address to fetch, or code to run")
        } else if requires(|name| names::has_any(name, "password")) {
            Some(names::ENDS_SESSION)
        } else if self.method() == "GET" && !self.fields.is_empty() {
            // It shows a share or a token, and makes none.
            None
        } else {
            names::reason_to_avoid(&self.fixed_part(), self.is_tool())
        }
    }

    pub(super) fn tool(name: &str, schema: &Value) -> Self {
        let fields = match SchemaReader::new(schema).shape(schema) {
            Shape::Object(properties) => properties,
            _ => Vec::new(),
        };
        let fields = fields.into_iter().map(|it| Field::new(Place::Body, it));
        Self::new(Way::Tool(name.to_owned()), fields.collect())
    }

    /// A turn in a new conversation, or in the one that its optional id names.
    pub(super) fn chat() -> Self {
        let field = |name: &str, is_required| {
            let (name, shape) = (name.to_owned(), Shape::Text(Text::default()));
            let property = Property {
                name,
                is_required,
                shape,
            };
            Field::new(Place::Body, property)
        };
        let mut chat = Self::new(Way::Chat, vec![field(WORDS, true), field("id", false)]);
        chat.fields[1].keys = vec![CHAT_KEY.to_owned()];
        chat
    }

    fn keys_of(&self, field: &Field) -> Vec<String> {
        if !field.is_id() && !names::is_label(&field.name) {
            return Vec::new();
        }
        let own = Some(names::key(&field.name)).filter(|key| key != names::ID);
        // In `/threads/{x}`, `x` is a thread's id whatever it is called.
        let noun = match (&self.way, field.place) {
            (Way::Route { path, .. }, Place::Path) => {
                let before = path.split(&format!("{{{}}}", field.name)).next();
                before.and_then(|before| names::noun(&without_parameters(before)))
            }
            _ => own.is_none().then(|| self.noun()),
        };
        let of_noun = noun.map(|noun| names::key(&format!("{noun}_id")));
        let of_noun = of_noun.filter(|key| !names::is_of_user(key) || own.is_none());
        own.into_iter().chain(of_noun).collect()
    }

    pub(super) fn method(&self) -> &str {
        match &self.way {
            Way::Route { method, .. } => method,
            Way::Tool(_) | Way::Chat => "",
        }
    }

    pub(super) fn is_tool(&self) -> bool {
        matches!(self.way, Way::Tool(_))
    }

    pub(super) fn is_route(&self) -> bool {
        matches!(self.way, Way::Route { .. })
    }

    /// A tool's name, or a path without its parameters.
    pub(super) fn fixed_part(&self) -> String {
        match &self.way {
            Way::Route { path, .. } => without_parameters(path),
            Way::Tool(name) => name.clone(),
            Way::Chat => "conversation".to_owned(),
        }
    }

    /// The kind of thing that it is about, in the singular.
    pub(super) fn noun(&self) -> String {
        names::noun(&self.fixed_part()).unwrap_or_else(|| "thing".to_owned())
    }

    /// The kind of thing that a finding files it under: for a route, what its first id belongs to.
    pub(super) fn kind(&self) -> String {
        let before_ids = self.name.split('{').next().filter(|_| self.is_route());
        let path = before_ids.and_then(|name| name.strip_prefix(self.method()));
        path.and_then(names::noun).unwrap_or_else(|| self.noun())
    }

    pub(super) fn destroys(&self) -> bool {
        self.method() == "DELETE" || names::destroys(&self.fixed_part())
    }

    pub(super) fn only_reads(&self) -> bool {
        let fixed = self.fixed_part();
        let last = fixed.rsplit('/').find(|segment| !segment.is_empty());
        let is_named_so = names::only_reads(last.unwrap_or_default(), self.is_tool());
        match self.method() {
            "GET" => !names::destroys(last.unwrap_or_default()),
            "POST" | "" => is_named_so && !self.destroys(),
            _ => false,
        }
    }

    /// The values of a tool's arguments, or of a body's properties.
    pub(super) fn object(&self, arguments: &Arguments) -> Map<String, Value> {
        let own = self.at(Place::Body, arguments);
        own.map(|(field, value)| (field.name.clone(), value.clone()))
            .collect()
    }

    /// The request, if it is a route.
    pub(super) fn request(&self, arguments: &Arguments) -> Option<Request> {
        let Way::Route {
            method,
            path,
            encoding,
        } = &self.way
        else {
            return None;
        };
        let encoded = |text: &str| utf8_percent_encode(text, UNRESERVED).to_string();
        let mut path = path.clone();
        for (field, value) in self.at(Place::Path, arguments) {
            path = path.replace(&format!("{{{}}}", field.name), &encoded(&text_of(value)));
        }
        let mut separator = '?';
        for (field, value) in self.at(Place::Query, arguments) {
            for item in items(value) {
                let (name, item) = (encoded(&field.name), encoded(&text_of(item)));
                path += &format!("{separator}{name}={item}");
                separator = '&';
            }
        }
        let headers = self.at(Place::Header, arguments);
        let headers = headers.map(|(field, value)| (field.name.clone(), text_of(value)));
        let mut request = Request {
            method: method.clone(),
            path,
            headers: headers.collect(),
            ..Request::default()
        };
        let whole = self.at(Place::WholeBody, arguments).next();
        match (encoding, whole.map(|(_, value)| value)) {
            // Some routes read a body that their document does not mention.
            (Encoding::NoBody, _) if method == "POST" => request.body = Map::new().into(),
            (Encoding::NoBody, _) => {}
            (Encoding::Text, whole) => {
                request.body = whole.map(text_of).into();
                (request.headers).insert("content-type".into(), "text/plain".into());
            }
            (Encoding::Json, Some(text @ Value::String(_))) => {
                request.body = text.to_string().into()
            }
            (Encoding::Json, Some(whole)) => request.body = whole.clone(),
            (Encoding::Json, None) => request.body = self.object(arguments).into(),
            (Encoding::Form | Encoding::Multipart, _) => {
                request.form = self.object(arguments);
                let is_file = |field: &&Field| match &field.shape {
                    Shape::List(item) => **item == Shape::File,
                    shape => *shape == Shape::File,
                };
                let files = self.fields.iter().filter(is_file).map(|it| it.name.clone());
                request.files = (*encoding == Encoding::Multipart).then(|| files.collect());
            }
        }
        Some(request)
    }

    fn at<'a>(
        &'a self,
        place: Place,
        arguments: &'a Arguments,
    ) -> impl Iterator<Item = (&'a Field, &'a Value)> {
        let all = arguments
            .iter()
            .map(|(at, value)| (&self.fields[*at], value));
        all.filter(move |(field, _)| field.place == place)
    }

    /// Whether `request` is one to this route.
    pub(super) fn takes(&self, request: &Request) -> bool {
        self.method() == request.method && self.parameters_in(&request.path).is_some()
    }

    /// The value of each parameter, if `actual` is a path of this route.
    pub(super) fn parameters_in(&self, actual: &str) -> Option<Vec<(&Field, String)>> {
        let Way::Route { path, .. } = &self.way else {
            return None;
        };
        let actual = actual.split('?').next().unwrap_or_default();
        let mut segments = actual.trim_end_matches('/').rsplit('/');
        let mut found = Vec::new();
        for written in path.trim_matches('/').rsplit('/') {
            let segment = segments.next()?;
            let is_it = |field: &&Field| written == format!("{{{}}}", field.name);
            match self.fields.iter().find(is_it) {
                Some(_) if segment.is_empty() => return None,
                Some(field) => found.push((field, segment.to_owned())),
                None if written == segment => {}
                None => return None,
            }
        }
        // The door's URL may put a prefix before the document's paths, but `/{id}` is not every path.
        let has_fixed = found.len() < path.trim_matches('/').split('/').count();
        (has_fixed || segments.all(str::is_empty)).then_some(found)
    }
}

fn without_parameters(path: &str) -> String {
    let fixed = path.split('/').filter(|segment| !segment.contains('{'));
    fixed.collect::<Vec<_>>().join("/")
}

/// The items of a list, or else the value itself.
pub(super) fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), |list| list)
}

/// A string as it is, and anything else as JSON.
pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
