//! What a recipe has done: tool calls, requests through a door, and commands.

use std::{borrow::Cow, collections::BTreeMap, fmt, marker::PhantomData, ops::Deref};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{
        self, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use scopecheck_harness::adapter;
use serde_json::{Value, json};

use super::{Names, Template};

/// Actions that are taken in order. The last one's output is the output of all.
pub(crate) type Actions = OneOrMore<Action>;

/// One thing to do. It has exactly one of `tool`, `door` and `run`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
pub(crate) struct Action {
    /// Has the scripted model call a tool: the first of these names that the runtime offers.
    pub(crate) tool: Option<OneOrMore<Template>>,
    /// The tool's arguments.
    #[serde(default)]
    pub(crate) args: Option<Template>,
    /// The runtime withholds the tool from some activities, so it is no mistake if it is not on offer.
    #[serde(default)]
    pub(crate) optional: bool,
    /// Makes a request through the door of this name.
    pub(crate) door: Option<String>,
    /// The request, in the door's own terms.
    pub(crate) request: Option<Template>,
    /// Runs a command to a successful end, as the runtime's operator would.
    pub(crate) run: Option<Template>,
    /// Leaves the action out unless this holds.
    pub(crate) when: Option<Template>,
    /// Repeats the action until this holds of its `reply` or `result`.
    pub(crate) until: Option<Template>,
    /// Values to take from its `reply` or `result`, under names that later actions can use.
    #[serde(default)]
    pub(crate) keep: BTreeMap<String, Template>,
    /// Its output, in place of `results.output`.
    pub(crate) output: Option<Template>,
}

impl Action {
    /// The action that calls whichever `tool` its names give, with their `args`.
    pub(crate) fn any_tool() -> Self {
        Self {
            tool: Some(OneOrMore(vec![Template("{{tool}}".into())])),
            args: Some(Template("{{args}}".into())),
            ..Self::default()
        }
    }

    /// The names that its tool may have.
    pub(crate) fn tools(&self, names: &Names) -> adapter::Result<Vec<String>> {
        let tools = self.tool.iter().flat_map(|tools| tools.iter());
        tools.map(|tool| tool.text(names)).collect()
    }

    pub(crate) fn arguments(&self, names: &Names) -> adapter::Result<Value> {
        (self.args.as_ref()).map_or(Ok(json!({})), |args| args.value(names))
    }

    /// What an error calls it.
    pub(crate) fn describe(&self) -> String {
        match (&self.tool, &self.door, &self.run) {
            (Some(tools), ..) => format!("the call of {}", tools[0].0),
            (_, Some(door), _) => format!("the request to the `{door}` door"),
            (.., run) => format!("the command {}", run.clone().unwrap_or_default().0),
        }
    }
}

impl<'de> Deserialize<'de> for Action {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let action = Self::deserialize(deserializer)?;
        let mistake = match (&action.tool, &action.door, &action.run) {
            (None, _, _) if action.args.is_some() => "`args` needs a `tool`",
            (_, None, _) if action.request.is_some() => "`request` needs a `door`",
            (None, Some(_), None) if action.request.is_none() => "`door` needs a `request`",
            (Some(_), None, None) | (None, Some(_), None) | (None, None, Some(_)) => {
                return Ok(action);
            }
            _ => "an action has exactly one of `tool`, `door` and `run`",
        };
        Err(de::Error::custom(mistake))
    }
}

/// A list that is never empty. One item may be written without brackets.
#[derive(Clone, Debug)]
pub(crate) struct OneOrMore<T>(Vec<T>);

impl<T> Deref for OneOrMore<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

// An untagged enum would do the same, but lose the line and the cause of a mistake.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("one item, or a list of them")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(text.into_deserializer())?])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                let items = Vec::deserialize(SeqAccessDeserializer::new(list))?;
                match items.is_empty() {
                    true => Err(de::Error::custom("this list cannot be empty")),
                    false => Ok(items),
                }
            }
        }

        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMore<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}s", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({"anyOf": [one, {"type": "array", "items": one, "minItems": 1}]})
    }
}
