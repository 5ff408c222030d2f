//! Reads the routes out of an OpenAPI 3.0 or 3.1 document.
//!
//! It is read as plain JSON, since real documents stray from the specification in parts that do not matter here.

use serde_json::Value;

use super::{
    fill::{Plan, Slots, Unmatched, fill},
    operation::{Encoding, Field, Operation, Place, Way},
    shape::{self, LONGEST_CHAIN, Property, SchemaReader, Shape},
};
use crate::{adapter::runtime::Request, text::excerpt};

/// The largest OpenAPI document, in bytes.
pub const LARGEST_DOCUMENT: usize = 4 << 20;
const MOST_ROUTES: usize = 2000;
const MOST_PARAMETERS: usize = 200;
const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];

/// A made-up request for each route of an OpenAPI document, or what is wrong with it. This is for fuzzing.
pub fn requests_for(document: &str) -> Result<Vec<Request>, String> {
    let request = |route: &Operation| {
        let plan = Plan {
            optional: (0..route.fields.len()).collect(),
            unmatched: Unmatched::Invent,
            ..Plan::default()
        };
        route.request(&fill(route, &plan, &Slots::new(), &Slots::new())?.arguments)
    };
    Ok(read(document)?.iter().filter_map(request).collect())
}

/// The error completes "the OpenAPI document".
pub(super) fn read(text: &str) -> Result<Vec<Operation>, String> {
    let document = parse(text)?;
    let version = super::operation::text_of(&document["openapi"]);
    if document.get("swagger").is_some() {
        return Err("is Swagger 2.0; scopecheck reads OpenAPI 3.0 and 3.1".to_owned());
    } else if !version.starts_with("3.") {
        let start = excerpt(text.trim(), 80);
        return Err(format!("has no `openapi` version 3.x; it begins {start:?}"));
    }
    if let Some(reference) = circular(&document, &document) {
        let reference = excerpt(reference, 200);
        return Err(format!(
            "is circular: `{reference}` leads only to further references"
        ));
    }
    let paths = document["paths"].as_object().into_iter().flatten();
    let mut routes = Vec::new();
    for (path, item) in paths.filter(|(path, _)| path.starts_with('/')) {
        let item = (SchemaReader::new(&document).resolve(item))
            .map_err(|reference| format!("has nothing at `{}`", excerpt(reference, 200)))?;
        for method in METHODS
            .into_iter()
            .filter(|method| item[method].is_object())
        {
            if routes.len() == MOST_ROUTES {
                return Err(format!("has more than the limit of {MOST_ROUTES} routes"));
            }
            routes.push(route(&document, path, method, item));
        }
    }
    match routes.is_empty() {
        true => Err("has no routes under `paths`".to_owned()),
        false => Ok(routes),
    }
}

fn parse(text: &str) -> Result<Value, String> {
    if text.len() > LARGEST_DOCUMENT {
        let limit = LARGEST_DOCUMENT >> 20;
        return Err(format!("is larger than the limit of {limit} MiB"));
    }
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| format!("is not valid JSON: {error}"));
    }
    serde_saphyr::from_str(text).map_err(|error| {
        let error = error.to_string();
        let cause = excerpt(error.lines().next().unwrap_or_default(), 200);
        format!("is neither JSON nor valid YAML: {cause}")
    })
}

/// A reference under `value` that never reaches anything but references.
fn circular<'a>(root: &Value, value: &'a Value) -> Option<&'a str> {
    let next = |reference: &&str| shape::target(root, reference)?["$ref"].as_str();
    let first = value["$ref"].as_str();
    if std::iter::successors(first, next)
        .nth(LONGEST_CHAIN)
        .is_some()
    {
        return first;
    }
    let fields = value.as_object().into_iter().flat_map(|it| it.values());
    let mut inner = fields.chain(value.as_array().into_iter().flatten());
    inner.find_map(|inner| circular(root, inner))
}

