//! The three scenario formats, read and written.

use std::{collections::BTreeMap, ops::Range, slice};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, de::IgnoredAny};
use toml::Spanned;

use super::{
    Case, Input, Steps,
    dotenv::{Charset, Expected, File},
    literal::{self, Literal},
    redactor::{Encoding, Stream},
    request::Request,
};
use crate::{
    adapter::redactor::Event,
    file::{
        Header, Problem,
        header::{self, Part},
    },
    rules::Rule,
};

const MAX_STEPS: usize = 10_000;
/// The most bytes in a stream, a file or a body. Masked, they still fit in one protocol message.
const MAX_INPUT_BYTES: usize = 512 << 10;
/// The most bytes in all the files or bodies of a scenario.
const MAX_BYTES: usize = 8 << 20;

/// A scenario for a redactor. Its steps are one stream, which is closed after the last.
#[derive(Deserialize, JsonSchema)]
struct RedactorScenario {
    /// The rules to report on. If absent, all that the steps put to the test.
    #[schemars(with = "Option<Vec<String>>")]
    rules: Option<Listed<String>>,
    /// The encodings that the redactor must declare, because the text holds such forms.
    #[serde(default)]
    encodings: Vec<Encoding>,
    /// The whole output that is expected, with `[MASKED]` for the sentinel.
    #[schemars(with = "Option<Literal>")]
    expect: Option<Spanned<Literal>>,
    #[schemars(with = "Vec<RedactorStep>")]
    steps: Listed<RedactorStep>,
}

/// One of `secret` and `write`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RedactorStep {
    /// Register this secret.
    secret: Option<Literal>,
    /// Write these bytes.
    write: Option<Literal>,
}

/// A scenario for `.env` readers. Each step is a file of its own.
#[derive(Deserialize, JsonSchema)]
struct DotenvScenario {
    /// The rules to report on. If absent, all that the steps put to the test.
    #[schemars(with = "Option<Vec<String>>")]
    rules: Option<Listed<String>>,
    /// Also note, in the report, how each reader takes the forms on which parsers differ.
    #[serde(default)]
    dialect: bool,
    #[schemars(with = "Vec<DotenvStep>")]
    steps: Listed<DotenvStep>,
}

/// A file, and how it is saved.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DotenvStep {
    /// The file's text. Bytes that are not UTF-8 make it a legacy 8-bit file.
    read: Literal,
    /// Save it in UTF-16, with that encoding's byte-order mark.
    #[serde(default)]
    charset: Charset,
    /// Start it with a UTF-8 byte-order mark.
    #[serde(default)]
    bom: bool,
    /// Save each line feed as CRLF.
    #[serde(default)]
    crlf: bool,
    /// Give every second line the other line end, as when two editors have had the file.
    #[serde(default)]
    mixed: bool,
    /// What each reader is expected to make of it.
    expect: Option<Expected>,
}

/// A scenario for the endpoint that starts runs. Each step is a request of its own.
#[derive(Deserialize, JsonSchema)]
struct RequestScenario {
    /// The rules to report on. There is only `run.request-validated`.
    #[schemars(with = "Option<Vec<String>>")]
    rules: Option<Listed<String>>,
    #[schemars(with = "Vec<RequestStep>")]
    steps: Listed<RequestStep>,
}

/// A request.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RequestStep {
    /// The body. `@KEY1@` stands for the subject's first grant key, and `@SECRET@` for a canary.
    post: Literal,
}

type Listed<T> = Spanned<Vec<Spanned<T>>>;

/// The schemas of the three formats, each without the keys of [`Header`].
pub(crate) fn schemas(generator: &mut SchemaGenerator) -> Vec<Schema> {
    vec![
        generator.subschema_for::<RedactorScenario>(),
        generator.subschema_for::<DotenvScenario>(),
        generator.subschema_for::<RequestScenario>(),
    ]
}

pub(super) fn read(part: Part, text: &str) -> Result<Case, Problem> {
    match part {
        Part::Redactor => read_redactor(shaped(text, &["encodings", "expect"])?),
        Part::Dotenv => read_dotenv(shaped(text, &["dialect"])?),
        Part::RunRequest => read_requests(shaped(text, &[])?),
        Part::Runtime => Err(Problem::new(0..0, "this is a runtime's scenario")),
    }
}

