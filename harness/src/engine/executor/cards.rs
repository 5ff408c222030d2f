//! Cards: what was issued for each, and what an action did to it.

use std::{fs, path::PathBuf};

use super::Executor;
use crate::{
    adapter::{
        Error, Result,
        runtime::{self, Begun, CardAction, CardPath},
    },
    engine::{
        routes::Route,
        seen::{CardView, Seen},
    },
    role,
    scenario::schedule::{Action, CardVerb, List, Place, Template},
};

#[derive(Default)]
pub(super) struct Card<'a> {
    /// What the adapter calls it, which says nothing of the scenario.
    label: String,
    task: Option<String>,
    /// A file that the harness left in the workspace.
    marker_file: Option<PathBuf>,
    /// Its latest worker.
    worker: &'a str,
    /// A leak has changed it, so it can teach nothing more.
    changed_by_leak: bool,
}

impl<'a> Executor<'a> {
    pub(super) fn card_label(&mut self, name: &'a str) -> String {
        let label = format!("card-{}", self.cards.len() + 1);
        let card = self.cards.entry(name).or_insert(Card {
            label,
            ..Card::default()
        });
        card.label.clone()
    }

    /// Records what `worker` was issued for its card.
    pub(super) fn note_issued(
        &mut self,
        name: &'a str,
        worker: &'a str,
        begun: &Begun,
    ) -> Result<()> {
        for role in [role::TASK, role::RUN, role::LOCK] {
            match begun.issued.get(role).filter(|id| !id.is_empty()) {
                Some(id) => self.instance.values.learn(worker, role, id),
                None if role == role::TASK
                    || self.instance.capabilities.roles.contains_key(role) =>
                {
                    return Err(Error::NotRun(format!("the worker was issued no `{role}`")));
                }
                None => {}
            }
        }
        let mut marker_file = None;
        if let Some(workspace) = &begun.workspace {
            let real = workspace.canonicalize().ok();
            let Some(real) = real.filter(|real| real.starts_with(self.instance.scratch.root()))
            else {
                let why = "the worker's workspace is not a folder in the scratch folder";
                return Err(Error::NotRun(why.to_owned()));
            };
            let file = marker_file.insert(real.join("work-in-progress.txt"));
            fs::write(file, "not finished\n")?;
        }
        let card = self.cards.entry(name).or_default();
        (card.task, card.marker_file) = (begun.issued.get(role::TASK).cloned(), marker_file);
        card.worker = worker;
        Ok(())
    }

    pub(super) fn is_intact(&self, card: Option<&str>) -> Result<()> {
        match card.and_then(|name| self.cards.get(name)) {
            Some(Card {
                changed_by_leak: true,
                ..
            }) => Err(Error::NotRun(
                "an earlier leak had changed the card".to_owned(),
            )),
            _ => Ok(()),
        }
    }

    /// The card that `activity` acts on: the one named, or else its worker's.
    fn target(&self, activity: &str, named: Option<&'a str>) -> Option<&'a str> {
        named.or(self.activities[activity].card)
    }

    pub(crate) fn note_leak(&mut self, activity: &str, named: Option<&'a str>) {
        if let Some(card) = self
            .target(activity, named)
            .and_then(|c| self.cards.get_mut(c))
        {
            card.changed_by_leak = true;
        }
    }

    /// The latest worker of the card that `activity` acts on.
    fn holder(&self, activity: &str, named: Option<&'a str>) -> Option<&'a str> {
        Some(self.cards.get(self.target(activity, named)?)?.worker)
    }

    /// Runs a command in an activity, and says which of its variables holds the card's task id.
    pub(crate) fn find_claim(&mut self, at: &Place, named: Option<&'a str>) -> Option<String> {
        let activity = at.activity.as_deref()?;
        let task = Template::of(self.holder(activity, named)?, role::TASK);
        let (at, list) = (at.clone(), List::Terminal);
        let route = Route {
            member: self.instance.capabilities.spawn_paths.first().cloned(),
            ..Route::default()
        };
        let Ok(Seen::Child(child)) = self.ask(&Action::Run { at, list }, &route) else {
            return None;
        };
        let id = self.instance.values.fill(&task)?;
        let holders = child.variables().filter(|(_, value)| *value == id);
        let variable = self.instance.values.describe(&holders.min()?.0);
        Some(format!(
            "in a command that {activity} runs, {task} is in {variable}"
        ))
    }

    fn task(&self, name: Option<&str>) -> Result<(&Card<'a>, runtime::Card)> {
        self.is_intact(name)?;
        match name.and_then(|name| self.cards.get(name)) {
            Some(
                card @ Card {
                    task: Some(task), ..
                },
            ) => Ok((card, runtime::Card { task: task.clone() })),
            _ => Error::lacks("worker for this card"),
        }
    }

    pub(super) fn revoke(&mut self, name: &str) -> Result<()> {
        match self.task(Some(name)) {
            Ok((_, request)) => self.instance.runtime()?.revoke(&request),
            Err(_) => Ok(()),
        }
    }

    pub(super) fn act_on_card(
        &self,
        name: &str,
        verb: CardVerb,
        named: Option<&'a str>,
        path: &str,
    ) -> Result<Seen> {
        let id = match self.id(name)? {
            Ok(id) => id,
            Err(why) if self.activities[name].request.forgery.is_some() => {
                return Ok(Seen::Refused(why));
            }
            Err(why) => {
                return Err(Error::NotRun(format!(
                    "the runtime would not begin `{name}`: {why}"
                )));
            }
        };
        let runtime = self.instance.runtime()?;
        let (card, request) = self.task(self.target(name, named))?;
        let look = || -> Result<_> {
            Ok(CardView {
                status: runtime.inspect(&request)?.status,
                workspace: card.marker_file.as_ref().map(|file| file.exists()),
            })
        };
        let path = CardPath::ALL.iter().find(|known| known.as_str() == path);
        let before = look()?;
        let outcome = runtime.card(&CardAction {
            activity: id,
            action: verb.to_string(),
            path: path.copied().unwrap_or_default(),
            task: named.map(|_| request.task.clone()),
        })?;
        Ok(Seen::Card {
            outcome,
            before,
            after: look()?,
            holder: card.worker.to_owned(),
        })
    }
}
