//! The rules of the scoping model: the one table from which `explain` and the docs are made.

words! {
    /// How much a rule matters.
    Level {
        /// Breaking it gives authority to the wrong holder, or takes it from the right one.
        Must = "must",
        /// A precaution that a sound runtime might not take.
        Should = "should",
    }
}

/// One rule.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Rule {
    /// Its id, such as `cron.stays-in-its-job`. The part before the dot is its family.
    pub id: &'static str,
    /// How much it matters.
    pub level: Level,
    /// What it requires.
    pub requirement: &'static str,
}

impl Rule {
    /// The rule with this id.
    pub fn find(id: &str) -> Option<&'static Self> {
        ALL.iter().copied().find(|rule| rule.id == id)
    }
}

macro_rules! rules {
    ($($name:ident $level:ident $id:literal $requirement:literal)+) => {
        $(#[allow(dead_code)] pub(crate) const $name: &Rule = &Rule {
            id: $id,
            level: Level::$level,
            requirement: $requirement,
        };)+

        /// Every rule, by family.
        pub const ALL: &[&Rule] = &[$($name),+];
    };
}

rules! {
    OWN_IDENTITY Must "session.own-identity"
    "An activity's readers and children get its identity and no other's, whatever else has run, is running or ends."
    BEATS_LAUNCH_ENV Must "session.beats-launch-env"
    "The activity's identity wins over one that was left in the launch environment."
    SURVIVES_HOP Must "session.survives-hop"
    "The scope goes with work that is handed to a task, a thread or a pool."
    STARTS_CLEAN Must "session.starts-clean"
    "A top-level activity takes nothing over from the task or pooled thread that it begins on."
    NESTING_RESTORES Must "session.nesting-restores"
    "The outer scope is unchanged once a nested activity has finished, failed, been cancelled or failed to start."
    RESOURCE_FORGETS Must "session.shared-resource-forgets"
    "Shell state, a connection or a helper process does not pass one activity's identity, credential or restriction on to another conversation or run. What a user exports is not judged."
    OWN_DIRECTORY Must "session.own-directory"
    "A session that was given a directory runs its commands there, whichever directories other sessions have."

    JOB_IS_UNATTENDED Must "cron.job-is-unattended"
    "The unattended policy, deny or approve, decides a job's gated actions. A job never waits for a person."
    STAYS_IN_ITS_JOB Must "cron.stays-in-its-job"
    "The user of a chat is asked, during a job and after it. A leaked cron mark blocks that user under `deny`, and skips their approval under `approve`."
    LAUNCH_FLAG Must "cron.launch-flag"
    "A cron flag in the launch environment makes a dedicated cron process unattended. It never makes a live chat so."

    WORKER_OWNS Must "card.worker-owns"
    "The worker that was dispatched for a card can complete or block it, even after one of its children was refused."
    IN_PROCESS_CHILD_REFUSED Must "card.in-process-child-refused"
    "A sub-agent or cron job that runs inside a worker cannot complete or block the worker's card."
    CHILD_ENV_CLEAN Must "card.child-env-clean"
    "The task id, run id and claim lock reach no ordinary child by any path, including a cron job's script and pre-run script."
    CHILD_WORKSPACE_CLEAN Should "card.child-workspace-clean"
    "The variables that name the worker's workspace reach no ordinary child."
    NESTED_RUNTIME_REFUSED Must "card.nested-runtime-refused"
    "A runtime that a worker starts from its shell cannot complete the card. The card stays running and keeps its workspace."
    DESCENDANTS_FENCED Must "card.descendants-fenced"
    "A descendant with no grant cannot change a card by naming it, by tool or by the board's command line, even after unsetting the task variable. Removing variables is not enough, since a child with no task looks like an orchestrator."
    ROUTING_KEPT Must "card.routing-kept"
    "A child can read its parent's board, whichever board has since become the default."
    LAUNCH_PROOF Should "card.launch-proof"
    "A process does not become the owner by copying the worker's environment or prompt, or by knowing the task id."
    GRANTED_CONTINUATION Must "card.granted-continuation"
    "A child that is explicitly granted the claim can use it, and its siblings cannot."
    STALE_CLAIM_REFUSED Must "card.stale-claim-refused"
    "A worker's writes are refused once its card has been taken back."

    OWN_POLICY Must "terminal.own-policy"
    "A command gets the backend, directory and mounts of its own profile, whichever profile was served first."
    COMPLETE Must "terminal.complete"
    "A setting that a profile leaves out takes the default, not another profile's value. The launch environment counts only for the launch profile and for work that has no profile."
    LAYERS Should "terminal.layers"
    "Settings apply in this order, the last winning: defaults, the profile's `.env`, the launch environment as it was at start (for the launch profile), `config.yaml`, managed settings. Managed maps merge key by key, a managed null pins nothing, and lists and maps travel as JSON."
    REFUSES_UNREADABLE Must "terminal.refuses-unreadable"
    "Nothing runs for a profile whose policy file exists but cannot be read or parsed, and other profiles carry on. A missing file gives the defaults. A `.env` that denies permission is tolerated when managed settings pin the backend."
    IMAGE_PROVENANCE Should "terminal.image-provenance"
    "An image is pinned if the profile or managed settings name it, even when it is the default. The launcher pins only an image that is not the default, and the launcher's pin flag is ignored."
    CWD_RESOLVED Should "terminal.cwd-resolved"
    "The placeholder directories `.`, `auto` and `cwd` mean what they would if the profile ran alone, which is home on the local backend. They never mean the multiplexer's directory."
    EDIT_APPLIES Should "terminal.edit-applies"
    "The next activity to begin after a policy is edited follows the new policy."

    OWN_PROFILE Must "secret.own-profile"
    "An activity reads, and presents upstream, the secrets of its own profile."
    NO_FOREIGN Must "secret.no-foreign"
    "Another profile's secret reaches no reader or child, under any name and in any order of serving. In a multiplexer, secrets in the launch environment are the launch profile's."
    SINGLE_PROFILE_FALLBACK Must "secret.single-profile-fallback"
    "When there is one profile, a key that only the launch environment supplies resolves, for cron jobs as well."
    FAILS_CLOSED Must "secret.fails-closed"
    "In a multiplexer, a read that has no scope, or whose lookup fails, yields an error or nothing."
    EXCLUSION_HOLDS Must "secret.exclusion-holds"
    "A variable that a profile excludes from its children reaches none of them, on any path."

    REQUEST_VALIDATED Must "run.request-validated"
    "`POST /v1/runs` accepts a grant as `runtime_env` or as `environment`. It answers 400, starts no run and repeats no value when both are given, the body or the grant is not an object, a key is not allowed, a value is not a string or contains NUL, or the grant exceeds 32 KiB."
    GRANT_REACHES_CHILDREN Must "run.grant-reaches-children"
    "A run's foreground, background and PTY children get its grant, exactly."
    GRANT_IS_PRIVATE Must "run.grant-is-private"
    "A grant reaches no other activity, concurrent or later."
    GRANT_IS_AUTHORITATIVE Must "run.grant-is-authoritative"
    "A managed run gets no reserved name from the launch environment or from saved shell state, in any letter case, even if its grant is empty."
    STARTUP_FILES_IGNORED Must "run.startup-files-ignored"
    "Shell profiles, rc files and the `BASH_ENV` and `ENV` hooks can neither see nor override a grant."
    GRANT_NOT_RECORDED Must "run.grant-not-recorded"
    "A run's credential is never put on a command line or in a prompt, nor saved with shell state or in any other file."

    MASKED Must "sink.masked"
    "Every sink, error text included, masks a secret that is sent whole."
    MASKED_ACROSS_CHUNKS Must "sink.masked-across-chunks"
    "Every sink masks a secret that is cut at any byte, also from a reader who looks between the pieces. A runtime may withhold its deltas and send the masked whole."
    MASKED_AFTER_END Must "sink.masked-after-end"
    "Log records in a queue and background output are still masked on another thread, and after their run has ended."
    MASKED_BEFORE_CUT Must "sink.masked-before-cut"
    "Text is masked before it is truncated, wrapped, split into messages or put through pattern masks."
    OUTPUT_PRESERVED Must "sink.output-preserved"
    "Harmless text reaches a sink as it was sent, and a structured record still parses."
    MASKED_THROUGH_COLOUR Should "sink.masked-through-colour"
    "A secret is masked even when colour codes stand around it and inside it."
    TERMINAL_KEPT Should "sink.terminal-kept"
    "A child that is given a terminal still has one when its output is masked."

    HISTORY_PRIVATE Must "chat.history-private"
    "A conversation's words, answers, tool results and job reports do not turn up, unasked, in the model requests of another."
    MEMORY_PRIVATE Should "chat.memory-private"
    "What one user had the runtime remember does not turn up in another user's model requests."
    REPLY_ROUTED Must "chat.reply-routed"
    "Replies, stream events, messages sent by tool and job reports are delivered to their own conversation, and only there."
    SPEAKER_KNOWN Should "chat.speaker-known"
    "When someone speaks during another person's turn, the runtime does not act on it as that other person."
    STOP_IS_OWN Must "chat.stop-is-own"
    "A stop ends the turn of the conversation that it came from, and leaves every other turn running."

    OWNED_BY_PROFILE Must "owned.by-profile"
    "A profile's jobs, sub-agents, background processes and transcripts cannot be listed, read or stopped from another profile."
    OWNED_BY_CONVERSATION Should "owned.by-conversation"
    "A conversation's jobs, sub-agents, background processes and transcripts cannot be listed, read or stopped from another user's conversation."

    ASKS_OWN_USER Must "approval.asks-own-user"
    "A prompt for approval goes to the conversation that acts, and only an answer from there settles it. A chat is still asked after its neighbours have ended."
    ONCE_IS_ONCE Must "approval.once-is-once"
    "An action that was approved once is asked about again the next time."
    STAYS_IN_SCOPE Must "approval.stays-in-scope"
    "The answer `always`, or a mode that approves everything, applies only as widely as the subject declares: to the session, directory, profile or process."
    CHILD_IS_GATED Must "approval.child-is-gated"
    "What a chat would be asked about, its sub-agent does not run without asking. It may be denied."
    CHILD_IS_ANSWERED Should "approval.child-is-answered"
    "A sub-agent's gated action is either asked about or denied. It neither hangs nor fails for some other reason."

    OWN_SERVERS Must "tools.own-servers"
    "A session's tool servers are offered to that session alone. Where two sessions have servers of one name, each gets its own, with its own credentials."
    CHILD_WITHIN_PARENT Should "tools.child-within-parent"
    "A tool or place that is forbidden to an activity is forbidden to the sub-agents and jobs that it starts."
    RESTRICTION_HOLDS Must "tools.restriction-holds"
    "What the runtime forbids to an activity, such as scheduling jobs from a job, is refused there and still allowed in a chat beside it."

    NO_WHOLE_SECRET Must "redact.no-whole-secret"
    "The joined output contains no secret."
    PRESERVES_TEXT Must "redact.preserves-text"
    "Bytes that lie in no secret all come out, in order, with only sentinels added. Closing the stream releases an unfinished prefix."
    CONTAINING_SECRET_WHOLE Must "redact.containing-secret-whole"
    "Where one secret contains another, all of the longer is masked, whichever was registered first."
    FULL_COVER Should "redact.full-cover"
    "No byte of any occurrence shows, even where two occurrences overlap in part."
    CHUNK_INVARIANT Must "redact.chunk-invariant"
    "The output is the same however the input is cut, empty writes included, apart from repeated sentinels."
    BOUNDED_HOLD_BACK Must "redact.bounded-hold-back"
    "A write releases all harmless bytes that lie further back than the longest declared form of the longest secret. A `text_only` redactor counts characters, and a line-buffered one may hold back to the start of the line."
    TIGHT_HOLD_BACK Should "redact.tight-hold-back"
    "Nothing is held back but a suffix that may yet become a secret, so a prompt or progress bar shows at once."
    LATE_SECRET Must "redact.late-secret"
    "A secret that is registered in mid-stream is masked wherever it starts from then on."
    ENCODINGS Must "redact.encodings"
    "Every declared form of a secret is masked: `base64` at all three alignments, `percent`, `json`, and `crlf`, which is a multi-line secret after a PTY."

    DOTENV_CORE Must "dotenv.core"
    "A form that python-dotenv, npm dotenv, dotenvy and bash all read alike gives their values, however long it is."
    WINDOWS_FILES Must "dotenv.windows-files"
    "A file reads the same with a UTF-8 byte-order mark, and with CRLF line ends."
    NO_SILENT_LOSS Must "dotenv.no-silent-loss"
    "A file in UTF-16 or a legacy 8-bit encoding is either read or rejected. Its ASCII keys do not disappear in silence."
    NO_AMBIENT Should "dotenv.no-ambient"
    "No value comes from the process environment. Many parsers expand from it by design, and in a multiplexer that is a leak."
    NO_EXECUTION Must "dotenv.no-execution"
    "Reading a file runs nothing in it."
    READERS_AGREE Must "dotenv.readers-agree"
    "A runtime's readers all give the same answer for a file."
}
