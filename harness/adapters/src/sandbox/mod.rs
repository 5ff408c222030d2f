//! Private user, network, PID and mount namespaces, for root and for anyone else.
//!
//! Inside, the only network is loopback, the only processes are the sandbox's own,
//! and nobody has a capability, so that file permissions bind root too. The file
//! system is the host's. Everything inside dies with the command, or with its caller.

#![allow(unsafe_code, reason = "namespaces are entered between fork and exec")]

use std::{
    ffi::CStr,
    io,
    os::{fd::AsRawFd, unix::process::CommandExt},
    process::{Child, Command, Stdio},
};

use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
    mount::{MountFlags, mount},
    net::{AddressFamily, SocketType, socket},
    process::{Pid, Signal, WaitOptions, getegid, geteuid, set_parent_process_death_signal, wait},
    thread::{CapabilitySet, UnshareFlags, remove_capability_from_bounding_set, unshare_unsafe},
};

/// Starts `command` inside a new sandbox. The child that is returned exits as it does.
pub(crate) fn spawn(mut command: Command) -> io::Result<Child> {
    // The user keeps their ids, so that files keep their owners.
    let users = format!("{0} {0} 1", geteuid().as_raw());
    let groups = format!("{0} {0} 1", getegid().as_raw());
    // SAFETY: `enter` makes only system calls: it allocates nothing and takes no lock.
    unsafe { command.pre_exec(move || enter(&users, &groups)) };
    command.spawn().map_err(Stage::explain)
}

/// Finds out whether this system allows the sandbox, and whether it holds.
pub(crate) fn check() -> io::Result<()> {
    // Scenarios rely on a file of mode 000 being unreadable.
    const UNREADABLE: &str =
        r#"f=$(mktemp) || exit 0; chmod 0 "$f"; ! cat "$f"; s=$?; rm -f "$f"; exit $s"#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", UNREADABLE]);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command.stderr(Stdio::null());
    match spawn(command)?.wait()?.success() {
        true => Ok(()),
        false => Err(io::Error::other("file permissions do not bind inside it")),
    }
}

/// A part of entering the sandbox.
///
/// Only an error number comes back from before `exec`, so the stage travels in its high bits.
#[derive(Clone, Copy)]
enum Stage {
    Namespaces = 1,
    Ids,
    Loopback,
    Processes,
    Capabilities,
}

impl Stage {
    const SHIFT: i32 = 16;
    const TASKS: [(Self, &str); 5] = [
        (Self::Namespaces, "create user, network and PID namespaces"),
        (Self::Ids, "map the user into a user namespace"),
        (Self::Loopback, "bring up the loopback interface"),
        (Self::Processes, "set up a private /proc"),
        (Self::Capabilities, "drop capabilities"),
    ];

    fn run(self, work: impl FnOnce() -> Result<(), Errno>) -> io::Result<()> {
        let stage = (self as i32) << Self::SHIFT;
        work().map_err(|errno| io::Error::from_raw_os_error(stage | errno.raw_os_error()))
    }

    fn explain(error: io::Error) -> io::Error {
        let code = error.raw_os_error().unwrap_or(0);
        let is_it = |(stage, _): &&(Self, _)| *stage as i32 == code >> Self::SHIFT;
        let Some((_, task)) = Self::TASKS.iter().find(is_it) else {
            return error;
        };
        let cause = io::Error::from_raw_os_error(code & ((1 << Self::SHIFT) - 1));
        io::Error::new(cause.kind(), format!("cannot {task}: {cause}"))
    }
}

/// Returns in a grandchild, inside the sandbox. The child between is its `init`.
fn enter(users: &str, groups: &str) -> io::Result<()> {
    Stage::Namespaces.run(|| {
        let private = UnshareFlags::NEWUSER
            | UnshareFlags::NEWNET
            | UnshareFlags::NEWPID
            | UnshareFlags::NEWNS;
        // SAFETY: the table of file descriptors is not among what is unshared.
        unsafe { unshare_unsafe(private) }
    })?;
    Stage::Ids.run(|| {
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", users)?;
        write(c"/proc/self/gid_map", groups)
    })?;
    Stage::Loopback.run(raise_loopback)?;
    Stage::Processes.run(|| {
        continue_in_child()?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        mount(c"proc", c"/proc", c"proc", flags, None)?;
        continue_in_child()
    })?;
    Stage::Capabilities.run(drop_capabilities)
}

