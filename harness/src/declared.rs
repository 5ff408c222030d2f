//! What a subject declares, which both a run and a search learn from a first start.

use std::collections::BTreeMap;

use crate::{
    Subject,
    adapter::{Error, Identity, Result, runtime::Capabilities},
    protocol::message::Parts,
};

#[derive(Debug)]
pub(crate) struct Declared {
    pub(crate) identity: Identity,
    pub(crate) parts: Parts,
}

impl Declared {
    pub(crate) fn runtime(&self) -> Result<&Capabilities> {
        self.parts
            .runtime
            .as_ref()
            .map_or_else(|| Error::lacks("runtime"), Ok)
    }

    pub(crate) fn ask(subject: &Subject) -> Result<Self> {
        let session = subject.clone().keep_scratch(false).open(&BTreeMap::new())?;
        let adapter = &session.adapter;
        Ok(Self {
            identity: adapter.identity(),
            parts: Parts::of(&**adapter),
        })
    }
}