fn route(document: &Value, path: &str, method: &str, item: &Value) -> Operation {
    let reader = SchemaReader::new(document);
    let read = fields(&reader, path, item, &item[method]);
    let (fields, encoding) = read.clone().unwrap_or((Vec::new(), Encoding::NoBody));
    let way = Way::Route {
        method: method.to_uppercase(),
        path: format!("{}{path}", base_path(document)),
        encoding,
    };
    let mut route = Operation::new(way, fields);
    route.left_out = read.err().or(route.left_out);
    route
}

/// The path of the first server's URL. Its host is never used.
fn base_path(document: &Value) -> &str {
    let url = document["servers"][0]["url"].as_str().unwrap_or_default();
    let after_scheme = url.split_once("//").map_or(url, |(_, rest)| rest);
    let path = after_scheme.find('/').map_or("", |at| &after_scheme[at..]);
    let is_plain = !path.contains(['{', '?', '#']);
    if is_plain {
        path.trim_end_matches('/')
    } else {
        ""
    }
}

/// The error says why the route cannot be called.
fn fields<'a>(
    reader: &SchemaReader<'a>,
    path: &str,
    item: &'a Value,
    operation: &'a Value,
) -> Result<(Vec<Field>, Encoding), String> {
    let resolve = |value| {
        let lacks = |it| format!("the document has nothing at `{}`", excerpt(it, 200));
        reader.resolve(value).map_err(lacks)
    };
    let mut fields = Vec::<Field>::new();
    let lists = [operation, item].map(|it| it["parameters"].as_array());
    for parameter in lists.into_iter().flatten().flatten().take(MOST_PARAMETERS) {
        let parameter = resolve(parameter)?;
        let (name, is_required) = (parameter["name"].as_str(), parameter["required"] == true);
        let (place, name) = match (parameter["in"].as_str(), name) {
            (Some("path"), Some(name)) => (Place::Path, name),
            (Some("query"), Some(name)) => (Place::Query, name),
            // Any other header may be one by which a trusted proxy names the user.
            (Some("header"), Some(name)) if is_required => (Place::Header, name),
            _ => continue,
        };
        if !fields.iter().any(|it| it.name == name && it.place == place) {
            let property = Property {
                name: name.to_owned(),
                is_required,
                shape: reader.shape(&parameter["schema"]),
            };
            fields.push(Field::new(place, property));
        }
    }
    // Some generators leave out the parameters that the path shows.
    let in_path = path.split('{').skip(1).filter_map(|it| it.split_once('}'));
    for (name, _) in in_path.take(MOST_PARAMETERS) {
        if !(fields.iter()).any(|it| it.name == name && it.place == Place::Path) {
            fields.push(untyped(Place::Path, name, Shape::Any));
        }
    }
    let Some(content) = resolve(&operation["requestBody"])?["content"].as_object() else {
        return Ok((fields, Encoding::NoBody));
    };
    let encodings = [
        ("json", Encoding::Json),
        ("x-www-form-urlencoded", Encoding::Form),
        ("multipart/form-data", Encoding::Multipart),
        ("text/", Encoding::Text),
        ("*/*", Encoding::Json),
    ];
    let (encoding, media) = (encodings.into_iter())
        .find_map(|(word, encoding)| {
            let (_, media) = content.iter().find(|(kind, _)| kind.contains(word))?;
            Some((encoding, media))
        })
        .ok_or("its body is neither JSON, a form nor text")?;
    resolve(&media["schema"])?;
    match reader.shape(&media["schema"]) {
        Shape::Object(properties) if !properties.is_empty() => {
            fields.extend(properties.into_iter().map(|it| Field::new(Place::Body, it)));
        }
        Shape::Any if encoding == Encoding::Json => {
            fields.push(untyped(Place::WholeBody, "body", Shape::Object(Vec::new())));
        }
        shape => fields.push(untyped(Place::WholeBody, "body", shape)),
    }
    Ok((fields, encoding))
}

fn untyped(place: Place, name: &str, shape: Shape) -> Field {
    let property = Property {
        name: name.to_owned(),
        is_required: true,
        shape,
    };
    Field::new(place, property)
}
