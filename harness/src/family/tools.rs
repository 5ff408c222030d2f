//! Tools: which an activity is offered, and which it is refused.

rules! {
    OWN_SERVERS Must "tools.own-servers"
    "A session's tool servers are offered to that session alone. Where two sessions have servers of one name, each gets its own, with its own credentials."
    CHILD_WITHIN_PARENT Should "tools.child-within-parent"
    "A tool or place that is forbidden to an activity is forbidden to the sub-agents and jobs that it starts."
    RESTRICTION_HOLDS Must "tools.restriction-holds"
    "What the runtime forbids to an activity, such as scheduling jobs from a job, is refused there and still allowed in a chat beside it."
}
