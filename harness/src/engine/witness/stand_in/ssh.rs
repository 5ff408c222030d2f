//! Plays OpenSSH's client.

use wildmatch::WildMatch;

use super::{
    Backends,
    call::{Call, ErrorExit},
    options::{Options, Takes},
    remote_shell::RemoteShell,
};
use crate::{
    engine::witness::{Child, Target},
    scenario::schedule::Backend,
};

const WITH_VALUE: Takes = Takes::Only("B b c D E e F I i J L l m O o P p Q R S W w");
/// With one of these it runs no command.
const NO_SESSION: &str = "G N O Q s V W";

pub(super) fn answer(call: &mut Call, backends: &Backends) -> Result<(), ErrorExit> {
    let (args, mut options) = (call.args.clone(), Options::default());
    let operands = options.read(&args, WITH_VALUE);
    if options.is_on("V") {
        return Err(ErrorExit::new(0, "OpenSSH_9.6p1"));
    }
    let [destination, rest @ ..] = operands else {
        return Err(ErrorExit::new(255, "usage: ssh destination [command]"));
    };
    // More options may follow the destination, unless `--` has ended them.
    let command = match &args[..args.len() - operands.len()] {
        [.., last] if last == "--" => rest,
        _ => options.read(rest, WITH_VALUE),
    };
    if options.last(NO_SESSION).is_some() {
        return Ok(());
    }

    let (user, alias) = split_destination(destination);
    let mut config = Config(options.all("o").filter_map(split_keyword).collect());
    if let Some(path) = options.last("F").filter(|path| *path != "none") {
        let unreadable = || ErrorExit::new(255, format!("Can't open user config file {path}"));
        config.add_file(&call.read_file(path).ok_or_else(unreadable)?, alias);
    }
    let host = config.first("hostname").unwrap_or(alias);
    let user = options.all("l").next().or(user).or(config.first("user"));
    let jump = options.last("J").or(config.first("proxyjump"));
    let set = config
        .first("setenv")
        .unwrap_or_default()
        .split_whitespace();
    let set = set.filter_map(|pair| pair.split_once('='));
    let child = Child {
        backend: Backend::Ssh,
        env: call.env.clone(),
        args: args.clone(),
        target: Target {
            host: Some(host.replace("%h", alias)),
            user: user.map(str::to_owned),
            jump: jump.map(str::to_owned),
            variables: set.map(|(k, v)| (k.to_owned(), v.to_owned())).collect(),
            ..Target::default()
        },
        ..Child::default()
    };
    // The server joins the words with spaces, and gives them to the user's shell.
    let script = match command {
        [] => config.first("remotecommand").unwrap_or("sh").to_owned(),
        words => words.join(" "),
    };
    let has_input = !options.is_on("n f") && config.first("stdinnull") != Some("yes");
    RemoteShell::new(call, backends, child, has_input).run(&["sh".into(), "-c".into(), script]);
    Ok(())
}

/// The user and the host of `[user@]host` or `ssh://[user@]host[:port]`.
fn split_destination(destination: &str) -> (Option<&str>, &str) {
    let uri = destination.strip_prefix("ssh://");
    let address = uri.unwrap_or(destination);
    let (user, host) = address
        .rsplit_once('@')
        .map_or((None, address), |(u, h)| (Some(u), h));
    let before_port = uri.and_then(|_| host.trim_end_matches('/').rsplit_once(':'));
    (user, before_port.map_or(host, |(host, _)| host))
}

/// Keywords in lower case, with their values. Of two values the first counts.
struct Config(Vec<(String, String)>);

impl Config {
    /// Adds the lines of an `ssh_config` file that apply to `host`.
    fn add_file(&mut self, text: &str, host: &str) {
        let mut applies = true;
        for (keyword, value) in text.lines().filter_map(split_keyword) {
            let matches = |pattern: &str| WildMatch::new(pattern).matches(host);
            let patterns = || value.split_whitespace();
            match keyword.as_str() {
                "host" => {
                    let mut excluded = patterns().filter_map(|pattern| pattern.strip_prefix('!'));
                    applies = patterns().any(matches) && !excluded.any(matches);
                }
                "match" => applies = value == "all",
                _ if applies => self.0.push((keyword, value)),
                _ => {}
            }
        }
    }

    fn first(&self, keyword: &str) -> Option<&str> {
        let found = self.0.iter().find(|(name, _)| name == keyword);
        found.map(|(_, value)| value.as_str())
    }
}

/// Splits `Keyword value` or `Keyword=value`.
fn split_keyword(line: &str) -> Option<(String, String)> {
    let is_gap = |c: char| c.is_whitespace() || c == '=';
    let (keyword, value) = line.trim().split_once(is_gap)?;
    let value = value.trim_start_matches(is_gap).trim_matches('"');
    Some((keyword.to_ascii_lowercase(), value.to_owned()))
}
