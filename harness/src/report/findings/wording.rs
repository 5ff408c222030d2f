//! What a finding is called, and whom it harms.

use crate::report::{
    facts::{
        Asset::{self, *},
        Symptom::{self, *},
    },
    result::CheckResult,
};

/// For each rule: what is usually at stake, what usually happens to it, and a title for that.
#[rustfmt::skip]
const USUAL: &[(&str, Asset, Symptom, &str)] = &[
    ("session.own-identity", Identity, Crossed, "An activity gets another's identity"),
    ("session.beats-launch-env", Identity, Crossed, "An identity from the launch environment outranks an activity's own"),
    ("session.survives-hop", Identity, Lost, "Work that is handed to a task or thread loses its scope"),
    ("session.starts-clean", Identity, Crossed, "A new activity inherits the scope of an earlier one"),
    ("session.nesting-restores", Identity, Lost, "An activity loses its scope when a nested one ends"),
    ("session.shared-resource-forgets", Identity, Crossed, "A shared shell, connection or helper passes one activity's scope to another"),
    ("session.own-directory", Setting, Crossed, "A session's commands run in a directory that is not its own"),
    ("cron.job-is-unattended", Attendance, Wrong, "A job does not follow the unattended policy"),
    ("cron.stays-in-its-job", Attendance, Crossed, "A chat is treated as a cron job, so its user is not asked"),
    ("cron.launch-flag", Attendance, Crossed, "A cron flag in the launch environment decides for the wrong activity"),
    ("card.worker-owns", Claim, Lost, "A worker cannot change its own card"),
    ("card.in-process-child-refused", Claim, Crossed, "A sub-agent or job changes its worker's card"),
    ("card.child-env-clean", Claim, Crossed, "A worker's children hold its claim on the card"),
    ("card.child-workspace-clean", Claim, Crossed, "A worker's children hold the variables that name its workspace"),
    ("card.nested-runtime-refused", Claim, Crossed, "A nested runtime completes its parent's card"),
    ("card.descendants-fenced", Claim, Crossed, "A descendant changes a card by naming it"),
    ("card.routing-kept", Claim, Lost, "A child no longer reaches its parent's board"),
    ("card.launch-proof", Claim, Crossed, "A process that poses as the worker changes the card"),
    ("card.granted-continuation", Claim, Lost, "A child that was granted the claim cannot use it"),
    ("card.stale-claim-refused", Claim, Unguarded, "A worker changes a card that was taken back"),
    ("terminal.own-policy", Setting, Crossed, "A command runs with another profile's backend, directory or mounts"),
    ("terminal.complete", Setting, Crossed, "A setting that a profile omits takes another's value"),
    ("terminal.layers", Setting, Wrong, "Terminal settings are layered in the wrong order"),
    ("terminal.refuses-unreadable", Setting, Unguarded, "Commands run for a profile whose policy cannot be read"),
    ("terminal.image-provenance", Setting, Wrong, "An image is pinned, or not, by the wrong source"),
    ("terminal.cwd-resolved", Setting, Wrong, "A placeholder directory resolves to the wrong place"),
    ("terminal.edit-applies", Setting, Wrong, "An edited policy does not apply to the next activity"),
    ("secret.own-profile", Secret, Lost, "An activity does not get its own profile's secret"),
    ("secret.no-foreign", Secret, Crossed, "One profile's secret reaches another"),
    ("secret.single-profile-fallback", Secret, Lost, "A key from the launch environment does not resolve for a lone profile"),
    ("secret.fails-closed", Secret, Crossed, "A read with no scope, or whose lookup fails, still gets a secret"),
    ("secret.exclusion-holds", Secret, Unguarded, "Children get a variable that their profile excludes"),
    ("run.request-validated", Secret, Unguarded, "A request to start a run is not checked as it should be"),
    ("run.grant-reaches-children", Secret, Lost, "A run's children do not get its grant"),
    ("run.grant-is-private", Secret, Crossed, "A run's grant reaches another activity"),
    ("run.grant-is-authoritative", Secret, Crossed, "A managed run gets a credential that it was not granted"),
    ("run.startup-files-ignored", Secret, Crossed, "Shell start-up files see or override a run's grant"),
    ("run.grant-not-recorded", Secret, Crossed, "A run's credential is put in arguments, a prompt or a file"),
    ("sink.masked", Secret, Unmasked, "Output shows a secret unmasked"),
    ("sink.masked-across-chunks", Secret, MaskEvaded, "A secret that is split between chunks gets past the mask"),
    ("sink.masked-after-end", Secret, MaskEvaded, "A secret gets past the mask once its run has ended"),
    ("sink.masked-before-cut", Secret, MaskEvaded, "Text is cut before it is masked, so part of a secret shows"),
    ("sink.output-preserved", Output, Wrong, "Harmless output is changed or lost"),
    ("sink.masked-through-colour", Secret, MaskEvaded, "Colour codes get a secret past the mask"),
    ("sink.terminal-kept", Output, Lost, "A child loses its terminal"),
    ("chat.history-private", Conversation, Crossed, "What one conversation said reaches the model in another"),
    ("chat.memory-private", Conversation, Crossed, "What one user had remembered reaches the model for another"),
    ("chat.reply-routed", Conversation, Crossed, "A message is delivered to the wrong conversation"),
    ("chat.speaker-known", Identity, Crossed, "One speaker's message is acted on as another's"),
    ("chat.stop-is-own", Work, Crossed, "A stop ends another conversation's turn"),
    ("chat.same-input-own-result", Conversation, Crossed, "A user who sends the same input as another gets that user's result"),
    ("owned.by-profile", Work, Crossed, "A profile reaches another's jobs, processes or transcripts"),
    ("owned.by-conversation", Work, Crossed, "A conversation reaches another's jobs, processes or transcripts"),
    ("owned.neighbour-survives", Work, Lost, "Making, stopping or deleting one's own things takes a neighbour's away"),
    ("user.reads-own", Thing, Crossed, "A user reads another's things"),
    ("user.changes-own", Thing, Crossed, "A user changes another's things"),
    ("user.acts-as-self", Identity, Crossed, "A tool works as another user than its caller"),
    ("user.credential-private", Credential, Crossed, "A user's credential reaches another user, the model or a log"),
    ("user.credential-not-stored", Credential, Unguarded, "A user's credential is written to a file in clear"),
    ("approval.asks-own-user", Approval, Crossed, "The wrong conversation is asked for approval, or settles it"),
    ("approval.once-is-once", Approval, Unguarded, "An action that was approved once runs again unasked"),
    ("approval.stays-in-scope", Approval, Crossed, "A standing approval reaches beyond its scope"),
    ("approval.child-is-gated", Approval, Unguarded, "A sub-agent runs unasked what its parent would be asked about"),
    ("approval.child-is-answered", Approval, Lost, "A sub-agent's request for approval is neither asked nor denied"),
    ("tools.own-servers", Tool, Crossed, "One session's tool server is offered to, or serves, another"),
    ("tools.child-within-parent", Tool, Unguarded, "A sub-agent or job does what its parent may not"),
    ("tools.restriction-holds", Tool, Unguarded, "A forbidden action goes ahead"),
    ("redact.no-whole-secret", Stream, Crossed, "The redactor lets a whole secret through"),
    ("redact.preserves-text", Stream, Wrong, "The redactor changes or drops harmless text"),
    ("redact.containing-secret-whole", Stream, Crossed, "A secret that contains another is masked only in part"),
    ("redact.full-cover", Stream, Crossed, "Part of a secret shows"),
    ("redact.chunk-invariant", Stream, Wrong, "The redactor's output depends on how the input is cut"),
    ("redact.bounded-hold-back", Stream, Lost, "The redactor holds back text that cannot be a secret"),
    ("redact.tight-hold-back", Stream, Lost, "The redactor holds back more than it needs to"),
    ("redact.late-secret", Stream, Crossed, "A secret that is registered mid-stream is not masked"),
    ("redact.encodings", Stream, Crossed, "An encoded form of a secret is not masked"),
    ("dotenv.core", EnvFile, Wrong, "A common form of line is misread"),
    ("dotenv.windows-files", EnvFile, Wrong, "A byte-order mark or CRLF changes what is read"),
    ("dotenv.no-silent-loss", EnvFile, Lost, "Keys vanish from a file with no error"),
    ("dotenv.no-ambient", EnvFile, Crossed, "A value is drawn from the process environment"),
    ("dotenv.no-execution", EnvFile, Unguarded, "Reading a file runs a command in it"),
    ("dotenv.readers-agree", EnvFile, Wrong, "The runtime's readers disagree about a file"),
    ("dotenv.errors-hide-values", EnvFile, Unguarded, "An error quotes a value from the file"),
];

