//! From a schedule to the text of a file.

use std::{collections::BTreeSet, fmt::Write, mem::take};

use serde::Serialize;

use super::{
    Action, Begin, Check, Claim, Emit, Form, Hop, LAUNCH_PROFILE, List, Place, Schedule, Step,
    ToolUse, Wanted,
    file::{CheckFile, CustomRule, StepFile},
    setup::is_default,
};
use crate::{
    adapter::runtime::{Choice, Ending, Kind},
    file::Header,
};

impl Schedule {
    pub(crate) fn to_toml(&self, header: &Header) -> String {
        let setup = &self.setup;
        let mut lines = vec![pair("format", &header.format), pair("title", &header.title)];
        lines.extend(header.source.iter().map(|url| pair("source", url)));
        if setup.mode != setup.implied_mode() {
            lines.push(pair("mode", &setup.mode));
        }
        lines.extend(pair_if_set("startup_files", &setup.startup_files));
        lines.extend(pair_if_set("first", &setup.first));
        lines.extend(pair_if_set("values", &setup.values));
        lines.extend(pair_if_set("launch", &setup.launch));
        lines.extend(pair_if_set("managed", &setup.managed));
        for (name, spec) in &setup.profiles {
            if name != LAUNCH_PROFILE || !is_default(spec) {
                lines.push(pair(&format!("profiles.{name}"), spec));
            }
        }
        for rule in BTreeSet::from_iter(self.rules())
            .into_iter()
            .filter(|rule| rule.is_custom())
        {
            let (level, requirement) = (rule.level, rule.requirement.to_owned());
            lines.push(pair(rule.id, &CustomRule { level, requirement }));
        }
        let mut text = lines.join("\n") + "\n\nsteps = [\n";
        for step in &self.steps {
            write_step(&mut text, step_file(step), 1);
        }
        text + "]\n"
    }
}

fn inline(value: &impl Serialize) -> String {
    let mut text = String::new();
    value
        .serialize(toml::ser::ValueSerializer::new(&mut text))
        .expect("the file types hold only what TOML can");
    text
}

fn pair(key: &str, value: &impl Serialize) -> String {
    format!("{key} = {}", inline(value))
}

fn pair_if_set<T: Serialize + Default + PartialEq>(key: &str, value: &T) -> Option<String> {
    (!is_default(value)).then(|| pair(key, value))
}

/// Writes a step on one line, with its members or further checks on a line each.
fn write_step(text: &mut String, mut step: StepFile, depth: usize) {
    let indent = "  ".repeat(depth);
    let (members, checks) = (take(&mut step.together), take(&mut step.checks));
    let line = inline(&step);
    if !members.is_empty() {
        let _ = writeln!(text, "{indent}{{ together = [");
        for member in members {
            write_step(text, member, depth + 1);
        }
    } else if !checks.is_empty() {
        let open = line.strip_suffix(" }").unwrap_or(&line);
        let _ = writeln!(text, "{indent}{open}, checks = [");
        for check in checks {
            let _ = writeln!(text, "{indent}  {},", inline(&check));
        }
    } else {
        let _ = writeln!(text, "{indent}{line},");
        return;
    }
    let _ = writeln!(text, "{indent}] }},");
}

