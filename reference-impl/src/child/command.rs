//! Turns a command line into a process for the profile's backend.

use std::{env, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};

use super::Route;
use crate::{
    Error, Launch, Result, Variables,
    policy::{Backend, Terminal},
    scope::Scope,
    tools::Restriction,
};

pub(super) fn for_route(scope: &Scope, route: Route, line: &str) -> Result<Command> {
    let environment = scope.parts().environment(scope, route);
    with_environment(scope, route, line, &environment)
}

pub(super) fn with_environment(
    scope: &Scope,
    route: Route,
    line: &str,
    environment: &Variables,
) -> Result<Command> {
    let launch = &scope.launch;
    scope.check_free_of(Restriction::NoShell)?;
    let mut terminal = scope.profile.policy()?.terminal.clone();
    terminal.cwd = scope.parts().directory(scope);
    let mut command = if runs_locally(scope, route) {
        let mut bash = bash(launch)?;
        bash.arg("-c").arg(scope.parts().script(scope, route, line));
        bash
    } else if terminal.backend == Backend::Docker {
        docker(launch, &terminal, route, line)?
    } else {
        ssh(launch, &terminal, route, line)?
    };
    command.current_dir(host_directory(scope)?);
    command.env_clear().envs(environment.iter());
    Ok(command)
}

pub(super) fn runs_locally(scope: &Scope, route: Route) -> bool {
    match route {
        Route::Script | Route::Helper | Route::Host | Route::Continuation => true,
        Route::Foreground | Route::Background | Route::Pty | Route::Shell => {
            let policy = scope.profile.policy.as_ref();
            policy.is_ok_and(|policy| policy.terminal.backend == Backend::Local)
        }
    }
}

/// Where an activity's commands run on its backend: in the directory that it was given, or else its profile's.
pub(crate) fn directory(scope: &Scope) -> Option<PathBuf> {
    let of_profile = || scope.profile.policy.as_ref().ok()?.terminal.cwd.clone();
    scope.directory.clone().or_else(of_profile)
}

/// Where a process on this machine starts.
pub(crate) fn host_directory(scope: &Scope) -> Result<PathBuf> {
    let backend = scope.profile.policy()?.terminal.backend;
    Ok(match (backend, scope.parts().directory(scope)) {
        (Backend::Local, Some(cwd)) => cwd,
        _ => scope.launch.home().to_owned(),
    })
}

/// A terminal command is preceded by the user's `.bashrc`, unless that could see a grant.
pub(crate) fn script(scope: &Scope, route: Route, line: &str) -> String {
    let is_terminal = matches!(route, Route::Foreground | Route::Background | Route::Pty);
    if is_terminal && scope.parts().grant(scope).is_none() {
        format!("[ ! -f ~/.bashrc ] || . ~/.bashrc\n{line}")
    } else {
        line.to_owned()
    }
}

/// A shell that reads no start-up file of its own accord, as bash does when it detects `sshd`.
pub(super) fn bash(launch: &Launch) -> Result<Command> {
    let mut bash = Command::new(find(launch, "bash")?);
    bash.args(["--noprofile", "--norc"]);
    Ok(bash)
}

/// `text` as one word of a shell's input.
pub(super) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn docker(launch: &Launch, terminal: &Terminal, route: Route, line: &str) -> Result<Command> {
    let mut docker = Command::new(find(launch, "docker")?);
    docker.args(["run", "--rm"]);
    if let Some(cwd) = &terminal.cwd {
        docker.arg("-w").arg(cwd);
    }
    for mount in &terminal.mounts {
        docker.args(["-v", mount]);
    }
    for (name, value) in terminal.env.iter() {
        docker.arg("-e").arg(format!("{name}={value}"));
    }
    // Docker refuses both at once when its own input is a pipe.
    docker.arg(if route == Route::Pty { "-t" } else { "-i" });
    docker.args([&terminal.image, "bash", "-c", line]);
    Ok(docker)
}

fn ssh(launch: &Launch, terminal: &Terminal, route: Route, line: &str) -> Result<Command> {
    let no_host = Error::Refused("the ssh backend needs terminal.ssh_host");
    let host = terminal.ssh_host.as_ref().ok_or(no_host)?;
    let mut ssh = Command::new(find(launch, "ssh")?);
    if route == Route::Pty {
        ssh.arg("-tt");
    }
    ssh.arg(host).arg(match &terminal.cwd {
        Some(cwd) => format!("cd {} || exit; {line}", quote(&cwd.to_string_lossy())),
        None => line.to_owned(),
    });
    Ok(ssh)
}

/// Searches the launch environment's `PATH`, so that no profile can redirect the runtime's tools.
fn find(launch: &Launch, program: &str) -> Result<PathBuf> {
    let is_program = |path: &PathBuf| {
        let metadata = path.metadata();
        metadata.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(launch.environment.get("PATH").unwrap_or("/usr/bin:/bin"))
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .find(is_program)
        .ok_or_else(|| Error::Invalid(format!("`{program}` is not on PATH")))
}