fn write(path: &CStr, text: &str) -> Result<(), Errno> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    rustix::io::write(file, text.as_bytes()).map(drop)
}

fn raise_loopback() -> Result<(), Errno> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and the call only reads it.
    let raised = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if raised == 0 { Ok(()) } else { Err(errno()) }
}

/// Empties the bounding set, so that `exec` gives root nothing back.
fn drop_capabilities() -> Result<(), Errno> {
    for bit in 0..u64::BITS {
        match remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
            // The kernel knows no more of them.
            Err(Errno::INVAL) if bit > 0 => break,
            other => other?,
        }
    }
    Ok(())
}

/// Forks. The child returns. The parent reaps until the child exits, then exits likewise.
fn continue_in_child() -> Result<(), Errno> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // SAFETY: this process has one thread, and both halves go on with system calls alone.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(errno()),
        0 => return Ok(()),
        child => Pid::from_raw(child),
    };
    // The caller waits for a pipe to close at `exec`, and later for the standard streams.
    // SAFETY: this process uses no descriptor again.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            (0..4096).for_each(|fd| _ = libc::close(fd));
        }
    }
    let status = loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if Some(pid) == child => {
                let killed = status.terminating_signal().map(|signal| 128 + signal);
                break status.exit_status().or(killed).unwrap_or(1);
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => break 1,
        }
    };
    // SAFETY: it ends the process without running the handlers of the one it was forked from.
    unsafe { libc::_exit(status) }
}

fn errno() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        io::{BufRead, BufReader, Read},
        os::unix::fs::PermissionsExt,
    };

    use super::*;

    /// Starts a shell script inside, unless this system forbids the sandbox.
    fn start(script: &str) -> Option<Child> {
        let allowed = Command::new("unshare")
            .args(["-Urnpf", "--mount-proc", "true"])
            .output();
        if !allowed.is_ok_and(|output| output.status.success()) {
            eprintln!("skipped: this system forbids user namespaces");
            return None;
        }
        let mut command = Command::new("bash");
        command.args(["-c", script]).stdout(Stdio::piped());
        command.env("LC_ALL", "C");
        Some(spawn(command).unwrap())
    }

    fn printed(script: &str) -> Option<String> {
        let output = start(script)?.wait_with_output().unwrap();
        Some(String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn only_loopback_has_an_address_and_the_hosts_listeners_are_out_of_reach() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let script = format!("tail -n +2 /proc/net/route; exec 2>&1; : </dev/tcp/127.0.0.1/{port}");
        let Some(text) = printed(&script) else { return };
        // With loopback down, the network would be unreachable instead.
        assert!(text.lines().count() > 0, "{text}");
        assert!(
            text.lines()
                .all(|line| line.ends_with("Connection refused")),
            "{text}"
        );
    }

    #[test]
    fn it_sees_its_own_processes_alone_and_its_status_comes_out() {
        let Some(child) = start("echo /proc/[0-9]*; exit 7") else {
            return;
        };
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.stdout, b"/proc/1 /proc/2\n");
        assert_eq!(output.status.code(), Some(7));
    }

    #[test]
    fn a_file_of_mode_000_is_unreadable_even_for_root() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o000)).unwrap();
        let script = format!("cat {} 2>&1", file.path().display());
        let Some(text) = printed(&script) else { return };
        assert!(text.contains("Permission denied"), "{text}");
        check().unwrap();
    }

    #[test]
    fn a_detached_process_dies_with_the_command_or_with_its_caller() {
        for (then, is_killed) in [("true", false), ("sleep 600", true)] {
            let script = format!("setsid sleep 600 & echo started; {then}");
            let Some(mut child) = start(&script) else {
                return;
            };
            let mut output = BufReader::new(child.stdout.take().unwrap());
            output.read_line(&mut String::new()).unwrap();
            if is_killed {
                child.kill().unwrap();
            }
            // The pipe ends only when the last process that holds it is gone.
            assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 0);
            child.wait().unwrap();
        }
    }

    #[test]
    fn a_failure_names_its_stage_and_its_cause() {
        let error = Stage::Ids.run(|| Err(Errno::PERM)).unwrap_err();
        assert_eq!(
            Stage::explain(error).to_string(),
            "cannot map the user into a user namespace: Operation not permitted (os error 1)"
        );
    }
}