fn step_file(step: &Step) -> StepFile {
    let mut raw = StepFile::default();
    if let Some(at) = step.action.place() {
        write_place(at, &mut raw);
    }
    match step.action.clone() {
        Action::Begin(begin) => raw = begin_file(*begin),
        Action::End { activity, how } => {
            (raw.end, raw.how) = (Some(activity), (how != Ending::Finish).then_some(how));
        }
        Action::Read { name, .. } => raw.read = Some(name),
        Action::Run { list, .. } => {
            let word = Some(member_or(list.as_str(), list.known(), &mut raw));
            match list {
                List::Terminal | List::Script => raw.spawn = word,
                List::Gated => raw.act = word,
                List::Process | List::Upstream => raw.resource = word,
            }
        }
        Action::Answer {
            choice, stranger, ..
        } => {
            raw.act = Some(member_or(
                List::Gated.as_str(),
                List::Gated.known(),
                &mut raw,
            ));
            (raw.answer, raw.stranger) = ((choice != Choice::Deny).then_some(choice), stranger);
        }
        Action::Call { activity, call } => {
            raw.call = Some(call.tool);
            write_call(activity, call, &mut raw);
        }
        Action::Hold { activity, call } => {
            raw.hold = Some(call.tool);
            write_call(activity, call, &mut raw);
        }
        Action::Resume { activity } => raw.resume = Some(activity),
        Action::Disturb { activity, how } => {
            (raw.within, raw.disturb) = (Some(activity), Some(how))
        }
        Action::Card { verb, card, .. } => (raw.act, raw.card) = (Some(verb.to_string()), card),
        Action::Emit { emit, .. } => {
            raw.emit = Some(member_or(
                Emit::ALL,
                &[Emit::SOURCES, &[Emit::REPORT]].concat(),
                &mut raw,
            ));
            raw.form = (emit.form != Form::Plain).then_some(emit.form);
            (raw.secret, raw.cut, raw.after_end) = (emit.secret, emit.cut, emit.after_end);
        }
        Action::Secret { activity, value } => {
            (raw.within, raw.secret) = (Some(activity), Some(value))
        }
        Action::Scan(scan, activity) => (raw.scan, raw.within) = (Some(scan), activity),
        Action::Put { profile, spec } => (raw.put, raw.with) = (Some(profile), Some(*spec)),
        Action::Revoke { card } => raw.revoke = Some(card),
        Action::SwitchBoard => raw.switch_board = true,
        Action::Restart => raw.restart = true,
        Action::Together(members) => raw.together = members.iter().map(step_file).collect(),
    }
    let is_read = matches!(step.action, Action::Read { .. });
    raw.checks = step.checks.iter().map(|c| check_file(c, is_read)).collect();
    if raw.checks.len() == 1 {
        let only = raw.checks.remove(0);
        (raw.expect, raw.is, raw.sees) = (only.expect, only.is, only.sees);
        (raw.shows, raw.set, raw.if_any) = (only.shows, only.set, only.if_any);
        (raw.lacks, raw.unset, raw.rule) = (only.lacks, only.unset, only.rule);
    }
    raw
}

fn write_place(at: &Place, raw: &mut StepFile) {
    raw.within = at.activity.clone();
    raw.hop = at.hop.clone().map(hop_word);
    raw.via = at.via.clone();
}

fn write_call(activity: String, call: ToolUse, raw: &mut StepFile) {
    (raw.within, raw.text) = (Some(activity), Some(call.text));
    (raw.path, raw.args, raw.named_like) = (call.path, call.args, call.named_like);
}

fn hop_word(hop: Hop) -> String {
    match hop {
        Hop::Each => Hop::EACH.to_owned(),
        Hop::Named(name) => name,
    }
}

/// The step's `via` if that is a known member, which then needs no `via`; or else its list.
fn member_or(list: &str, known: &[&str], raw: &mut StepFile) -> String {
    let member = raw.via.take_if(|via| known.contains(&via.as_str()));
    member.unwrap_or_else(|| list.to_owned())
}

fn begin_file(begin: Begin) -> StepFile {
    let (carried_by, hop) = begin.carrier.unzip();
    let (from, deliver) = match begin.kind {
        Kind::Chat => (begin.conversation.filter(|from| *from != begin.name), None),
        _ => (None, begin.conversation),
    };
    StepFile {
        kind: Some(begin.kind),
        within: begin.parent,
        profile: begin.profile,
        from,
        user: begin.user,
        deliver,
        card: begin.card.filter(|card| *card != begin.name),
        grant: begin.grant,
        key: begin.key,
        carried_by,
        hop: hop.map(hop_word),
        forgery: begin.forgery,
        cannot_start: begin.cannot_start,
        optional: begin.optional,
        say: begin.say,
        during: begin.during,
        job: begin.job,
        directory: begin.directory,
        servers: begin.servers,
        restrict: begin.restrictions,
        auto_approve: begin.auto_approve,
        begin: Some(begin.name),
        ..StepFile::default()
    }
}

fn check_file(check: &Check, is_read: bool) -> CheckFile {
    let mut raw = CheckFile {
        rule: check.rule.map(|rule| rule.id.to_owned()),
        if_any: check.if_any,
        ..CheckFile::default()
    };
    for claim in check.claims.iter().cloned() {
        match claim {
            Claim::Expect(expect) => raw.expect = Some(expect),
            Claim::Sees(name, Wanted::Text(value)) if !is_read => raw.sees.set(&name, value),
            Claim::Sees(_, wanted) => raw.is = Some(wanted),
            Claim::Shows(value) => raw.shows.push(value),
            Claim::Set(name) => raw.set.push(name),
            Claim::Lacks(value) => raw.lacks.push(value),
            Claim::Unset(name) => raw.unset.push(name),
        }
    }
    raw
}