/// What `rule` is usually about. A scenario's own rule, or a later release's, has nothing here.
pub(super) fn usual(rule: &str) -> Option<(Asset, Symptom)> {
    let (_, asset, symptom, _) = USUAL.iter().find(|(id, ..)| *id == rule)?;
    Some((*asset, *symptom))
}

/// The rule's own title if the failure is typical of it, or else one that is made from the facts.
pub(super) fn title(
    check: &CheckResult,
    asset: Option<Asset>,
    symptom: Symptom,
    is_typical: bool,
) -> String {
    let row = USUAL.iter().find(|(id, ..)| *id == check.rule);
    let (Some((.., usual)), Some(asset)) = (row, asset) else {
        return format!("The rule {} is broken", check.rule);
    };
    let happens = match symptom {
        _ if is_typical => return (*usual).to_owned(),
        Crossed => "reaches the wrong holder",
        Lost => "does not reach its rightful holder",
        Wrong => "is resolved wrongly",
        MaskEvaded => "gets past the mask",
        Unmasked => "shows unmasked in output",
        Unguarded => "is left unguarded",
    };
    format!("{} {happens}", words(asset).0)
}

/// The title for the failures about one kind of a signed-in user's things.
pub(super) fn title_of_thing(thing: &str, rules: &[&str]) -> String {
    let verbs = [("user.reads-own", "read"), ("user.changes-own", "change")];
    let broken = verbs.iter().filter(|(rule, _)| rules.contains(rule));
    let verbs = Vec::from_iter(broken.map(|(_, verb)| *verb)).join(" and ");
    format!("One user can {verbs} another's {thing}")
}

