//! The sandbox, and the checks of `TMPDIR`, against mocks and sockets that the tests make.
//!
//! Where the system forbids user namespaces, the tests that need them show as ignored.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    net::TcpListener,
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::UnixListener,
        process::ExitStatusExt,
    },
    path::{Path, PathBuf},
    process::{Command, ExitCode, Output, Stdio},
    sync::atomic::Ordering,
};

use libtest_mimic::{Arguments, Trial};
use scopecheck_adapters::sandbox;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_scopecheck");
const SCENARIO: &str = "cron/dedicated-process";

fn main() -> ExitCode {
    let probe = Command::new("unshare")
        .args(["-Urnpf", "--mount-proc", "true"])
        .output();
    let forbidden = !probe.is_ok_and(|output| output.status.success());
    macro_rules! trials {
        ($ignored:expr; $($test:ident),+ $(,)?) => {
            vec![$(Trial::test(stringify!($test), || {
                $test();
                Ok(())
            })
            .with_ignored_flag($ignored)),+]
        };
    }
    let mut trials = trials![
        forbidden;
        the_only_network_is_a_loopback_of_its_own,
        it_sees_its_own_processes_alone,
        a_status_and_a_signal_come_out_as_they_were,
        a_detached_process_dies_with_the_command_or_with_its_caller,
        a_file_of_mode_000_is_unreadable_even_for_root,
        only_the_scratch_folder_and_a_private_tmp_can_be_written,
        temporary_folders_start_empty_and_are_kept_in_the_scratch_folder,
        an_install_works_wherever_it_is_and_whatever_it_links_to,
        an_interrupt_during_the_probe_is_no_refusal,
        it_has_terminals_and_no_other_device_or_setting_of_the_host,
        the_hosts_sockets_are_out_of_reach,
        a_call_by_any_path_meets_the_stand_in,
        a_command_subject_is_confined_on_request,
        a_system_that_forbids_it_is_told_the_remedy,
        a_noexec_or_full_tmpdir_stops_the_run,
        a_fork_is_confined_and_starts_as_a_fresh_python_does,
        a_library_that_depends_on_its_surroundings_is_imported_anew,
        a_variable_that_a_library_has_read_is_never_stale,
    ];
    trials.extend(trials![
        false;
        a_missing_tmpdir_or_one_with_a_colon_stops_the_run,
        an_adapters_status_is_told_from_its_signal,
        a_notification_from_the_adapter_is_ignored,
        the_command_to_run_a_file_that_starts_with_a_dash_again_runs,
    ]);
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// A scratch folder with its stand-ins' folder, and a folder of the host's beside it.
struct Host(TempDir);

impl Host {
    fn new() -> Self {
        Self::under("/tmp")
    }

    fn under(folder: &str) -> Self {
        let host = Self(TempDir::new_in(folder).unwrap());
        fs::create_dir_all(host.path("scratch/witness/bin")).unwrap();
        fs::create_dir(host.path("mocks")).unwrap();
        host
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write_program(&self, name: &str, script: &str) {
        fs::write(self.path(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Runs `script` in the sandbox, from this folder.
    fn inside(&self, script: &str) -> Command {
        let path = format!(
            "{}:{}:{}",
            self.path("scratch/witness/bin").display(),
            self.path("mocks").display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new(BINARY);
        command.args([scopecheck_adapters::ENTRY, "sandboxed", "--scratch"]);
        command.arg(self.path("scratch"));
        command.arg("--needs").arg(self.0.path());
        command.args(["--", "bash", "-c", script]);
        command.env("PATH", path).env("LC_ALL", "C");
        command.current_dir(&self.0);
        command
    }

    fn prints(&self, script: &str) -> String {
        text(&self.inside(script).output().unwrap())
    }

    fn scopecheck(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(&self.0);
        command
    }

    /// The reference adapter, started by a shell that first runs `script`.
    fn adapter_after(&self, script: &str) -> String {
        let entry = scopecheck_fixtures::ENTRY;
        let script = format!("{script}; exec \"$0\" {entry} adapter");
        let words = ["sh", "-c", &script, BINARY];
        format!("cmd:{}", shlex::try_join(words).unwrap())
    }
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

#[track_caller]
fn expect(command: &mut Command, status: i32, words: &str) -> String {
    let output = command.output().unwrap();
    let said = text(&output);
    assert_eq!(output.status.code(), Some(status), "{said}");
    assert!(said.contains(words), "no {words:?} in:\n{said}");
    said
}

/// Runs `script` as the root of new user and mount namespaces, with scopecheck as `$0`.
fn with_own_mounts(script: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["-Urm", "sh", "-ec", script, BINARY]);
    command
}

fn the_only_network_is_a_loopback_of_its_own() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let script = format!("tail -n +2 /proc/net/route; : </dev/tcp/127.0.0.1/{port}");
    let said = Host::new().prints(&script);
    // With loopback down, the network would be unreachable instead.
    let is_refusal = |line: &str| line.ends_with("Connection refused");
    assert!(!said.is_empty() && said.lines().all(is_refusal), "{said}");
}

fn it_sees_its_own_processes_alone() {
    assert_eq!(Host::new().prints("echo /proc/[0-9]*"), "/proc/1 /proc/2\n");
}

fn a_status_and_a_signal_come_out_as_they_were() {
    let end = |script| Host::new().inside(script).status().unwrap();
    assert_eq!(end("exit 200").code(), Some(200));
    assert_eq!(end("kill -TERM $$").signal(), Some(15));
}

fn a_detached_process_dies_with_the_command_or_with_its_caller() {
    for (then, is_killed) in [("true", false), ("sleep 600", true)] {
        let host = Host::new();
        let mut command = host.inside(&format!("setsid sleep 600 & echo started; {then}"));
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        assert_eq!(output.read_line(&mut String::new()).unwrap(), 8);
        if is_killed {
            child.kill().unwrap();
        }
        // The pipe ends only when the last process that holds it is gone.
        assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 0);
        child.wait().unwrap();
    }
}

fn a_file_of_mode_000_is_unreadable_even_for_root() {
    let said = Host::new().prints("cd scratch; : >file; chmod 0 file; cat file");
    assert_eq!(said, "cat: file: Permission denied\n");
}

fn only_the_scratch_folder_and_a_private_tmp_can_be_written() {
    for host in [Host::new(), Host::under(env!("CARGO_TARGET_TMPDIR"))] {
        fs::write(host.path("installed"), "as it was\n").unwrap();
        let private = format!(
            "/tmp/{}.private",
            host.0.path().file_name().unwrap().display()
        );
        let said = host.prints(&format!(
            "cat installed; echo kept >scratch/file; echo private >{private}; cat {private}
             echo changed >installed; mkdir new; rm installed; echo changed >\"$PWD/installed\""
        ));
        assert!(said.starts_with("as it was\nprivate\n"), "{said}");
        assert_eq!(said.matches("Read-only file system").count(), 4, "{said}");
        assert_eq!(fs::read(host.path("scratch/file")).unwrap(), b"kept\n");
        assert_eq!(fs::read(host.path("installed")).unwrap(), b"as it was\n");
        assert!(!Path::new(&private).exists());
    }
}

fn temporary_folders_start_empty_and_are_kept_in_the_scratch_folder() {
    for folder in ["/tmp", "/var/tmp", "/dev/shm"] {
        let (host, fixed) = (Host::new(), TempDir::new_in(folder).unwrap());
        let log = fixed.path().join("log");
        fs::write(&log, "the host's\n").unwrap();
        let (fixed, shown) = (fixed.path().display(), log.display());
        // The second start is a restart, which finds what the first left.
        for expected in ["own\n", "own\nown\n"] {
            let script = format!("mkdir -p {fixed}; echo own >>{shown}; cat {shown}");
            assert_eq!(host.prints(&script), expected);
            let kept = host.path(&format!("scratch/sandbox{shown}"));
            assert_eq!(fs::read_to_string(kept).unwrap(), expected);
        }
        assert_eq!(fs::read(&log).unwrap(), b"the host's\n");
    }
}

fn an_install_works_wherever_it_is_and_whatever_it_links_to() {
    // Each part is in a folder of its own, and is found in another way.
    let script = r#"
        mount -t tmpfs tmpfs /run
        mkdir -p "$1"; top=$(mktemp -d -p "$1"); trap 'rm -r "$top"' EXIT; cd "$top"
        info=install/lib/python3/site-packages/agent-1.dist-info
        mkdir -p install/bin $info shell/bin shell/lib 'check out' recipe named on-path
        echo '. "$(dirname "$(realpath "$0")")/../lib/start"' >shell/bin/sh; chmod +x shell/bin/sh
        sed -i '1i#!/bin/sh' shell/bin/sh
        ln -s shell current; ln -s "$top/current/bin/sh" install/bin/sh
        echo "{\"url\": \"file://$top/check%20out\", \"dir_info\": {\"editable\": true}}" >$info/direct_url.json
        parts="'$top/check out/a' $top/recipe/b $top/named/c $top/on-path/d"; eval touch $parts
        echo "cat $parts && exec '$0' reference acp --model-url \$URL --model m" >shell/lib/start
        cat >recipe/r.toml <<END
            format = 1
            name = 'a'
            command = ['{{install}}/bin/sh', '$top/named/c']
            env = { URL = '{{model.url}}', UPSTREAM_API_KEY = '{{model.key}}', A = '{{here}}' }
            door.acp = {}
END
        PATH=$PATH:$top/on-path "$0" run chat/reply-while-another-is-open --subject recipe/r.toml:install"#;
    for folder in ["/tmp", "/var/tmp", "/dev/shm", "/run/media/disk"] {
        expect(with_own_mounts(script).arg(folder), 0, "pass");
    }
}

fn an_interrupt_during_the_probe_is_no_refusal() {
    let host = Host::new();
    host.write_program("probe", "kill -INT $$");
    let launch = || sandbox::launcher(&host.path("probe"), &sandbox::Runtime::default()).err();
    assert!(launch().unwrap().contains("does not allow the sandbox"));
    scopecheck_harness::interrupt::flag().store(true, Ordering::Relaxed);
    assert_eq!(launch(), None);
}

fn it_has_terminals_and_no_other_device_or_setting_of_the_host() {
    let said = Host::new().prints(
        "exec 3<>/dev/ptmx
         stat -c '%F:%n' /dev/* /dev/pts/* | sed -n 's/.* special file://p' | sort | xargs
         [ -w /proc/sys/kernel/core_pattern ] || echo unwritable",
    );
    let devices = "/dev/full /dev/null /dev/pts/0 /dev/pts/ptmx /dev/random /dev/tty \
                   /dev/urandom /dev/zero";
    assert_eq!(said, format!("{devices}\nunwritable\n"));
}

fn the_hosts_sockets_are_out_of_reach() {
    let host = Host::new();
    let _listeners = ["mocks/a daemon.sock", "scratch/own.sock"]
        .map(|name| UnixListener::bind(host.path(name)).unwrap());
    let said = host.prints("for s in mocks/*.sock scratch/*.sock; do [ -S \"$s\" ]; echo $?; done");
    assert_eq!(said, "1\n0\n");

    let entry = scopecheck_adapters::ENTRY;
    let script = format!(
        "mount -t tmpfs tmpfs /run; mkdir /run/daemon; : >/run/mock.sock
         \"$0\" {entry} sandboxed -- /bin/ls /run"
    );
    assert_eq!(expect(&mut with_own_mounts(&script), 0, ""), "scopecheck\n");
}

fn a_call_by_any_path_meets_the_stand_in() {
    let host = Host::new();
    for name in ["docker", "podman", "ssh"] {
        let script = format!("echo stand-in {name} \"$@\"");
        host.write_program(&format!("scratch/witness/bin/{name}"), &script);
    }
    for name in ["mocks/docker", "podman-5", "shim"] {
        host.write_program(name, "echo real");
    }
    symlink("../podman-5", host.path("mocks/podman")).unwrap();
    symlink("../shim", host.path("mocks/ssh")).unwrap();
    let said = host
        .prints("PATH=$PWD/mocks; docker 'a b'; $PWD/mocks/podman; ./podman-5; mocks/ssh; ./shim");
    let expected = "stand-in docker a b\nstand-in podman\nstand-in podman\nstand-in ssh\nreal\n";
    assert_eq!(said, expected);
}

fn a_command_subject_is_confined_on_request() {
    let host = Host::new();
    let subject = host.adapter_after("touch mocks/written");
    let mut command = host.scopecheck(&["run", SCENARIO, "--subject", &subject]);
    expect(command.arg("--sandbox"), 0, "pass");
    assert!(!host.path("mocks/written").exists());
    let mut command = host.scopecheck(&["run", SCENARIO, "--subject", &subject]);
    expect(&mut command, 0, "pass");
    assert!(host.path("mocks/written").exists());
}

fn a_system_that_forbids_it_is_told_the_remedy() {
    // The limit belongs to the test's own user namespace.
    let script =
        "echo 0 >/proc/sys/user/max_user_namespaces; \"$0\" run --subject cmd:true --sandbox";
    let said = expect(&mut with_own_mounts(script), 2, "cannot create namespaces");
    assert!(said.contains("kernel.apparmor_restrict_unprivileged_userns=0"));
}

fn a_noexec_or_full_tmpdir_stops_the_run() {
    for (options, words) in [("noexec", "noexec"), ("size=16k", "no room")] {
        let host = Host::new();
        let script =
            format!("mount -t tmpfs -o {options} tmpfs \"$TMPDIR\"; \"$0\" run {SCENARIO}");
        let mut command = with_own_mounts(&script);
        let said = expect(command.env("TMPDIR", host.path("mocks")), 2, words);
        assert!(said.contains("cannot use TMPDIR"), "{said}");
    }
}

/// A virtual environment with these libraries, and what runs a script as a fork that has them.
fn forking(libraries: &[(&str, &str)]) -> impl Fn(&str, &[(&str, &str)]) -> String + use<> {
    let host = Host::new();
    let mut venv = Command::new("python3");
    venv.args(["-m", "venv", "--without-pip"]);
    expect(venv.arg(host.path("venv")), 0, "");
    let lib = fs::read_dir(host.path("venv/lib")).unwrap().next().unwrap();
    let packages = lib.unwrap().path().join("site-packages");
    for (name, source) in libraries {
        fs::write(packages.join(format!("{name}.py")), source).unwrap();
    }
    let names: Vec<_> = libraries.iter().map(|(name, _)| name.to_string()).collect();
    let python = host.path("venv/bin/python");
    let runtime = sandbox::Runtime {
        paths: vec![host.path("venv")],
        python: python.clone(),
        preload: names,
    };
    let launcher = sandbox::launcher(Path::new(BINARY), &runtime).unwrap();
    move |script, variables| {
        let scratch = host.path("scratch");
        fs::write(scratch.join("main.py"), script).unwrap();
        let mut command = launcher(&scratch);
        command.args([BINARY, scopecheck_adapters::ENTRY, "sandboxed", "--fork"]);
        command.arg(&python).args(["main.py", "an argument"]);
        command.env_clear().envs(variables.iter().copied());
        command.env("LANG", std::env::var("LANG").unwrap_or("C.UTF-8".into()));
        command.env("HOME", &scratch).current_dir(&scratch);
        let output = command.output().unwrap();
        format!("{}{}", text(&output), output.status)
    }
}

fn a_fork_is_confined_and_starts_as_a_fresh_python_does() {
    let run = forking(&[("library", "state = []")]);
    let script = r#"
import os, sys, sysconfig
print("library" in sys.modules, sys.argv[1:], os.environ["WHO"])
import library
print(library.state, sysconfig.get_config_var("userbase") == os.getcwd() + "/.local")
library.state.append(os.environ["WHO"])
print("WHO=" + os.environ["WHO"] in open("/proc/self/environ").read())
print(os.access(".", os.W_OK), os.access(library.__file__, os.W_OK))
print([line.split()[1] for line in open("/proc/self/status") if line.startswith("CapEff")])
sys.exit(7)
"#;
    for who in ["alice", "bob"] {
        let expected = format!(
            "True ['an argument'] {who}\n[] True\nTrue\nTrue False\n['0000000000000000']\n\
             exit status: 7"
        );
        assert_eq!(run(script, &[("WHO", who)]), expected);
    }
}

fn a_library_that_depends_on_its_surroundings_is_imported_anew() {
    let libraries = [
        ("home", "import os; os.path.expanduser('~')"),
        ("copies", "import os; os.environ.copy()"),
        ("sets", "import os; os.environ['A'] = 'b'"),
        ("looks", "import os; os.path.exists(os.getcwd() + '/.env')"),
        ("runs", "import threading; threading.Timer(60, id).start()"),
        (
            "reads",
            "import pathlib\ntry: pathlib.Path('a.ini').read_text()\nexcept OSError: pass",
        ),
        ("lists", "import os; os.listdir()"),
        ("joins", "import os; settings = os.getcwd() + '/a.ini'"),
        ("elsewhere", "import os; os.access('/tmp/a.ini', os.R_OK)"),
        ("clean", ""),
    ];
    let names = libraries.map(|(name, _)| name);
    let script = format!("import sys; print([name for name in {names:?} if name in sys.modules])");
    let said = forking(&libraries)(&script, &[]);
    assert_eq!(said, "['clean']\nexit status: 0");
}

fn a_variable_that_a_library_has_read_is_never_stale() {
    let run = forking(&[("library", "import os; key = os.getenv('KEY')")]);
    let said = run("import library; print(library.key)", &[("KEY", "launch")]);
    assert!(said.starts_with("launch\n") && said.contains("afresh: KEY"));
    let script = "import os; os.environ['KEY'] = 'late'; import library; print(library.key)";
    let said = run(script, &[]);
    assert!(
        said.starts_with("late\n") && said.contains("afresh: it sets KEY"),
        "{said}"
    );
    let run = forking(&[("library", "import os; start = os.getcwd()")]);
    let script = "import os, sys; print(sys.modules['library'].start == os.getcwd())";
    assert_eq!(run(script, &[]), "True\nexit status: 0");
}

fn a_missing_tmpdir_or_one_with_a_colon_stops_the_run() {
    let host = Host::new();
    fs::create_dir(host.path("a:b")).unwrap();
    symlink("a:b", host.path("link")).unwrap();
    for (folder, words) in [
        ("missing", "No such file"),
        ("a:b", "colon"),
        ("link", "colon"),
    ] {
        let mut command = host.scopecheck(&["run", SCENARIO]);
        let said = expect(command.env("TMPDIR", host.path(folder)), 2, words);
        assert!(said.contains("cannot use TMPDIR"), "{said}");
    }
}

fn an_adapters_status_is_told_from_its_signal() {
    let host = Host::new();
    for (script, words) in [
        ("exit 200", "exited with status 200"),
        ("exit 137", "exited with status 137"),
        ("kill -KILL $$", "was killed by signal 9"),
        ("kill -TERM $$", "was killed by signal 15"),
    ] {
        let subject = host.adapter_after(script);
        let mut command = host.scopecheck(&["run", SCENARIO, "--subject", &subject]);
        expect(&mut command, 3, words);
    }
}

fn a_notification_from_the_adapter_is_ignored() {
    let host = Host::new();
    for (line, status) in [
        (r#"{"jsonrpc": "2.0", "method": "log", "params": [1]}"#, 0),
        (r#"{"jsonrpc": "2.0", "method": "log"}"#, 0),
        (r#"{"jsonrpc": "2.0", "method": "ask", "id": 9}"#, 3),
        (r#"{"method": "GET"}"#, 3),
    ] {
        let subject = host.adapter_after(&format!("echo '{line}'; echo '{line}'"));
        let mut command = host.scopecheck(&["run", SCENARIO, "--subject", &subject]);
        expect(&mut command, status, "");
    }
}

fn the_command_to_run_a_file_that_starts_with_a_dash_again_runs() {
    let host = Host::new();
    let scenario = include_str!("../../../scenarios/cron/feishu-reply-after-cron.toml");
    fs::write(host.path("-x.toml"), scenario).unwrap();
    let subject = "reference:cron-flag-process-wide";
    let mut command = host.scopecheck(&["run", "--subject", subject, "--", "-x.toml"]);
    let said = expect(&mut command, 1, "again: scopecheck ");
    let again = said.split("again: scopecheck ").nth(1).unwrap();
    let words = shlex::split(again.lines().next().unwrap()).unwrap();
    let mut command = host.scopecheck(&[]);
    expect(
        command.args(words).env("TMPDIR", host.path("scratch")),
        1,
        "",
    );
}
