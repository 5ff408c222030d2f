//! Approvals: who is asked, and how far an answer reaches.

rules! {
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
}
