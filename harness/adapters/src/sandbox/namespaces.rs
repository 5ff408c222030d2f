//! Enters the sandbox's namespaces, and carries the subject's exit status out of them.

#![allow(unsafe_code, reason = "std has no fork, unshare or interface flags")]

use std::{
    fs::{self, File},
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsFd, AsRawFd},
    path::Path,
    process::{Command, ExitCode},
};

use rustix::{
    io::Errno,
    net::{AddressFamily, SocketType, socket},
    process::{Pid, Signal, WaitOptions, getegid, geteuid, set_parent_process_death_signal, wait},
    thread::{
        CapabilitySet, UnshareFlags, move_into_link_name_space,
        remove_capability_from_bounding_set, set_no_new_privs, unshare_unsafe,
    },
};
use scopecheck_harness::internal::end_as;

use super::failed_to;

/// Enters new user and mount namespaces, in which this process may mount.
pub(super) fn enter_outer() -> io::Result<()> {
    enter(UnshareFlags::NEWNS)
}

/// In place of [`enter_outer`], joins the user namespace of the sandbox whose folder in `/proc` is
/// `other`. The next child is in its PID namespace. `visit` is called among its mounts.
pub(super) fn join<T>(other: &Path, visit: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let enter = |namespace: &File| move_into_link_name_space(namespace.as_fd(), None);
    let open = |kind| File::open(other.join("ns").join(kind));
    let joined = (|| {
        let (users, processes, mounts) = (open("user")?, open("pid_for_children")?, open("mnt")?);
        enter(&users)?;
        enter(&processes)?;
        // SAFETY: the table of file descriptors is not among what is unshared.
        unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?;
        let own_mounts = File::open("/proc/self/ns/mnt")?;
        enter(&mounts)?;
        let found = visit();
        enter(&own_mounts)?;
        found
    })();
    joined.map_err(failed_to("join the sandbox of the Python to fork from"))
}

/// Enters the namespaces that the subject runs in. The next child is the first of its processes.
pub(super) fn enter_inner() -> io::Result<()> {
    enter(
        UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWPID | UnshareFlags::NEWIPC,
    )?;
    raise_loopback().map_err(failed_to("bring up the loopback interface"))
}

/// Enters a new user namespace and `others`. The user keeps their ids, so files keep their owners.
fn enter(others: UnshareFlags) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: the table of file descriptors is not among what is unshared.
    unsafe { unshare_unsafe(UnshareFlags::NEWUSER | others) }
        .map_err(failed_to("create namespaces"))?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")))
        .map_err(failed_to("map the user into a user namespace"))
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and the call only reads it.
    let raised = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    match raised {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Carries the subject's wait status to the outermost process.
///
/// The first process of a PID namespace cannot die by its own signal, so it could not pass on
/// that the subject was killed.
pub(super) struct StatusPipe {
    /// Only the outermost process has it.
    reader: Option<PipeReader>,
    writer: PipeWriter,
    /// Opened early, as a child may be replacing `/dev` when its parent needs this.
    null: File,
}

impl StatusPipe {
    pub(super) fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let reader = Some(reader);
        let null = File::options().read(true).write(true).open("/dev/null")?;
        Ok(Self {
            reader,
            writer,
            null,
        })
    }

    /// Forks, and returns in the child, which dies with its parent. The parent ends as the
    /// subject did, or as the child did if the subject never started.
    pub(super) fn continue_in_child(mut self) -> io::Result<Self> {
        // SAFETY: this process has one thread.
        let child = match unsafe { libc::fork() } {
            -1 => return Err(failed_to("fork")(io::Error::last_os_error())),
            0 => {
                set_parent_process_death_signal(Some(Signal::KILL))?;
                self.reader = None;
                return Ok(self);
            }
            child => child,
        };
        drop(self.writer);
        let own = reap_until(child, &self.null)?;
        let mut sent = [0; size_of::<i32>()];
        match self.reader.map(|mut reader| reader.read_exact(&mut sent)) {
            Some(Ok(())) => end_as(i32::from_ne_bytes(sent)),
            Some(Err(_)) | None => end_as(own),
        }
    }

    /// Runs `command` with no capability. When this process then exits, the kernel kills the rest.
    pub(super) fn run_as_init(mut self, mut command: Command) -> io::Result<ExitCode> {
        drop_capabilities().map_err(failed_to("drop capabilities"))?;
        let task = format!("start `{}`", command.get_program().display());
        let subject = command.spawn().map_err(failed_to(task))?;
        let status = reap_until(subject.id().cast_signed(), &self.null)?;
        self.writer.write_all(&status.to_ne_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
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
    set_no_new_privs(true)
}

/// Reaps children until `child` exits, and gives its wait status.
fn reap_until(child: i32, null: &File) -> io::Result<i32> {
    // The harness must see the subject close its streams, so no copy may stay open here.
    for stream in [libc::STDIN_FILENO, libc::STDOUT_FILENO] {
        // SAFETY: both descriptors are open, and this process does not use the stream again.
        unsafe { libc::dup2(null.as_raw_fd(), stream) };
    }
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if Some(pid) == Pid::from_raw(child) => {
                return Ok(status.as_raw());
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}
