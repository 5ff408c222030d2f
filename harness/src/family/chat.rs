//! Conversations: what is said in one stays there, and replies come back to it.

rules! {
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
}