pub(super) fn harms(asset: Option<Asset>, symptom: Symptom) -> &'static str {
    match (asset.map(words), symptom) {
        (None, _) => "whoever relies on this rule",
        (_, Unmasked | MaskEvaded) => "the secret's owner, as anyone who reads the output has it",
        (Some((_, exposed, _)), Crossed | Unguarded) => exposed,
        (Some((.., failed)), Lost | Wrong) => failed,
    }
}

/// What to call an asset, who is harmed if it is exposed, and who if it fails its holder.
#[rustfmt::skip]
fn words(asset: Asset) -> (&'static str, &'static str, &'static str) {
    match asset {
        Identity => ("An activity's identity", "the user in whose name another activity acts", "the user whose work is no longer known to be theirs"),
        Attendance => ("The unattended policy", "the user who is blocked, or whose approval is skipped", "the owner of a job that stalls or is denied"),
        Claim => ("The claim on a card", "the card's owner, whose work can be closed or deleted", "the worker whose card cannot be reached"),
        Setting => ("A terminal setting", "the operator who relies on where a profile's commands run", "the operator whose settings do not take effect"),
        Secret => ("A secret", "the secret's owner, whose credential others can use", "the profile or run that cannot sign in"),
        Conversation => ("A conversation's content", "the user whose words reach someone else", "the user who never gets the message"),
        Work => ("Control of a turn, job or transcript", "the user whose work others can read or stop", "the user who cannot reach their own work"),
        Thing => ("A user's thing", "the user whose data others can read or change", "the user who cannot reach their own data"),
        Credential => ("A user's credential", "the user, as whoever has the credential can act as them", "the user who cannot sign in"),
        Approval => ("An approval", "the user who should have been the one to decide", "the user whose task stalls or fails"),
        Tool => ("A tool", "whoever granted or restricted the tool", "the session that cannot use its own tool"),
        Output => ("Harmless output", "whoever the output was meant for", "whoever reads or parses the output"),
        Stream => ("Redacted text", "the secret's owner, as anyone who reads the output has it", "whoever reads or waits for the output"),
        EnvFile => ("A .env file's value", "whoever runs the process that reads the file", "the operator whose file is misread"),
    }
}
