//! Proposes text for an activity to send: which secret, in which form, and from which source.

use super::Generator;
use crate::{
    adapter::runtime::Feature,
    scenario::schedule::{
        Action, Cut, CutPattern, Emit, Form, List, Place, Shape, Template, Value,
    },
};

impl Generator<'_, '_> {
    pub(super) fn emit(&mut self) -> Option<Action> {
        let outputs = &self.capabilities.outputs;
        let pairs = self.draft.model.ready().flat_map(|actor| {
            let own = outputs.iter().filter(|output| output.kind == actor.kind());
            own.map(move |output| (actor, output))
        });
        let (actor, output) = self.choices.one_of(pairs)?;
        let actor = actor.begin.clone();
        let mut secrets = self.draft.model.masked_for(&actor.name);
        let values = &self.draft.schedule.setup.values;
        let is_unusual = |secret: &&Template| {
            let value = secret.name().and_then(|name| values.get(name));
            value.is_some_and(|it| *it != Value::Fresh(Shape::Vendor))
        };
        let unusual = self
            .choices
            .maybe(50, secrets.iter().filter(is_unusual))
            .cloned();
        // The last are the activity's own, which are rarer than its profile's.
        let own = secrets
            .pop()
            .filter(|_| secrets.is_empty() || self.choices.chance(40));
        let mut emit = Emit {
            secret: unusual.or(own).or_else(|| self.choices.maybe(95, secrets)),
            after_end: !output.after_end.is_empty() && self.choices.chance(35),
            ..Emit::default()
        };
        let shape = emit.secret.as_ref().map(|secret| self.shape_of(secret));
        // Other sources are not promised to strip colour.
        let is_terminal = List::Terminal.known().contains(&output.source.as_str());
        if shape.is_some() && output.streamed && self.choices.chance(35) {
            let mut place = || 1 + self.choices.below(39) as i8;
            let places = Cut::At(vec![1, place(), place(), -1]);
            emit.cut = Some(
                self.choices
                    .weighted(&[(2, places), (1, Cut::Pattern(CutPattern::Finely))]),
            );
            if is_terminal && self.choices.chance(20) {
                (emit.form, emit.cut) =
                    (Form::Coloured, Some(Cut::Pattern(CutPattern::Everywhere)));
            }
        } else if shape.is_some() && !emit.after_end {
            emit.form = self.choices.weighted(&[
                (3, Form::Plain),
                (2, Form::Joined),
                (1, Form::Last),
                (1, Form::Repeated),
                (1, Form::RepeatedShifted),
                (if is_terminal { 3 } else { 0 }, Form::Coloured),
                // JSON has two ways to write non-ASCII.
                (
                    if shape == Some(Shape::Unicode) { 0 } else { 2 },
                    Form::Json,
                ),
                (2, Form::Prefix),
            ]);
        }
        let is_declared = |form: &Form| self.capabilities.encodings.contains(&form.to_string());
        let encodings = [Form::Base64, Form::Percent]
            .into_iter()
            .filter(is_declared);
        if shape.is_some() && emit.form == Form::Plain {
            emit.form = self.choices.maybe(20, encodings).unwrap_or(Form::Plain);
        }
        // A terminal rewrites line ends, and only a redactor that declares so is held to that form.
        if shape == Some(Shape::Lines) && output.source == "pty" {
            return None;
        }
        let is_quick = !matches!(
            emit.form,
            Form::Coloured | Form::Repeated | Form::RepeatedShifted
        ) && !self.draft.has(Feature::SlowStart);
        let every_source = is_quick
            && shape != Some(Shape::Lines)
            && (self.mix.is_long || self.choices.chance(50));
        let via = (!every_source).then(|| output.source.clone());
        let at = Place {
            via,
            ..Place::of(&actor.name)
        };
        Some(Action::Emit { at, emit })
    }
}
