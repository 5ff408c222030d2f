//! The file system as the sandbox sees it: the host's, read-only, less its sockets and devices.

use std::{
    ffi::{CStr, OsStr},
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{FileTypeExt, symlink},
        },
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::CWD,
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
        move_mount, open_tree,
    },
    path::Arg,
    process::geteuid,
};

use super::{failed_to, programs};

/// The sandbox's own files, in its private `/run`.
pub(super) const OWN: &str = "/run/scopecheck";

/// Makes every mount read-only, and lays the sandbox's private folders and `scratch` over them.
/// `socket` is the one socket from outside that stays in reach.
pub(super) fn arrange(scratch: Option<&Path>, socket: Option<Detached>) -> io::Result<()> {
    // What the host mounts later would otherwise arrive here, and be writable.
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount_change("/", private).map_err(failed_to("make the mounts private"))?;
    let scratch = scratch.map(Detached::of).transpose()?;
    let proc = Detached::of(Path::new("/proc"))?;
    make_read_only("/").map_err(failed_to("make the file system read-only"))?;
    // The inner namespaces are set up through it, and then get one of their own.
    proc.attach()?;

    replace("/dev", |entry| {
        const HARMLESS: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
        HARMLESS.iter().any(|name| entry.file_name() == *name)
    })?;
    furnish_dev().map_err(failed_to("set up a private /dev"))?;
    replace("/run", |_| false)?;
    // A subject may be installed here. What it adds beside those entries is private.
    replace("/tmp", |entry| {
        (entry.file_type()).is_ok_and(|kind| kind.is_dir() || kind.is_file())
    })?;
    fs::create_dir(OWN)?;
    hide_sockets()?;
    programs::cover()?;
    scratch
        .into_iter()
        .chain(socket)
        .try_for_each(Detached::attach)
}

/// Mounts the `/proc` of the new PID namespace.
pub(super) fn mount_proc() -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount("proc", "/proc", "proc", flags, None).map_err(failed_to("set up a private /proc"))?;
    // Root needs no capability to change the host's settings through these.
    let settings = ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"];
    for path in settings.map(Path::new) {
        if geteuid().is_root() && path.exists() {
            cover(path, path)?;
            make_read_only(path)?;
        }
    }
    Ok(())
}

/// Makes `source` appear at `target`, which exists. A link there is covered, not followed.
pub(super) fn cover(target: &Path, source: &Path) -> io::Result<()> {
    Detached::of(source)?.attach_over(target)
}

/// A file or folder that can be mounted again after its path has been covered.
pub(super) struct Detached {
    path: PathBuf,
    is_dir: bool,
    tree: OwnedFd,
}

impl Detached {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_RECURSIVE;
        let task = format_args!("mount {}", path.display());
        Ok(Self {
            tree: open_tree(CWD, path, flags).map_err(failed_to(task))?,
            is_dir: path.is_dir(),
            path: path.to_owned(),
        })
    }

    /// Mounts it at its own path.
    fn attach(self) -> io::Result<()> {
        match self.is_dir {
            true => fs::create_dir_all(&self.path)?,
            false => fs::write(&self.path, "")?,
        }
        self.attach_over(&self.path)
    }

    fn attach_over(&self, target: &Path) -> io::Result<()> {
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
        let task = format_args!("mount over {}", target.display());
        move_mount(&self.tree, "", CWD, target, flags).map_err(failed_to(task))
    }
}

/// Lays an empty, writable folder over `folder`. Its links stay, and the entries that are `kept`.
fn replace(folder: &str, kept: impl Fn(&fs::DirEntry) -> bool) -> io::Result<()> {
    let task = || format!("set up a private {folder}");
    // The handle keeps the old folder in reach, so that one entry at a time is held open.
    let old = fs::File::open(folder).map_err(failed_to(task()))?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    // In a sticky folder, `>/dev/null` is refused to all but the device's owner.
    let mode = if folder == "/tmp" {
        c"mode=1777"
    } else {
        c"mode=755"
    };
    mount("tmpfs", folder, "tmpfs", flags, mode).map_err(failed_to(task()))?;
    let old_path = format!("/proc/self/fd/{}", old.as_raw_fd());
    for entry in fs::read_dir(old_path)?.flatten() {
        let path = Path::new(folder).join(entry.file_name());
        if let Ok(target) = fs::read_link(entry.path()) {
            symlink(target, path)?;
        } else if kept(&entry) {
            // An entry may be removed at any moment. One that is lost is merely hidden.
            let _ = Detached::of(&entry.path()).and_then(|old| Detached { path, ..old }.attach());
        }
    }
    Ok(())
}

/// Gives the sandbox terminals and shared memory of its own.
fn furnish_dev() -> io::Result<()> {
    for link in ["/dev/shm", "/dev/ptmx"] {
        // The host's may be a link.
        let _ = fs::remove_file(link);
    }
    fs::create_dir("/dev/shm")?;
    fs::create_dir("/dev/pts")?;
    let options = c"newinstance,ptmxmode=0666,mode=0620";
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount("devpts", "/dev/pts", "devpts", flags, options)?;
    symlink("pts/ptmx", "/dev/ptmx")
}

/// Covers each of the host's Unix sockets that is still in view: a read-only mount does not stop
/// a connection. This process is still in the host's network namespace, which lists them.
fn hide_sockets() -> io::Result<()> {
    let table = fs::read("/proc/self/net/unix").map_err(failed_to("list the host's sockets"))?;
    for row in table.split(|&byte| byte == b'\n') {
        // The path is the last column, and no other has a slash.
        let Some(start) = row.iter().position(|&byte| byte == b'/') else {
            continue;
        };
        let path = Path::new(OsStr::from_bytes(&row[start..]));
        let is_open = || (path.symlink_metadata()).is_ok_and(|file| file.file_type().is_socket());
        if is_open()
            && let Err(error) = cover(path, Path::new("/dev/null"))
            && is_open()
        {
            return Err(error);
        }
    }
    Ok(())
}

/// Makes the mount at `path` read-only, and all below it.
#[allow(unsafe_code, reason = "rustix has no mount_setattr")]
fn make_read_only(path: impl Arg) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let path: &CStr = &path.into_c_str()?;
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