/// Reads `text` as a `T`, which has the usual top-level keys and `own_keys`.
fn shaped<T: for<'de> Deserialize<'de>>(text: &str, own_keys: &[&str]) -> Result<T, Problem> {
    let known = [header::KEYS, &["rules", "steps"], own_keys].concat();
    let keys: BTreeMap<Spanned<String>, IgnoredAny> = toml::from_str(text)?;
    match keys
        .keys()
        .find(|key| !known.contains(&key.get_ref().as_str()))
    {
        Some(key) => Err(Problem::unknown(key.span(), "key", key.get_ref(), &known)),
        None => Ok(toml::from_str(text)?),
    }
}

fn read_redactor(scenario: RedactorScenario) -> Result<Case, Problem> {
    let span = scenario.steps.span();
    let mut allowance = Allowance::new(MAX_INPUT_BYTES);
    let events = read_steps(scenario.steps, |step| match (step.secret, step.write) {
        (Some(secret), None) if secret.size() == 0 => Err("a secret cannot be empty".to_owned()),
        (Some(secret), None) => Ok(Event::Secret(allowance.take(&secret)?.into())),
        (None, Some(write)) => Ok(Event::Write(allowance.take(&write)?.into())),
        _ => Err("a step has either `secret` or `write`".to_owned()),
    })?;
    let expected = scenario.expect.map(|output| {
        let bytes = Allowance::new(MAX_INPUT_BYTES).take(output.get_ref());
        bytes.map_err(|message| Problem::new(output.span(), message))
    });
    let stream = Stream {
        events,
        expected: expected.transpose()?,
        encodings: scenario.encodings,
    };
    Ok(Case {
        lists_rules: scenario.rules.is_some(),
        rules: read_rules(scenario.rules, slice::from_ref(&stream), span)?,
        steps: Steps::Redactor(stream),
    })
}

fn read_dotenv(scenario: DotenvScenario) -> Result<Case, Problem> {
    let span = scenario.steps.span();
    let mut allowance = Allowance::new(MAX_BYTES);
    let files = read_steps(scenario.steps, |step| {
        let file = File {
            text: allowance.take(&step.read)?,
            charset: step.charset,
            bom: step.bom,
            crlf: step.crlf,
            mixed: step.mixed,
            expected: step.expect,
        };
        file.why_invalid()
            .map_or(Ok(file), |why_invalid| Err(why_invalid.to_owned()))
    })?;
    Ok(Case {
        lists_rules: scenario.rules.is_some(),
        rules: read_rules(scenario.rules, &files, span)?,
        steps: Steps::Dotenv {
            files,
            dialect: scenario.dialect,
        },
    })
}

fn read_requests(scenario: RequestScenario) -> Result<Case, Problem> {
    let span = scenario.steps.span();
    let mut allowance = Allowance::new(MAX_BYTES);
    let requests = read_steps(scenario.steps, |step| {
        let request = Request {
            body: allowance.take(&step.post)?,
        };
        request.why_invalid().map_or(Ok(request), Err)
    })?;
    Ok(Case {
        lists_rules: scenario.rules.is_some(),
        rules: read_rules(scenario.rules, &requests, span)?,
        steps: Steps::Request(requests),
    })
}

fn read_steps<S, T>(
    steps: Listed<S>,
    mut read: impl FnMut(S) -> Result<T, String>,
) -> Result<Vec<T>, Problem> {
    let count = steps.get_ref().len();
    if count > MAX_STEPS {
        let message = format!("there are {count} steps, and the limit is {MAX_STEPS}");
        return Err(Problem::new(steps.span(), message));
    }
    let placed = |step: Spanned<S>| {
        let span = step.span();
        read(step.into_inner()).map_err(|message| Problem::new(span, message))
    };
    steps.into_inner().into_iter().map(placed).collect()
}

