//! A shell whose exported variables last from one command to the next.

use std::{
    collections::BTreeMap, fs, os::unix::process::CommandExt, path::PathBuf, process::Stdio,
};

use serde::{Deserialize, Serialize};

use super::{
    Exit, Job, Route,
    command::{self, runs_locally},
    process::{Group, within},
};
use crate::{
    Result, Runtime, Variables, error::Doing, names, scope::Scope, sink::Feed, system::replace_file,
};

/// Runs before the command. It merges the command's two streams, and frees the
/// shell's standard error to carry its variables at exit, so that they touch no file.
const PRELUDE: &str = r#"exec 3>&2 2>&1
trap '{ set +x; } 2>/dev/null; unset IFS
for _name in $(compgen -e); do printf "%s=%s\0" "$_name" "${!_name-}"; done >&3' EXIT
"#;

/// Variables that bash keeps for itself.
const BASHS_OWN: &[&str] = &["_", "OLDPWD", "PWD", "SHLVL"];

const FORMAT: u32 = 1;

/// The file that holds a profile's shell state.
#[derive(Deserialize, Serialize)]
struct Snapshot {
    format: u32,
    variables: BTreeMap<String, String>,
}

impl Runtime {
    /// Runs a foreground command, and keeps what it exports for the profile's next one.
    ///
    /// Only the user's own exports are kept: nothing that the runtime gave the
    /// shell, and no value that holds a secret. A backend other than `local` keeps nothing.
    pub async fn shell(&self, line: &str) -> Result<Exit> {
        let scope = self.scope()?;
        if !runs_locally(&scope, Route::Shell) {
            return self.run(Job::new(Route::Shell, line)).await;
        }
        let given = self.parts().environment(&scope, Route::Shell);
        // A background child that kept descriptor 3 would be waited for.
        let script = format!("{PRELUDE}{{ :; {line}\n}} 3>&-");
        let mut bash = command::with_environment(&scope, Route::Shell, &script, &given)?;
        bash.stdin(Stdio::null()).process_group(0);
        bash.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = tokio::process::Command::from(bash).spawn();
        let child = child.doing("start the shell")?;

        let group = Group::led_by(child.id());
        let timeout = scope.profile.policy()?.terminal.timeout;
        let finished = within(Some(timeout), child.wait_with_output()).await;
        group.release_if(finished.is_ok());
        let finished = finished?;

        // A command that replaces or kills the shell reports nothing, and changes nothing.
        if !finished.stderr.is_empty() {
            let state = self
                .parts()
                .shell_state(&scope, &given, parse(&finished.stderr));
            save(&scope, &state)?;
        }
        Ok(Exit {
            status: finished.status,
            output: Feed::whole(self.outlet_of(scope), &finished.stdout),
        })
    }
}

/// The profile's saved variables. State that cannot be read is forgotten.
pub(super) fn saved(scope: &Scope) -> Variables {
    let read = || {
        let snapshot: Snapshot = serde_json::from_slice(&fs::read(file(scope)).ok()?).ok()?;
        (snapshot.format == FORMAT).then(|| snapshot.variables.into_iter().collect())
    };
    read().unwrap_or_default()
}

/// The variables, of those that a shell `left`, that a user exported in this command or an earlier one.
pub(crate) fn users_own(scope: &Scope, given: &Variables, left: Variables) -> Variables {
    let earlier = saved(scope);
    let secrets = scope.streams.secrets(scope);
    let is_users = |&(name, value): &(&str, &str)| {
        let exported = given.get(name) != Some(value) || earlier.get(name) == Some(value);
        let is_runtimes = names::is_scoped(name) || names::is_reserved(name);
        exported && !is_runtimes && !BASHS_OWN.contains(&name) && !secrets.appear_in(value)
    };
    left.iter().filter(is_users).collect()
}

fn parse(report: &[u8]) -> Variables {
    let entries = report.split(|&byte| byte == 0);
    entries
        .filter_map(|entry| str::from_utf8(entry).ok()?.split_once('='))
        .collect()
}

fn save(scope: &Scope, state: &Variables) -> Result<()> {
    if *state == saved(scope) {
        return Ok(());
    }
    let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
    let snapshot = Snapshot {
        format: FORMAT,
        variables: state.iter().map(owned).collect(),
    };
    let json = serde_json::to_vec(&snapshot).doing("save the shell's state")?;
    replace_file(&file(scope), &json)
}

fn file(scope: &Scope) -> PathBuf {
    let folder = scope.launch.profile_folder(&scope.profile.name);
    folder.join("shell-state.json")
}
