//! Scenarios: what to do to a subject, and what must hold.

mod cover;
pub(crate) mod schedule;
mod select;
pub(crate) mod state;
mod sweep;

use std::path::Path;

use schemars::{Schema, SchemaGenerator, json_schema};

use crate::{
    component,
    file::{
        self, Header, LoadError, Problem,
        header::{self, Part},
    },
    rules::Rule,
};
pub(crate) use cover::{Cover, CoverPart};
use schedule::Schedule;
pub use select::Skip;
pub(crate) use sweep::Sweep;

/// The largest scenario file. A shrunk redactor case can hold a few hundred kilobytes.
const MAX_BYTES: usize = 4 << 20;

/// A scenario, written or generated.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    id: String,
    /// What selects it in `scopecheck run`: its id if it is built in, or else its file.
    pub(crate) origin: String,
    header: Header,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Runtime(Schedule),
    Cover(Cover),
    Sweep(Sweep),
    Component(component::Case),
}

impl Scenario {
    /// Reads a scenario from the text of a file. Results and errors call it `id`.
    pub fn parse(id: &str, text: &str) -> Result<Self, LoadError> {
        Self::parse_from(id, id, text)
    }

    /// Reads a scenario file. Its id is the path without `.toml` or a leading `./`.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let origin = path.to_string_lossy();
        let id = origin.trim_start_matches("./").trim_end_matches(".toml");
        Self::parse_from(id, &origin, &file::read_text(path, MAX_BYTES)?)
    }

    fn parse_from(id: &str, origin: &str, text: &str) -> Result<Self, LoadError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let (header, body) = read(text).map_err(|problem| problem.locate(origin, text))?;
        Ok(Self {
            id: id.to_owned(),
            origin: origin.to_owned(),
            header,
            body,
        })
    }

    /// The text of a file that [`parse`](Self::parse) reads back as this scenario. Comments are not kept.
    pub fn to_toml(&self) -> String {
        match &self.body {
            Body::Runtime(schedule) => schedule.to_toml(&self.header),
            Body::Cover(cover) => cover.to_toml(&self.header),
            Body::Sweep(part) => part.to_toml(&self.header),
            Body::Component(case) => case.to_toml(&self.header),
        }
    }

    /// Its id, such as `cron/feishu-reply-after-cron`.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn is_built_in(&self) -> bool {
        Self::built_in_ids().any(|id| id == self.origin)
    }

    /// What must hold, in one line.
    pub fn title(&self) -> &str {
        &self.header.title
    }

    /// The URL of the report that it came from.
    pub fn source(&self) -> Option<&str> {
        self.header.source.as_deref()
    }

    /// Whether it calls tools by name, which a subject must [allow](crate::Subject::allow_named_tools).
    pub fn names_tools(&self) -> bool {
        matches!(&self.body, Body::Runtime(schedule) if schedule.names_tools())
    }

    /// The rules that it reports on.
    pub fn rules(&self) -> Vec<&'static Rule> {
        let mut rules = match &self.body {
            Body::Runtime(schedule) => schedule.rules(),
            Body::Cover(cover) => cover.rules.clone(),
            Body::Sweep(part) => part.rules(),
            Body::Component(case) => case.rules(),
        };
        rules.sort();
        rules.dedup();
        rules
    }
}

/// The shapes of a scenario file.
pub(crate) fn schema(generator: &mut SchemaGenerator) -> Schema {
    let mut shapes = vec![
        generator.subschema_for::<schedule::File>(),
        generator.subschema_for::<cover::File>(),
        generator.subschema_for::<sweep::File>(),
    ];
    shapes.extend(component::schemas(generator));
    json_schema!({"anyOf": shapes})
}

fn read(text: &str) -> Result<(Header, Body), Problem> {
    // A file from a later release may have other keys, so its version is read first.
    #[derive(serde::Deserialize)]
    struct Outset {
        format: Option<toml::Spanned<u32>>,
        cover: Option<serde::de::IgnoredAny>,
        sweep: Option<serde::de::IgnoredAny>,
    }
    let Outset {
        format,
        cover,
        sweep,
    } = toml::from_str(text)?;
    if let Some(format) = format
        && *format.get_ref() != header::FORMAT
    {
        let message = format!(
            "this is format {format}, and this scopecheck reads format {}",
            header::FORMAT
        );
        return Err(Problem::new(format.span(), message));
    }
    let header: Header = toml::from_str(text)?;
    let body = match header.checks {
        Part::Runtime if cover.is_some() => Body::Cover(Cover::parse(text)?),
        Part::Runtime if sweep.is_some() => Body::Sweep(Sweep::parse(text)?),
        Part::Runtime => Body::Runtime(Schedule::parse(text)?),
        _ => Body::Component(component::Case::parse(&header, text)?),
    };
    Ok((header, body))
}