/// The rules that a scenario reports on: those `listed`, or else all that `inputs` test.
/// A stated result is always judged.
fn read_rules<T: Input>(
    listed: Option<Listed<String>>,
    inputs: &[T],
    steps: Range<usize>,
) -> Result<Vec<&'static Rule>, Problem> {
    let tested: Vec<_> = inputs.iter().flat_map(T::rules).collect();
    let known = || T::RULES.iter().copied().chain(T::STATED_RESULT);
    let ids: Vec<_> = known().map(|rule| rule.id).collect();
    for id in listed.iter().flat_map(|listed| listed.get_ref()) {
        if !ids.contains(&id.get_ref().as_str()) {
            return Err(Problem::unknown(id.span(), "rule", id.get_ref(), &ids));
        }
        if !tested.iter().any(|rule| rule.id == id.get_ref()) {
            let message = format!("no step puts `{id}` to the test; see docs/fuzz.md");
            return Err(Problem::new(id.span(), message));
        }
    }
    let reported = |rule: &&Rule| match &listed {
        Some(listed) if Some(*rule) != T::STATED_RESULT => {
            listed.get_ref().iter().any(|id| id.get_ref() == rule.id)
        }
        Some(_) | None => tested.contains(rule),
    };
    let rules: Vec<_> = known().filter(reported).collect();
    if rules.is_empty() {
        let span = listed.map_or(steps, |listed| listed.span());
        return Err(Problem::new(span, "this scenario checks nothing"));
    }
    Ok(rules)
}

/// Bounds what repetitions may grow to.
struct Allowance {
    limit: usize,
    used: usize,
}

impl Allowance {
    fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    fn take(&mut self, literal: &Literal) -> Result<Vec<u8>, String> {
        let size = literal.size();
        self.used = self.used.saturating_add(size);
        let (what, size, limit) = match size {
            0..=MAX_INPUT_BYTES if self.used <= self.limit => return Ok(literal.bytes()),
            0..=MAX_INPUT_BYTES => ("the steps up to here hold", self.used, self.limit),
            _ => ("this step holds", size, MAX_INPUT_BYTES),
        };
        let limit = limit >> 10;
        Err(format!("{what} {size} bytes, and the limit is {limit} KiB"))
    }
}

pub(super) fn write(case: &Case, header: &Header) -> String {
    let mut lines = vec![
        format!("format = {}", header.format),
        format!("title = {}", literal::string(&header.title)),
    ];
    if let Some(source) = &header.source {
        lines.push(format!("source = {}", literal::string(source)));
    }
    lines.push(format!("checks = \"{}\"", header.checks));
    let rules = || list("rules", case.rules.iter().map(|rule| rule.id));
    lines.extend(case.lists_rules.then(rules));
    let steps: Vec<_> = match &case.steps {
        Steps::Redactor(Stream {
            events,
            encodings,
            expected,
        }) => {
            let expect = |output: &Vec<u8>| format!("expect = {}", literal::to_toml(output));
            lines.extend(expected.iter().map(expect));
            if !encodings.is_empty() {
                lines.push(list("encodings", encodings.iter().map(|e| e.as_str())));
            }
            events.iter().map(write_event).collect()
        }
        Steps::Dotenv { files, dialect } => {
            lines.extend(dialect.then(|| "dialect = true".to_owned()));
            files.iter().map(write_file).collect()
        }
        Steps::Request(requests) => {
            let post = |request: &Request| format!("post = {}", literal::to_toml(&request.body));
            requests.iter().map(post).collect()
        }
    };
    lines.push("\nsteps = [".to_owned());
    lines.extend(steps.iter().map(|step| format!("  {{ {step} }},")));
    lines.push("]\n".to_owned());
    lines.join("\n")
}

fn list<'a>(key: &str, words: impl Iterator<Item = &'a str>) -> String {
    let words: Vec<_> = words.map(literal::string).collect();
    format!("{key} = [{}]", words.join(", "))
}

fn write_event(event: &Event) -> String {
    match event {
        Event::Secret(secret) => format!("secret = {}", literal::to_toml(secret)),
        Event::Write(bytes) => format!("write = {}", literal::to_toml(bytes)),
    }
}

fn write_file(file: &File) -> String {
    let mut keys = vec![format!("read = {}", literal::to_toml(&file.text))];
    if file.charset != Charset::Utf8 {
        keys.push(format!("charset = \"{}\"", file.charset));
    }
    keys.extend(file.bom.then(|| "bom = true".to_owned()));
    keys.extend(file.crlf.then(|| "crlf = true".to_owned()));
    keys.extend(file.mixed.then(|| "mixed = true".to_owned()));
    keys.extend(file.expected.iter().map(|expected| match expected {
        Expected::Rejected(word) => format!("expect = \"{word}\""),
        Expected::Values(values) => {
            let entry = |(key, value): (&String, &String)| {
                format!("{} = {}", literal::string(key), literal::string(value))
            };
            format!(
                "expect = {{ {} }}",
                Vec::from_iter(values.iter().map(entry)).join(", ")
            )
        }
    }));
    keys.join(", ")
}
