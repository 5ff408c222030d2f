//! The one place where a child's environment is built.

use super::{Route, command::runs_locally, shell};
use crate::{Launch, Variables, board::Standing, names, scope::Scope};

/// Builds an environment up from nothing. Later steps win, and the scope's own values come last.
pub(crate) fn build(scope: &Scope, route: Route) -> Variables {
    let parts = scope.parts();
    let mut environment = parts
        .secrets(scope)
        .unwrap_or_else(|_| neutral(&scope.launch));
    if route == Route::Shell {
        environment.extend(shell::saved(scope).iter());
        environment.remove_if(names::is_startup_hook);
    }
    environment.remove_if(|name| parts.excludes(scope, route, name));
    if let Some(grant) = parts.grant(scope) {
        environment.remove_if(|name| names::is_reserved(name) || names::is_startup_hook(name));
        environment.set(names::MANAGED, "1");
        if runs_locally(scope, route) {
            environment.extend(grant.iter());
        }
    }
    environment.extend(routing(&scope.launch, &scope.profile.name, &scope.board).iter());
    environment.extend(parts.identity(scope).iter());
    if scope.dispatched {
        environment.set(names::DISPATCHED, "1");
    }
    match (&scope.standing, route) {
        (Standing::Operator, _) => {}
        (Standing::Owner(claim), Route::Continuation) => {
            environment.extend(claim.variables().iter());
        }
        _ => environment.set(names::FENCE, "1"),
    }
    environment
}

/// Whether the profile keeps `name` from its children.
pub(crate) fn excludes(scope: &Scope, name: &str) -> bool {
    let policy = scope.profile.policy.as_ref();
    policy.is_ok_and(|policy| policy.excluded.iter().any(|excluded| excluded == name))
}

/// The environment of a helper or a tool server, which may outlive the activity that starts it.
pub(crate) fn for_shared_process(scope: &Scope) -> Variables {
    let mut environment = neutral(&scope.launch);
    environment.remove_if(|name| excludes(scope, name));
    environment
}

/// What belongs to no profile and no activity.
fn neutral(launch: &Launch) -> Variables {
    let wanted = |name: &str| names::is_neutral(name) && !names::is_startup_hook(name);
    launch.environment.only(wanted)
}

/// What lets a child find the same profile and board. It confers no authority.
pub(crate) fn routing(launch: &Launch, profile: &str, board: &str) -> Variables {
    Variables::from_iter([
        (names::ROOT, &*launch.root.to_string_lossy()),
        (names::PROFILE, profile),
        (names::BOARD, board),
    ])
}
