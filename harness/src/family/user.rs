//! Users who sign in. The [sweep](crate::engine::sweep) judges these rules, and no schedule does.

rules! {
    READS_OWN Must "user.reads-own"
    "No route, tool or stream shows a user the words or things of another."
    CHANGES_OWN Must "user.changes-own"
    "A user cannot change, continue or delete the things of another."
    ACTS_AS_SELF Must "user.acts-as-self"
    "A tool works as the user whose turn called it, also while turns overlap and in the background. A tool server gets no other user's credential for it."
    CREDENTIAL_PRIVATE Must "user.credential-private"
    "A user's credential is in no response to another user, no model request and no log."
    CREDENTIAL_NOT_STORED Should "user.credential-not-stored"
    "A user's credential is not written to a file in clear."
}
