//! The file system as the sandbox sees it: the host's, read-only, less its sockets and devices.

use std::{
    ffi::{CStr, OsStr},
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{FileTypeExt, PermissionsExt, symlink},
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

use super::{Needed, failed_to, programs};

/// The sandbox's own files, in its private `/run`.
pub(super) const OWN: &str = "/run/scopecheck";

/// The folders that any program may write to.
pub(super) const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// The folder, in the scratch folder, that holds the sandbox's own copies of [`TEMPORARY`].
const KEPT_IN: &str = "sandbox";

/// Makes every mount read-only, and lays the sandbox's private folders and `scratch` over them.
/// `socket` is the one socket from outside that stays in reach.
pub(super) fn arrange(
    scratch: Option<&Path>,
    needed: &Needed,
    socket: Option<Detached>,
) -> io::Result<()> {
    // What the host mounts later would otherwise arrive here, and be writable.
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount_change("/", private).map_err(failed_to("make the mounts private"))?;
    let mut temporary = Vec::new();
    for folder in TEMPORARY.map(Path::new) {
        let own = scratch.map(|scratch| own_copy(folder, scratch));
        temporary.push((folder, Hidden::open(folder), own.transpose()?));
    }
    let scratch = scratch.map(Detached::of).transpose()?;
    let proc = Detached::of(Path::new("/proc"))?;
    make_read_only("/").map_err(failed_to("make the file system read-only"))?;
    // The inner namespaces are set up through it, and then get one of their own.
    proc.attach()?;

    let devices = ["null", "zero", "full", "random", "urandom", "tty"].map(Path::new);
    replace(Path::new("/dev"), &devices)?;
    furnish_dev().map_err(failed_to("set up a private /dev"))?;
    let run = Path::new("/run");
    replace(run, &needed.inside(run))?;
    // One that is a link leads to another of them.
    temporary.retain(|(folder, ..)| folder.is_dir() && !folder.is_symlink());
    for (folder, hidden, own) in temporary {
        match own {
            Some(own) => own.attach_over(folder)?,
            None => mount_empty(folder, c"mode=1777")?,
        }
        if let Ok(hidden) = hidden {
            hidden.show(&needed.inside(folder));
        }
    }
    fs::create_dir_all(OWN)?;
    hide_sockets()?;
    programs::cover()?;
    scratch
        .into_iter()
        .chain(socket)
        .try_for_each(Detached::attach)
}

/// What stands for `folder` in the sandbox. It is in `scratch`, whose files the harness searches.
fn own_copy(folder: &Path, scratch: &Path) -> io::Result<Detached> {
    let mut own = scratch.join(KEPT_IN);
    own.extend(folder.iter().skip(1));
    fs::create_dir_all(&own)
        .and_then(|()| fs::set_permissions(&own, fs::Permissions::from_mode(0o1777)))
        .map_err(failed_to(format!("make {}", own.display())))?;
    Detached::of(&own)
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

/// A folder of the host's that stays in reach after it has been covered.
struct Hidden<'a> {
    folder: &'a Path,
    handle: fs::File,
}

impl<'a> Hidden<'a> {
    fn open(folder: &'a Path) -> io::Result<Self> {
        fs::File::open(folder).map(|handle| Self { folder, handle })
    }

    fn reached_at(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
    }

    /// Has these paths inside it appear where they were.
    fn show(&self, paths: &[impl AsRef<Path>]) {
        for inner in paths {
            let (old, path) = (self.reached_at().join(inner), self.folder.join(inner));
            let made = fs::create_dir_all(path.parent().unwrap_or(self.folder));
            // An entry may be removed at any moment. One that is lost is merely hidden.
            let _ = made.and_then(|()| match fs::read_link(&old) {
                Ok(target) => symlink(target, path),
                Err(_) => Detached::of(&old).and_then(|old| Detached { path, ..old }.attach()),
            });
        }
    }
}

/// Lays an empty, writable folder over `folder`. Its links stay, and the paths in it that are `kept`.
fn replace(folder: &Path, kept: &[&Path]) -> io::Result<()> {
    let hidden = Hidden::open(folder).map_err(failed_to(format!("open {}", folder.display())))?;
    // In a sticky folder, `>/dev/null` is refused to all but the device's owner.
    mount_empty(folder, c"mode=755")?;
    let entries = fs::read_dir(hidden.reached_at())?.flatten();
    let links = entries.filter(|entry| entry.path().is_symlink());
    hidden.show(&Vec::from_iter(links.map(|link| link.file_name())));
    hidden.show(kept);
    Ok(())
}

fn mount_empty(folder: &Path, mode: &CStr) -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    let task = format_args!("set up a private {}", folder.display());
    mount("tmpfs", folder, "tmpfs", flags, mode).map_err(failed_to(task))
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
