//! Runs a process so that none of its descendants can outlive it or the harness.
//!
//! Process groups are not enough: workers detach, and a PTY child starts its own
//! session. So a *keeper* stands between the harness and the process. It is a
//! subreaper, which inherits every orphan below it. It kills them all when the
//! process exits or when its lifeline, a pipe from the harness, closes; and that
//! happens even if the harness is killed.

#![allow(unsafe_code, reason = "the keeper is forked between fork and exec")]

use std::{
    fs,
    io::{self, PipeWriter},
    os::unix::fs::PermissionsExt,
    os::{
        fd::{AsRawFd, RawFd},
        unix::process::CommandExt,
    },
    path::Path,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::{PoisonError, RwLock},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    thread::{CapabilitySet, remove_capability_from_bounding_set},
};

/// A process and its descendants. Dropping it kills them, and waits until they are gone.
pub(crate) struct Kept {
    keeper: Child,
    lifeline: Option<PipeWriter>,
}

impl Kept {
    /// Starts `command` with pipes for its three standard streams.
    pub(crate) fn spawn(mut command: Command) -> io::Result<Self> {
        let (watched, lifeline) = io::pipe()?;
        let fd = watched.as_raw_fd();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // SAFETY: `split` makes only system calls: it allocates nothing and takes no lock.
        unsafe { command.pre_exec(move || split(fd)) };
        Ok(Self {
            keeper: spawn(command)?,
            lifeline: Some(lifeline),
        })
    }

    pub(crate) fn take_pipes(&mut self) -> io::Result<(ChildStdin, ChildStdout, ChildStderr)> {
        let keeper = &mut self.keeper;
        match (
            keeper.stdin.take(),
            keeper.stdout.take(),
            keeper.stderr.take(),
        ) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok((stdin, stdout, stderr)),
            _ => Err(io::Error::other("the process's pipes were already taken")),
        }
    }

    /// How the process ended, if it does so within `limit`.
    pub(crate) fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        if let Some(lifeline) = &self.lifeline {
            // The pipe reports an error once the keeper, its only reader, is gone.
            let mut fds = [PollFd::new(lifeline, PollFlags::empty())];
            if poll(&mut fds, Timespec::try_from(limit).ok().as_ref()) != Ok(1) {
                return None;
            }
        }
        self.keeper.wait().ok()
    }

    pub(crate) fn kill(&mut self) {
        self.lifeline = None;
        // An error means that there is nothing left to wait for.
        let _ = self.keeper.wait();
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Held while a program is being written. A process that was forked just then
/// would keep the file open for writing, and nobody could run it.
static WRITING: RwLock<()> = RwLock::new(());

pub(crate) fn spawn(mut command: Command) -> io::Result<Child> {
    let _no_writer = WRITING.read().unwrap_or_else(PoisonError::into_inner);
    command.spawn()
}

pub(crate) fn write_program(path: &Path, script: &str) -> io::Result<()> {
    let _no_fork = WRITING.write().unwrap_or_else(PoisonError::into_inner);
    fs::write(path, script)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}

/// Makes file permissions bind `command`, which they would not if it ran as root.
pub(crate) fn obey_permissions(command: &mut Command) {
    let drop_overrides = || {
        // An ordinary user may not do this, and has no need to.
        for capability in [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH] {
            let _ = remove_capability_from_bounding_set(capability);
        }
        Ok(())
    };
    // SAFETY: the closure makes two system calls and nothing else.
    unsafe { command.pre_exec(drop_overrides) };
}

/// Forks. The child returns, to become the subject; the parent stays as its keeper.
fn split(lifeline: RawFd) -> io::Result<()> {
    // SAFETY: plain system calls, on signal sets that live on this stack.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::setsid();
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setpgid(0, 0);
                libc::sigprocmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
                Ok(())
            }
            subject => {
                libc::dup2(lifeline, 0);
                if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) != 0 {
                    (1..4096).for_each(|fd| _ = libc::close(fd));
                }
                let status = watch(subject);
                sweep(subject);
                end_as(status)
            }
        }
    }
}

/// Ends this process as another ended: with its exit code, or by its signal.
/// `status` is as `waitpid` gives it. Only system calls are made.
pub fn end_as(status: i32) -> ! {
    // SAFETY: plain system calls, on a signal set that lives on this stack.
    unsafe {
        if libc::WIFSIGNALED(status) {
            let (signal, mut none) = (libc::WTERMSIG(status), std::mem::zeroed());
            // This process did not crash, so it leaves no core dump.
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::kill(libc::getpid(), signal);
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        }
        libc::_exit(libc::WEXITSTATUS(status))
    }
}

/// Reaps orphans until `subject` exits or the lifeline, on descriptor 0, closes.
/// Returns the status that `waitpid` gave, or would give for a killed process.
fn watch(subject: libc::pid_t) -> i32 {
    // SAFETY: plain system calls, on buffers that live on this stack.
    unsafe {
        let mut exits = std::mem::zeroed();
        libc::sigemptyset(&mut exits);
        libc::sigaddset(&mut exits, libc::SIGCHLD);
        let signals = libc::signalfd(-1, &exits, libc::SFD_NONBLOCK);
        loop {
            let mut status = 0;
            match libc::waitpid(-1, &mut status, libc::WNOHANG) {
                pid if pid == subject => return status,
                1.. => continue,
                _ => {}
            }
            let mut fds = [0, signals].map(|fd| libc::pollfd {
                fd,
                events: libc::POLLIN,
                revents: 0,
            });
            libc::poll(fds.as_mut_ptr(), 2, -1);
            if fds[0].revents != 0 {
                return libc::SIGKILL;
            }
            let mut info = [0u8; size_of::<libc::signalfd_siginfo>()];
            libc::read(signals, info.as_mut_ptr().cast(), info.len());
        }
    }
}

/// Kills the keeper's children until it has none. Each death hands it that child's own.
fn sweep(subject: libc::pid_t) {
    // SAFETY: plain system calls, on a buffer that lives on this stack.
    unsafe {
        libc::kill(-subject, libc::SIGKILL);
        loop {
            let list = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
            if list < 0 {
                return;
            }
            let mut buffer = [0u8; 4096];
            let length = libc::read(list, buffer.as_mut_ptr().cast(), buffer.len());
            libc::close(list);
            // Each id ends with a space, so one that the buffer cut short is left for later.
            let mut pid = 0;
            for &byte in &buffer[..length.max(0) as usize] {
                if byte.is_ascii_digit() {
                    pid = pid * 10 + libc::pid_t::from(byte - b'0');
                } else if pid > 0 {
                    libc::kill(std::mem::take(&mut pid), libc::SIGKILL);
                }
            }
            if libc::waitpid(-1, std::ptr::null_mut(), 0) < 0 {
                return;
            }
        }
    }
}
