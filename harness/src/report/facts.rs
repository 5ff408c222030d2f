//! What the judge saw of a failure, as data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kind of a secret that is ordinary text in a profile's `.env`.
pub(crate) const PLAIN_SECRET: &str = "opaque";
/// The kind of a secret that a masker can know by its prefix alone.
pub(crate) const VENDOR_SECRET: &str = "vendor-shaped";

/// A failure without the names that one scenario gave to things.
///
/// Each rule has a usual asset and symptom, which stand in for those that are absent here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Facts {
    /// What was at stake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) asset: Option<Asset>,
    /// What happened to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) symptom: Option<Symptom>,
    /// For a secret that a sink shows, its kind, such as `opaque`, `vendor-shaped`, `nested` or `launch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) secret_kind: Option<String>,
    /// For a signed-in user's thing, its kind, such as `thread`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) thing: Option<String>,
}

impl Facts {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

words! {
    /// A kind of thing that a runtime must keep with its rightful holder.
    Asset {
        /// Who an activity acts for.
        Identity = "identity",
        /// Whether a person is there to be asked.
        Attendance = "attendance",
        /// The claim on a card.
        Claim = "claim",
        /// A backend, an image, a mount, a directory or another terminal setting.
        Setting = "setting",
        /// A profile's secret or a run's grant.
        Secret = "secret",
        /// What was said in a conversation.
        Conversation = "conversation",
        /// A turn, job, sub-agent, background process or transcript.
        Work = "work",
        /// Something that a signed-in user made, by a route, a tool or a chat.
        Thing = "thing",
        /// The token or cookie that stands for a signed-in user.
        Credential = "credential",
        /// An approval or a permissive mode.
        Approval = "approval",
        /// A tool or a tool server.
        Tool = "tool",
        /// Harmless output.
        Output = "output",
        /// The text that passes through a stand-alone redactor.
        Stream = "stream",
        /// The contents of a `.env` file.
        EnvFile = "env-file",
    }
}

words! {
    /// What went wrong with an asset. Findings are ranked in this order.
    Symptom {
        /// It reached, or was used by, someone who does not hold it.
        Crossed = "crossed",
        /// Its rightful holder did not get it, or was refused.
        Lost = "lost",
        /// It was read, resolved or passed on wrongly, with no other holder involved.
        Wrong = "wrong",
        /// A sink masks the secret when it is sent whole and plain, but not in this form.
        MaskEvaded = "mask-evaded",
        /// A sink shows the secret even when it is sent whole and plain.
        Unmasked = "unmasked",
        /// Something that must be refused or asked about went ahead.
        Unguarded = "unguarded",
    }
}
