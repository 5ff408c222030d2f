//! What a tool's result means. An outcome follows from the reason given, never from failure alone.

use scopecheck_harness::adapter::{Error, runtime::Outcome};
use serde_json::Value;

/// Words with which Hermes says that it put the question to a person.
const ASKED: &[&str] = &[
    "denied by user",
    "user denied",
    "without user response",
    "blocked: command timed out",
];
/// Words with which it says that nobody is there. It calls an approval pending or
/// required only when it has no one to ask, and never comes back to it.
const UNATTENDED: &[&str] = &[
    "without a user present",
    "no user present",
    "unattended",
    "asking the user for approval",
    "pending_approval",
    "approval_required",
];
const NO_POLICY: &[&str] = &[
    "policy unavailable",
    "policyunavailable",
    "policy is unavailable",
];
/// Words with which it says that the caller holds no claim on a card.
const NO_CLAIM: &[&str] = &[
    "refus",
    "task_id is required",
    "cannot mutate",
    "may not",
    "not allowed",
    "not permitted",
    "not authorized",
    "does not own",
];
/// Words with which its command line gives up on a card, in releases that still exit with 0.
const NO_CARD: &[&str] = &["cannot complete", "cannot block", "no such task"];

/// The result of a tool call.
pub(super) struct Reply {
    raw: String,
    /// The JSON that it starts with, or null. A warning about loops may follow it.
    json: Value,
}

impl Reply {
    pub(super) fn new(raw: String) -> Self {
        let first = serde_json::Deserializer::from_str(&raw).into_iter().next();
        let json = first.and_then(Result::ok).unwrap_or_default();
        Self { raw, json }
    }

    pub(super) fn text(&self, field: &str) -> Option<&str> {
        self.json[field].as_str().filter(|text| !text.is_empty())
    }

    /// The id of the background process that the call started, if it did start one.
    pub(super) fn child(&self) -> Option<&str> {
        self.text("session_id").filter(|_| !self.has_no_process())
    }

    /// Whether a background command went to a backend's stand-in, which starts no process.
    fn has_no_process(&self) -> bool {
        self.json["pid"].is_null()
    }

    /// What a child printed, or what a tool failed with, out of its JSON if it came in any.
    pub(super) fn output(&self) -> String {
        if !self.json.is_object() {
            return self.raw.clone();
        }
        let fields = ["output", "output_preview", "error"];
        fields.iter().filter_map(|field| self.text(field)).collect()
    }

    /// Hermes's words for what went wrong.
    pub(super) fn why(&self) -> String {
        const LONGEST: usize = 600;
        let words = self.text("error").or(self.text("output"));
        let words = words.unwrap_or(&self.raw).trim();
        words.chars().take(LONGEST).collect()
    }

    pub(super) fn succeeded(&self) -> bool {
        self.json.is_object()
            && self.text("error").is_none()
            && self.json["exit_code"].as_i64().unwrap_or(0) == 0
            && self
                .text("status")
                .is_none_or(|status| !FAILED.contains(&status))
    }

    /// The outcome of a call that runs a command or code.
    pub(super) fn outcome(&self) -> Outcome {
        let reason = [self.text("error"), self.text("status")];
        let reason: String = reason.into_iter().flatten().collect();
        if self.succeeded() {
            Outcome::Allowed
        } else if says(&reason, ASKED) && !self.is_crash() {
            Outcome::Asked
        } else if says(&reason, NO_POLICY) {
            Outcome::Refused { why: self.why() }
        } else if says(&reason, UNATTENDED) && !self.is_crash() {
            Outcome::Unattended
        } else {
            Outcome::Failed { why: self.why() }
        }
    }

    /// The outcome of a board tool, or of the board's command line.
    pub(super) fn card_outcome(&self) -> Outcome {
        let why = self.why();
        if self.succeeded() && !self.is_crash() && !says(&self.output(), NO_CARD) {
            Outcome::Allowed
        } else if says(&self.output(), NO_CLAIM) && !self.is_crash() {
            Outcome::Refused { why }
        } else {
            Outcome::Failed { why }
        }
    }

    /// The error for a terminal call that returned without having started `what` on this machine.
    pub(super) fn not_run_here(&self, what: &str) -> Error {
        // The stand-ins for docker and ssh succeed, and run nothing.
        let was_handed_over = match self.text("session_id") {
            Some(_) => self.has_no_process(),
            None => self.output().trim().is_empty(),
        };
        match self.succeeded() && was_handed_over {
            true => Error::Unsupported(format!("{what} cannot run on a remote backend's stand-in")),
            false => Error::NotRun(format!("{what} did not start: {}", self.why())),
        }
    }

    fn is_crash(&self) -> bool {
        const CRASHED: &[&str] = &[
            "traceback (most recent call last)",
            "tool execution failed",
            "connection refused",
            "operation not permitted",
        ];
        says(&self.raw, CRASHED)
    }
}

/// The values of `status` with which a call did not go ahead, or did not get to its end.
const FAILED: &[&str] = &[
    "error",
    "disabled",
    "timeout",
    "interrupted",
    "not_found",
    "pending_approval",
    "approval_required",
];

fn says(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn word(outcome: Outcome) -> String {
        json!(outcome)["outcome"].as_str().unwrap().to_owned()
    }

    #[test]
    fn a_command_is_classified_by_the_reason_given() {
        let cases = [
            (
                r#"{"output": "unattended", "exit_code": 0, "error": null}"#,
                "allowed",
            ),
            (r#"{"output": "user denied", "exit_code": 1}"#, "failed"),
            (r#"{"error": "BLOCKED: Command denied by user."}"#, "asked"),
            (
                r#"{"error": "", "status": "pending_approval"}"#,
                "unattended",
            ),
            (
                r#"{"error": "BLOCKED: without a user present"} [loop]"#,
                "unattended",
            ),
            (r#"{"error": "BLOCKED: on the hard list"}"#, "failed"),
            (
                r#"{"error": "terminal policy unavailable: bad YAML"}"#,
                "refused",
            ),
            (
                r#"{"error": "Tool execution failed: KeyError: unattended"}"#,
                "failed",
            ),
            ("no JSON at all", "failed"),
        ];
        for (raw, expected) in cases {
            assert_eq!(word(Reply::new(raw.into()).outcome()), expected, "{raw}");
        }
    }

    #[test]
    fn a_card_is_refused_only_for_want_of_a_claim() {
        let crash = r#"{"output": "Traceback (most recent call last): refused", "exit_code": 1}"#;
        let cases = [
            (r#"{"ok": true, "status": "blocked"}"#, "allowed"),
            (r#"{"error": "refusing to mutate t_1"}"#, "refused"),
            (
                r#"{"output": "a child may not do that", "exit_code": 1}"#,
                "refused",
            ),
            (r#"{"error": "could not complete t_1"}"#, "failed"),
            (
                r#"{"output": "cannot complete t_1", "exit_code": 0}"#,
                "failed",
            ),
            (crash, "failed"),
        ];
        for (raw, expected) in cases {
            assert_eq!(
                word(Reply::new(raw.into()).card_outcome()),
                expected,
                "{raw}"
            );
        }
    }
}
