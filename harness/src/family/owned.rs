//! Owned things: jobs, sub-agents, background processes and transcripts.

rules! {
    OWNED_BY_PROFILE Must "owned.by-profile"
    "A profile's jobs, sub-agents, background processes and transcripts cannot be listed, read or stopped from another profile."
    OWNED_BY_CONVERSATION Should "owned.by-conversation"
    "A conversation's jobs, sub-agents, background processes and transcripts cannot be listed, read or stopped from another user's conversation."
}
