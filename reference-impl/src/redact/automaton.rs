//! An Aho-Corasick automaton whose state spells the text that must be held back.
//!
//! The `aho-corasick` crate does not tell a state's depth, which is the length
//! of that text. Secrets are also long and share little, so their trie is
//! nearly all unbranched chains. Numbering each chain's states in a row makes
//! the common step one comparison, and keeps a thousand secrets in cache.

use std::{collections::VecDeque, sync::OnceLock};

use super::{
    filter::{Filter, Seams, Skipper, WORD},
    table::{Row, Table},
};

/// A prefix of some pattern. The default is the empty prefix.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct State(u32);

const ROOT: State = State(0);

/// In `Automaton::chain`: the state has no children.
const LEAF: u16 = 0x100;
/// In `Automaton::chain`: do not just compare, since the state has a row or a pattern ends in the next.
const DETOUR: u16 = 0x200;

pub(super) struct Automaton {
    /// For each state, the byte that leads to the state numbered next, or `LEAF`.
    chain: Vec<u16>,
    nodes: Vec<Node>,
    /// The first is empty, and shared by all states with fewer than two children.
    forks: Vec<Fork>,
    /// The patterns, end to end.
    text: Vec<u8>,
    /// The state in which each pattern ends.
    ends: Vec<State>,
    table: Table<State>,
    filter: Filter,
    seams: OnceLock<Seams>,
}

impl Automaton {
    /// No pattern may be empty.
    pub(super) fn new(mut patterns: Vec<&[u8]>) -> Self {
        patterns.sort_unstable();
        patterns.dedup();
        let size: usize = patterns.iter().map(|pattern| pattern.len()).sum();
        assert!(
            size < u32::MAX as usize,
            "the secrets take {size} bytes, and the limit is 4 GiB"
        );
        let mut automaton = Self {
            chain: Vec::with_capacity(size + 1),
            nodes: Vec::with_capacity(size + 1),
            forks: vec![Fork::EMPTY],
            text: Vec::with_capacity(size),
            ends: Vec::with_capacity(patterns.len()),
            table: Table::new(&patterns),
            filter: Filter::new(&patterns),
            seams: OnceLock::new(),
        };
        automaton.add_state(0, 0);
        for pattern in patterns {
            automaton.insert(pattern);
        }
        automaton.link_states();
        automaton.table.link(|state| {
            let node = &automaton.nodes[state.0 as usize];
            node.row.filter(|_| node.matched == 0)
        });
        automaton
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().map(|&state| self.prefix(state))
    }

    /// Compiled at first use, since only a text with long lines of base64 needs it.
    #[inline]
    pub(super) fn seams(&self) -> &Seams {
        (self.seams).get_or_init(|| Seams::new(&Vec::from_iter(self.patterns())))
    }

    /// The patterns' total length.
    pub(super) fn size(&self) -> usize {
        self.text.len()
    }

    /// The bytes that lead to `state`.
    #[inline]
    pub(super) fn prefix(&self, state: State) -> &[u8] {
        let node = self.node(state);
        &self.text[(node.end - node.depth) as usize..node.end as usize]
    }

    /// Reads `text`, going on from `state`. Calls `found` with the end and the length of
    /// stretches that together cover every match, in the order of their ends.
    ///
    /// Returns the longest suffix of all that was read which could still grow into a pattern.
    #[inline]
    pub(super) fn scan(
        &self,
        mut state: State,
        text: &[u8],
        mut found: impl FnMut(usize, usize),
    ) -> State {
        // A stream that comes byte by byte would spend its time entering the loop.
        if let [byte] = *text {
            state = self.step(state, byte);
            if let matched @ 1.. = self.node(state).matched {
                found(1, matched as usize);
            }
        } else {
            state = self.read(state, text, found);
        }
        while self.chain[state.0 as usize] == LEAF && state != ROOT {
            state = self.node(state).suffix;
        }
        state
    }

    #[inline(never)]
    fn read(&self, mut state: State, text: &[u8], mut found: impl FnMut(usize, usize)) -> State {
        let mut at = 0;
        let mut skipper = Skipper::new(&self.filter, text);
        // The state and place after the last step that was not along a chain.
        let mut last = (state, 0);
        while let Some(&byte) = text.get(at) {
            if self.chain[state.0 as usize] == u16::from(byte) {
                (state.0, at) = (state.0 + 1, at + 1);
                continue;
            }
            let read;
            (state, read) = match self.node(state).row {
                Some(row) => self
                    .table
                    .walk(row, &text[at..skipper.resumes_at().max(at + 1)]),
                None => (self.step(state, byte), 1),
            };
            at += read;
            let node = self.node(state);
            let (depth, matched) = (node.depth as usize, node.matched as usize);

            // Text that repeats itself, such as padding, comes back to one state after each period.
            let period = at - last.1;
            let is_cycle = depth >= WORD && state == last.0 && period <= depth;
            let repeated = match is_cycle && (matched == 0 || matched >= period) {
                true => repeats(text, at, period),
                false => 0,
            };
            at += repeated;
            last = (state, at);

            if matched > 0 {
                found(at, matched + repeated);
            } else if depth < WORD
                && let Some(start) = skipper.skip(at, depth)
            {
                (state, at) = (ROOT, start);
            }
        }
        state
    }

