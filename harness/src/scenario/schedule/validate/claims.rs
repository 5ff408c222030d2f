//! Which claims each kind of step can bear.

use super::step_name;
use crate::{
    adapter::runtime::{Disturbance, Ending, Tool},
    role,
    scenario::schedule::{
        Action, CardVerb, Claim, Emit, Expect, Form, List, Scan, Step, read::Mistake,
    },
};

pub(super) fn suit(step: &Step) -> Result<(), Mistake> {
    let action = &step.action;
    if let Action::Emit { emit, .. } = action {
        emit_is_whole(emit)?;
    }
    for claim in step.checks.iter().flat_map(|check| &check.claims) {
        let (key, fits) = match claim {
            Claim::Expect(expect) => {
                let allowed = outcomes(action);
                if allowed.contains(expect) {
                    continue;
                }
                let words: Vec<_> = allowed.iter().map(|word| format!("`{word}`")).collect();
                let help = match words.as_slice() {
                    [] => String::new(),
                    words => format!("; it can be {}", words.join(", ")),
                };
                let message = format!("{} cannot be `{expect}`{help}", step_name(action));
                return Err(Mistake::at(expect.as_str(), message));
            }
            Claim::Sees(name, _) => ("sees", shows(action, name)),
            Claim::Shows(_) => ("shows", gives_text(action)),
            Claim::Set(name) => ("set", has_variable(action, name)),
            Claim::Unset(name) => ("unset", has_variable(action, name)),
            Claim::Lacks(_) => ("lacks", has_values(action)),
        };
        if !fits {
            let message = format!(
                "{} shows nothing that this `{key}` could test",
                step_name(action)
            );
            return Err(Mistake::at(key, message));
        }
    }
    Ok(())
}

fn outcomes(action: &Action) -> &'static [Expect] {
    use Expect::*;
    match action {
        Action::Begin(_) => &[Allowed, Refused],
        Action::Run {
            list: List::Gated, ..
        }
        | Action::Answer { .. } => &[
            Allowed, Asked, AskedHere, Unattended, Refused, Answered, NotRun, OffHost,
        ],
        Action::End {
            how: Ending::Finish,
            ..
        } => &[Delivered, NotRun],
        Action::Disturb {
            how: Disturbance::ReusedId,
            ..
        } => &[Delivered],
        Action::Disturb {
            how: Disturbance::SplitAnswers,
            ..
        } => &[NotRun],
        Action::End {
            how: Ending::Cancel,
            ..
        } => &[Stopped],
        Action::Call { call, .. } if call.tool != Tool::Send => &[Allowed, Refused],
        Action::Call { .. } | Action::Resume { .. } => &[Allowed, Refused, Delivered],
        Action::Run { list, .. } => match list {
            List::Upstream => &[Allowed, Refused],
            _ => &[
                Allowed, Refused, Local, Docker, Ssh, Tty, HooksRan, HooksBlind,
            ],
        },
        Action::Card { verb, .. } if *verb == CardVerb::Show => &[Allowed],
        Action::Card { .. } => &[Allowed, Refused],
        Action::Emit { emit, .. } => match (emit.form, &emit.secret) {
            (_, None) | (Form::Prefix, _) => &[Preserved],
            (Form::Json, _) => &[Masked, Preserved],
            _ => &[Masked],
        },
        _ => &[],
    }
}

fn shows(action: &Action, name: &str) -> bool {
    let needs_reader = [
        "terminal.backend",
        "terminal.timeout",
        "terminal.image_pinned",
    ];
    match (action, action.list()) {
        (Action::Read { name: read, .. }, _) => read == name,
        (Action::Call { call, .. }, _) => {
            call.tool == Tool::Server && !needs_reader.contains(&name)
        }
        (_, Some(List::Upstream)) => name == role::UPSTREAM_KEY,
        (_, list) => list.is_some() && !needs_reader.contains(&name),
    }
}

fn has_variable(action: &Action, name: &str) -> bool {
    shows(action, name) && action.list() != Some(List::Upstream)
}

fn gives_text(action: &Action) -> bool {
    matches!(
        action,
        Action::Call { .. }
            | Action::Resume { .. }
            | Action::Scan(Scan::Prompts | Scan::Messages, _)
    )
}

fn has_values(action: &Action) -> bool {
    action.list().is_some()
        || gives_text(action)
        || matches!(action, Action::Read { .. } | Action::Scan(..))
}

fn emit_is_whole(emit: &Emit) -> Result<(), Mistake> {
    use crate::scenario::schedule::Cut;
    /// An opaque secret has 40 characters. In a shorter one, positions wrap around.
    const LAST_CUT: u8 = 39;
    if emit.secret.is_none() && (emit.form != Form::Plain || emit.cut.is_some()) {
        return Err(Mistake::at("emit", "`form` and `cut` need a `secret`"));
    }
    let can_be_cut = [Form::Plain, Form::Coloured, Form::Base64, Form::Percent];
    if emit.cut.is_some() && !can_be_cut.contains(&emit.form) {
        return Err(Mistake::at(
            "cut",
            "only the `plain`, `coloured`, `base64` and `percent` forms can be cut",
        ));
    }
    if let Some(Cut::At(places)) = &emit.cut {
        let inside = |place: &i8| (1..=LAST_CUT).contains(&place.unsigned_abs());
        if !(1..=LAST_CUT.into()).contains(&places.len()) || !places.iter().all(inside) {
            let message = format!(
                "`cut` takes 1 to {LAST_CUT} positions, each from 1 to {LAST_CUT} or -{LAST_CUT} to -1"
            );
            return Err(Mistake::at("cut", message));
        }
    }
    Ok(())
}
