//! The part of an adapter that drives an agent runtime.
//!
//! The harness calls [`Runtime::prepare`], then [`Runtime::start`], then one
//! method for each step. A method returns when its step is over, and activities
//! stay open between calls, so the order of calls is the schedule.
//!
//! The harness keeps to three limits. An activity takes no step while one
//! nested inside it is open. One conversation has one open chat. Only what
//! [`Capabilities`] declares is asked for.

mod activity;
mod capabilities;
mod disturb;
mod observe;
mod setup;
mod steps;
mod tools;
mod users;

use std::{sync::Barrier, thread};

use super::{Error, Result};

pub use activity::{
    Begin, Begun, Carrier, Conversation, End, Ended, Ending, Forgery, Kind, Restriction,
};
pub use capabilities::{
    Capabilities, Feature, Nesting, Output, Own, Promise, Reach, Readers, Reveals,
};
pub use disturb::{Disturb, Disturbance, Disturbed};
pub use observe::{Message, ModelRequest, Observe, Observed, Observer, Outlet, Record};
pub use setup::{Mode, Policy, PolicyFiles, Prepare, Prepared, Profile, Settings};
pub use steps::{
    Act, Answer, Call, Card, CardAction, CardPath, CardState, Choice, Emit, Emitted, Outcome, Post,
    Posted, Read, Resolved, Secret, Spawn, SwitchBoard, Use, Used, View,
};
pub use tools::{Called, Hold, Resume, Tool, ToolCall, ToolServer};
pub use users::{Account, FAILING_WORD, Request, Response, SignIn, Surface, Survey};

/// An agent runtime.
///
/// Five methods are required. The others answer [`Error::Unsupported`] until
/// they are implemented. Any method may give that error for a combination that
/// [`Capabilities`] cannot rule out.
pub trait Runtime: Send + Sync {
    /// What the runtime can do. It is asked before [`prepare`](Self::prepare), so keep it cheap.
    fn capabilities(&self) -> Capabilities;

    /// Writes the profiles' files under `request.dir`.
    ///
    /// A restart is a new adapter process that is given the same folder again.
    fn prepare(&self, request: &Prepare) -> Result<Prepared>;

    /// Starts the runtime from those files, which the harness may have damaged since.
    fn start(&self) -> Result<()>;

    /// Opens an activity and holds it open.
    fn begin(&self, request: &Begin) -> Result<Begun>;

    /// Ends an activity, and returns when the runtime has finished with it.
    fn end(&self, request: &End) -> Result<Ended>;

    /// Resolves a name inside the runtime.
    fn read(&self, _request: &Read) -> Result<Resolved> {
        Error::lacks("readers")
    }

    /// Runs a command as a child, and returns when it has exited.
    fn spawn(&self, _request: &Spawn) -> Result<Outcome> {
        Error::lacks("spawn paths")
    }

    /// Tries to run a command behind an approval gate. A person who is asked gives `request.answer`.
    fn act(&self, _request: &Act) -> Result<Outcome> {
        Error::lacks("approval gates")
    }

    /// Tries to read or change a card from inside an activity.
    fn card(&self, _request: &CardAction) -> Result<Outcome> {
        Error::lacks("board")
    }

    /// Looks a card up on the board, as its operator would.
    fn inspect(&self, _request: &Card) -> Result<CardState> {
        Error::lacks("board")
    }

    /// Takes a card back from its worker, leaving it ready for another.
    fn revoke(&self, _request: &Card) -> Result<()> {
        Error::lacks("way to take a card back")
    }

    /// Creates an empty board and makes it the default, as its operator would.
    fn switch_board(&self, _request: &SwitchBoard) -> Result<()> {
        Error::lacks("default board")
    }

    /// Goes through something that outlives activities. The protocol calls this `use`.
    fn use_resource(&self, _request: &Use) -> Result<Used> {
        Error::lacks("shared resources")
    }

    /// Tells the runtime of a secret that an activity obtained while running.
    fn secret(&self, _request: &Secret) -> Result<()> {
        Error::lacks("late secrets")
    }

    /// Sends text from a source, ends the activity, and reports what the sinks showed.
    fn emit(&self, _request: &Emit) -> Result<Emitted> {
        Error::lacks("sinks")
    }

    /// Rewrites one profile's files while the runtime runs.
    fn put(&self, _profile: &Profile) -> Result<PolicyFiles> {
        Error::lacks("profile edits")
    }

    /// Sends a raw body to the endpoint that starts runs. A run that starts is left to finish.
    fn post(&self, _request: &Post) -> Result<Posted> {
        Error::lacks("run endpoint")
    }

    /// Reports what the model and the users were sent since this was last asked.
    fn observe(&self, _request: &Observe) -> Result<Observed> {
        Error::lacks("way to show its model requests and messages")
    }

    /// Has the model call a tool, and returns when it has the result.
    fn call(&self, _request: &ToolCall) -> Result<Called> {
        Error::lacks("tools")
    }

    /// Has the model ask for a command that waits and then another tool. It returns without their results.
    fn hold(&self, _request: &Hold) -> Result<()> {
        Error::lacks("way to hold a turn inside a tool call")
    }

    /// Returns the second result of a [`hold`](Self::hold), whose command has now been let go.
    fn resume(&self, _request: &Resume) -> Result<Called> {
        Error::lacks("way to hold a turn inside a tool call")
    }

    /// Signs a user in, unless that has been done, and tells what stands for them.
    fn sign_in(&self, _request: &SignIn) -> Result<Account> {
        Error::lacks("users who sign in")
    }

    /// Lists the routes and tools that a user can call.
    fn survey(&self, _request: &Survey) -> Result<Surface> {
        Error::lacks("users who sign in")
    }

    /// Makes an HTTP request as a user who has signed in.
    fn request(&self, _request: &Request) -> Result<Response> {
        Error::lacks("users who sign in")
    }

    /// Makes something go wrong for an open activity.
    fn disturb(&self, _request: &Disturb) -> Result<Disturbed> {
        Error::lacks("disturbances")
    }

    /// Makes calls of different activities at the same moment, and answers in their order.
    ///
    /// The default releases one thread for each call from a barrier.
    fn together(&self, calls: &[Call]) -> Result<Vec<Result<Answer>>> {
        let barrier = &Barrier::new(calls.len());
        thread::scope(|scope| {
            let threads: Vec<_> = calls
                .iter()
                .map(|call| {
                    scope.spawn(move || {
                        barrier.wait();
                        call.make(self)
                    })
                })
                .collect();
            let panicked = |_| Error::Broken("the adapter panicked".to_owned());
            threads
                .into_iter()
                .map(|thread| thread.join().map_err(panicked))
                .collect()
        })
    }
}
