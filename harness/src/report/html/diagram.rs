//! Lays a failure's timeline out as a sequence diagram.
//!
//! Each activity has a lane, then come the runtime and the model. The path of what leaked is the
//! arrow on which it came in, the runtime's lane for as long as it lay there, and the arrow out.

use crate::report::{
    group::gather,
    result::{Evidence, Mark, Moment, Sender},
    summary::abridged,
};

const RUNTIME: &str = "runtime";
const MODEL: &str = "model";
/// Of a longer timeline, the marked steps and this many of the last are drawn.
const LAST_STEPS: usize = 30;

pub(super) struct Diagram<'a> {
    pub(super) lanes: Vec<&'a str>,
    /// The runtime's lane, or the only one if the subject is a lone part such as a redactor.
    pub(super) hub: usize,
    pub(super) rows: Vec<Row<'a>>,
}

/// A step, or at the end what was observed.
pub(super) struct Row<'a> {
    /// How many steps before it are not drawn.
    pub(super) left_out: usize,
    pub(super) moment: Option<&'a Moment>,
    pub(super) lane: usize,
    /// With none, it is a dot on its lane.
    pub(super) arrows: Vec<Arrow>,
    pub(super) mark: Option<Mark>,
    /// It lies between the leak's origin and its end.
    pub(super) is_on_path: bool,
}

/// Lanes count from 0.
#[derive(Debug, PartialEq)]
pub(super) struct Arrow {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) is_on_path: bool,
}

impl<'a> Diagram<'a> {
    pub(super) fn of(evidence: &'a Evidence) -> Option<Self> {
        let shown = abridged(&evidence.timeline, LAST_STEPS);
        let (_, last) = *shown.last()?;
        let named = gather(shown.iter().map(|(_, it)| it.lane.as_str()), |lane| *lane);
        let mut lanes = Vec::from_iter(named.iter().map(|same| same[0]));
        let has_runtime = shown.iter().any(|(_, it)| it.from.is_some());
        if has_runtime {
            lanes.retain(|lane| *lane != RUNTIME);
            lanes.extend([RUNTIME, MODEL]);
        }
        let lane_of = |name: &str| lanes.iter().take_while(|lane| **lane != name).count();
        let hub = lane_of(if has_runtime { RUNTIME } else { &last.lane });
        let model = hub + 1;

        let mut rows = Vec::new();
        let mut is_on_path = false;
        for &(left_out, moment) in &shown {
            let lane = lane_of(&moment.lane);
            let mark = moment.mark.filter(|mark| *mark == Mark::Origin);
            let legs: &[_] = match moment.from {
                Some(Sender::Message) => &[(lane, hub), (hub, model)],
                Some(Sender::Request) => &[(lane, hub)],
                Some(Sender::Runtime) => &[(hub, lane), (hub, model)],
                Some(Sender::Model) => &[(model, hub), (hub, lane)],
                None => &[],
            };
            let arrow = |(place, &(from, to))| Arrow {
                from,
                to,
                is_on_path: mark.is_some() && place == 0,
            };
            rows.push(Row {
                left_out,
                moment: Some(moment),
                lane,
                arrows: legs.iter().enumerate().map(arrow).collect(),
                mark,
                is_on_path,
            });
            is_on_path |= mark.is_some();
        }

        let lane = match has_runtime && evidence.observed.contains("model request") {
            true => model,
            false => lane_of(&last.lane),
        };
        let out = Arrow {
            from: hub,
            to: lane,
            is_on_path: true,
        };
        rows.push(Row {
            left_out: 0,
            moment: None,
            lane,
            arrows: Vec::from_iter((lane != hub).then_some(out)),
            mark: Some(Mark::Leak),
            is_on_path,
        });
        Some(Self { lanes, hub, rows })
    }
}

impl Arrow {
    /// The lane at its left end, and how many lanes it crosses.
    pub(super) fn extent(&self) -> (usize, usize) {
        (self.from.min(self.to), self.from.abs_diff(self.to))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_runs_from_the_origin_through_the_runtime_to_where_it_showed() {
        let step = |lane: &str, from, mark| Moment {
            lane: lane.to_owned(),
            from,
            mark,
            ..Moment::default()
        };
        let mut evidence = Evidence {
            timeline: vec![
                step(RUNTIME, None, None),
                step("ann", Some(Sender::Message), Some(Mark::Origin)),
                step("bob", Some(Sender::Model), Some(Mark::Leak)),
            ],
            ..Evidence::default()
        };
        for (observed, end) in [("in a message", 1), ("in a model request of bob", 3)] {
            evidence.observed = observed.to_owned();
            let diagram = Diagram::of(&evidence).unwrap();
            assert_eq!(diagram.lanes, ["ann", "bob", RUNTIME, MODEL]);
            let arrows = diagram.rows.iter().flat_map(|row| &row.arrows);
            let path = arrows.filter(|it| it.is_on_path).map(|it| (it.from, it.to));
            assert_eq!(Vec::from_iter(path), [(0, 2), (2, end)]);
            let held = diagram.rows.iter().map(|row| row.is_on_path);
            assert_eq!(Vec::from_iter(held), [false, false, true, true]);
        }
    }
}