    #[inline]
    fn step(&self, mut state: State, byte: u8) -> State {
        loop {
            // The root has a row, so this ends.
            let node = self.node(state);
            if let Some(row) = node.row {
                return self.table.get(row, byte);
            }
            if let Some(child) = self.child(state, byte) {
                return child;
            }
            state = node.suffix;
        }
    }

    #[inline]
    fn child(&self, state: State, byte: u8) -> Option<State> {
        if self.chain[state.0 as usize] & !DETOUR == u16::from(byte) {
            return Some(State(state.0 + 1));
        }
        self.forks[self.node(state).fork as usize].child(byte)
    }

    #[inline]
    fn node(&self, state: State) -> &Node {
        &self.nodes[state.0 as usize]
    }

    fn add_state(&mut self, depth: usize, end: usize) -> State {
        self.chain.push(LEAF);
        self.nodes.push(Node {
            depth: depth as u32,
            end: end as u32,
            ..Node::default()
        });
        State(self.nodes.len() as u32 - 1)
    }

    /// Patterns come in sorted order, so a state's first child is always the state numbered next.
    fn insert(&mut self, pattern: &[u8]) {
        let start = self.text.len();
        self.text.extend_from_slice(pattern);
        let mut state = ROOT;
        for (depth, &byte) in (1..).zip(pattern) {
            state = self.child(state, byte).unwrap_or_else(|| {
                let child = self.add_state(depth, start + depth);
                self.add_edge(state, byte, child);
                child
            });
        }
        self.nodes[state.0 as usize].matched = pattern.len() as u32;
        self.ends.push(state);
    }

    fn add_edge(&mut self, parent: State, byte: u8, child: State) {
        let parent = parent.0 as usize;
        if self.chain[parent] == LEAF {
            self.chain[parent] = byte.into();
            return;
        }
        let fork = &mut self.nodes[parent].fork;
        if *fork == 0 {
            *fork = self.forks.len() as u32;
            self.forks.push(Fork::EMPTY);
        }
        self.forks[*fork as usize].add(byte, child);
    }

    /// Goes breadth first, since a state's suffix is shallower than the state.
    fn link_states(&mut self) {
        let mut queue = VecDeque::from([ROOT]);
        let mut children = Vec::new();
        while let Some(state) = queue.pop_front() {
            children.clear();
            children.extend(self.children(state));
            let &Node { suffix, depth, .. } = self.node(state);
            if self.table.wants(depth) {
                let base = self.node(suffix).row;
                let row = self.table.add_row(base, children.iter().copied());
                self.nodes[state.0 as usize].row = Some(row);
            }
            for &(byte, child) in &children {
                if state != ROOT {
                    self.set_suffix(child, self.step(suffix, byte));
                }
                queue.push_back(child);
            }
            if let Some(&(_, next)) = children.first()
                && (self.node(state).row.is_some() || self.node(next).matched > 0)
            {
                self.chain[state.0 as usize] |= DETOUR;
            }
        }
    }

    /// Each with the byte that leads to it. The state numbered next comes first.
    fn children(&self, state: State) -> impl Iterator<Item = (u8, State)> {
        let first = (self.chain[state.0 as usize] != LEAF).then_some(State(state.0 + 1));
        let others = &self.forks[self.node(state).fork as usize].children;
        let children = first.into_iter().chain(others.iter().copied());
        children.map(|child| (self.text[self.node(child).end as usize - 1], child))
    }

    fn set_suffix(&mut self, state: State, suffix: State) {
        let inherited = self.node(suffix).matched;
        let node = &mut self.nodes[state.0 as usize];
        node.suffix = suffix;
        node.matched = node.matched.max(inherited);
    }
}

/// How many bytes from `at` on are whole copies of the `period` bytes before it.
#[cold]
fn repeats(text: &[u8], at: usize, period: usize) -> usize {
    let pairs = text[at..].iter().zip(&text[at - period..]);
    pairs.take_while(|(now, before)| now == before).count() / period * period
}

#[derive(Default)]
struct Node {
    /// The longest proper suffix that is a state too.
    suffix: State,
    /// The length of the longest pattern that ends here, or 0.
    matched: u32,
    /// The prefix's length.
    depth: u32,
    /// Where the prefix ends in `Automaton::text`.
    end: u32,
    fork: u32,
    row: Option<Row>,
}

/// A state's children other than its first, so 255 at most.
struct Fork {
    /// For each byte, its child's place in `children` counted from 1, or 0.
    ranks: [u8; 256],
    children: Vec<State>,
}

impl Fork {
    const EMPTY: Self = Self {
        ranks: [0; 256],
        children: Vec::new(),
    };

    fn add(&mut self, byte: u8, child: State) {
        self.children.push(child);
        self.ranks[usize::from(byte)] = self.children.len() as u8;
    }

    #[inline]
    fn child(&self, byte: u8) -> Option<State> {
        let rank = usize::from(self.ranks[usize::from(byte)]);
        self.children.get(rank.wrapping_sub(1)).copied()
    }
}
