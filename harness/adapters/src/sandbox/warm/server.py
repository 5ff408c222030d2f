"""Forks a Python program for each request, from an interpreter that has done the slow work once.

The slow work is importing the libraries named in the arguments, and compiling. The runtime's own
modules are run anew in each fork, and the server never reads a request, so no state passes from
one program to the next. A fork joins the sandbox of the process that asked, and takes on its
arguments, environment, directory and standard streams.

A request is eight descriptors and a line of JSON. The answer is a line: the program's wait
status, or the reason why a fork would differ from a fresh interpreter.
"""

import ast
import atexit
import contextlib
import ctypes
import gc
import importlib
import json
import os
import re
import runpy
import select
import signal
import site
import socket
import struct
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any, NoReturn

# The interpreter and the C library read variables like these when they start.
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "OPENSSL_")
# Every scenario has its own.
NEVER_THE_SAME = {"HOME", "PATH", "TMPDIR"}
# No import keeps this one, and typer sets it for a moment in every program that uses pydantic.
READ_AT_EACH_USE = {"PYDANTIC_DISABLE_PLUGINS"}
# These are the same in every scenario's sandbox.
SYSTEM_FOLDERS = ("/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/proc", "/sys", "/dev")
# Python's audit events.
READS_A_PATH = {"open", "os.listdir", "os.scandir"}
REACHES_OUT = {"os.chdir", "os.putenv", "os.unsetenv", "os.mkdir", "os.system", "subprocess.Popen"}
REACHES_OUT |= {"socket.connect", "sqlite3.connect"}
LIBC = ctypes.CDLL(None, use_errno=True)
PR_CAPBSET_DROP, PR_SET_MM, PR_SET_MM_MAP = 24, 35, 14
CAPABILITY_VERSION = 0x20080522
# Some builds of Python lack `os.pidfd_open`. The number is the same on x86-64 and arm64.
PIDFD_OPEN = 434


class DeclinedError(Exception):
    """A fork would not behave as a fresh interpreter does."""


def main() -> None:
    path, *names = sys.argv[1:]
    del sys.path[0]
    # This was added in Python 3.11, and without it the harness starts afresh.
    importlib.import_module("re._compiler")
    # Nothing is here, so that a library which looks in its working directory can be told.
    os.mkdir(f"{path}.d")
    os.chdir(f"{path}.d")
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen(256)
    print("listening", flush=True)
    if os.fork():
        # The harness closes this when the run is over, and the whole sandbox ends with us.
        os.read(0, 1)
        os._exit(0)
    # A run that starts no program pays for no import.
    select.select([listener], [], [])
    gc.disable()
    # This reads HOME for whichever library asks first. Each fork forgets the answer.
    sysconfig.get_config_vars()
    libraries, compiled = Libraries(), Compiled()
    # Python's own attempt to save bytecode is not a library's change to its surroundings.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    for name in names:
        libraries.add(name)
    sys.dont_write_bytecode = usual
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        if listener not in select.select([listener, compiled.wanted], [], [])[0]:
            compiled.add_wanted()
            continue
        connection = listener.accept()[0]
        # The collector would otherwise touch, and so copy, every page in every fork.
        gc.freeze()
        if os.fork() == 0:
            break
        connection.close()
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    command = fork_program(connection, libraries)
    libraries.take_over(command)
    compiled.use()
    gc.enable()
    run(command)


class Libraries:
    """The libraries that have been imported, and the variables that they read meanwhile."""

    def __init__(self) -> None:
        self.readers: dict[str, str] = {}
        # Each global that holds the working directory as it was during an import.
        self.directories: list[tuple[dict[str, object], str]] = []

    def add(self, name: str) -> None:
        """Imports a library, unless that depends on a scenario's surroundings or changes them.

        An import cannot be undone, so a child tries it. Either that child or its parent returns.
        """
        verdict, verdict_writer = os.pipe()
        is_child = os.fork() == 0
        if is_child and (why := self._try_import(name)):
            say(f"each start imports {name} afresh, since importing it {why}")
            os._exit(0)
        if is_child:
            os.write(verdict_writer, b"imported")
        os.close(verdict_writer)
        if not is_child and os.read(verdict, 1):
            os._exit(0)
        os.close(verdict)

    def _try_import(self, name: str) -> str | None:
        """Imports the library, and gives the reason why that would not do for every fork."""
        variables: set[str] = set()
        objections: list[str] = []
        directory, asked_for_directory = os.getcwd(), []
        shared = (sys.prefix, sys.base_prefix, *sys.path, *SYSTEM_FOLDERS)
        earlier = set(sys.modules)

        def note_path(path: object = ".", *_: object) -> None:
            if isinstance(path, str | bytes | os.PathLike):
                full = os.path.normpath(os.path.join(directory, os.fsdecode(path))) + "/"
                # Resolving a path looks at each folder above it too.
                if not any(full.startswith(f"{it}/") or it.startswith(full) for it in shared):
                    objections.append(f"looks at {os.fsdecode(path)}")

        def note_event(event: str, arguments: tuple[object, ...]) -> None:
            if not is_importing:
                return
            if event in READS_A_PATH:
                note_path("." if arguments[0] is None else arguments[0])
            elif event in REACHES_OUT and "ldconfig" not in str(arguments):
                objections.append(f"calls {event}")

        def note_variable(_: object, key: str) -> None:
            variables.add(os.fsdecode(key))

        environment, is_importing = type(os.environ), True
        sys.addaudithook(note_event)
        with (
            watching(environment, "__getitem__", note_variable),
            watching(environment, "__iter__", lambda _: objections.append("reads every variable")),
            watching(os, "stat", note_path),
            watching(os, "lstat", note_path),
            watching(os, "access", note_path),
            watching(os, "getcwd", lambda: asked_for_directory.append(True)),
        ):
            try:
                importlib.import_module(name)
            except ModuleNotFoundError:
                pass  # The program will meet this too, if it wants the library.
            except Exception as error:  # noqa: BLE001 - whatever it is, a fork must not hide it
                objections.append(f"raises {type(error).__name__}")
        is_importing = False
        self.readers = dict.fromkeys(variables - READ_AT_EACH_USE, name) | self.readers
        objections += [f"reads {variable}" for variable in variables & NEVER_THE_SAME]
        if len(os.listdir("/proc/self/task")) > 1:
            objections.append("starts a thread")
        if asked_for_directory:
            spaces = [vars(sys.modules[new]) for new in set(sys.modules) - earlier]
            kept = [
                (space, key) for space in spaces for key in space if holds(space[key], directory)
            ]
            self.directories += kept
            if len(kept) != len(asked_for_directory) or any(s[k] != directory for s, k in kept):
                objections.append("depends on the working directory")
        return objections[0] if objections else None

    def check(self, environment: dict[str, str]) -> None:
        """Declines unless the imports would have gone the same way in `environment`."""
        for name in sorted({*environment, *os.environ} - {"PYTHONPATH"}):
            was_read = name in self.readers or name.startswith(READ_AT_START)
            if was_read and environment.get(name) != os.environ.get(name):
                raise DeclinedError(f"{name} was read before it was set")

    def take_over(self, command: list[str]) -> None:
        """Gives the libraries this fork's directory, and watches the variables that they read.

        If the program changes one, a fresh interpreter takes its place.
        """
        putenv, environment, directory = os.putenv, dict(os.environ), os.getcwd()
        for space, key in self.directories:
            space[key] = directory

        def guarded_putenv(key: Any, value: Any) -> None:
            name = os.fsdecode(key)
            if name in self.readers and os.fsdecode(value) != os.environ.get(name):
                why = f"it sets {name}, which the preloaded {self.readers[name]} has read"
                os.write(2, f"scopecheck starts {command[0]} afresh: {why}\n".encode())
                os.chdir(directory)
                os.execve(command[0], command, environment)
            putenv(key, value)

        os.putenv = guarded_putenv


def holds(value: object, text: str) -> bool:
    return isinstance(value, str | os.PathLike) and text in str(value)


def say(note: str) -> None:
    """Has the harness show `note` to its user."""
    os.write(1, f"\nscopecheck: {note}\n".encode())


@contextlib.contextmanager
def watching(owner: object, name: str, note: Callable[..., object]) -> Iterator[None]:
    """Has `note` see the positional arguments of each call of `owner`'s function."""
    function = getattr(owner, name)

    def watched(*arguments: object, **options: object) -> object:
        if getattr(owner, name) is watched:
            note(*arguments)
        return function(*arguments, **options)

    setattr(owner, name, watched)
    yield
    setattr(owner, name, function)


class Compiled:
    """Code objects, syntax trees and patterns. Each follows from its source text alone.

    A fork that has to compile something tells the server, which has it ready for later forks.
    """

    LONGEST_MESSAGE = 1 << 16

    def __init__(self) -> None:
        self.wanted, self._want = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._code: dict[str, tuple[object, object]] = {}
        self._trees: dict[str, tuple[str, ast.AST]] = {}
        self._patterns: dict[tuple[str, int], re.Pattern[str]] = {}

    def add_wanted(self) -> None:
        # A file in a scenario's scratch folder may be gone, or out of sight.
        with contextlib.suppress(Exception):
            kind, text, flags = json.loads(self.wanted.recv(self.LONGEST_MESSAGE))
            if kind == "pattern" and (text, flags) not in self._patterns:
                self._patterns[text, flags] = re.compile(text, flags)
            elif kind == "code" and text not in self._code:
                self._code[text] = stamp(text), SourceFileLoader("", text).get_code("")
            elif kind == "tree" and text not in self._trees:
                with open(text, encoding="utf-8") as file:
                    source = file.read()
                self._trees[text] = source, ast.parse(source, text)

    def use(self) -> None:
        """Has this fork look here before it compiles."""
        self.wanted.close()
        compiler: Any = vars(re)["_compiler"]
        get_code, parse, compile_pattern = SourceFileLoader.get_code, ast.parse, compiler.compile
        # A tree can be changed, so each is given out once.
        unused_trees = dict(self._trees)

        def cached_code(loader: SourceFileLoader, name: str) -> object:
            made_from, code = self._code.get(loader.path, (None, None))
            if type(loader) is SourceFileLoader and code and made_from == stamp(loader.path):
                return code
            self._ask_for("code", loader.path)
            return get_code(loader, name)

        def cached_tree(source: Any, filename: Any = "<unknown>", *rest: Any, **more: Any) -> Any:
            if isinstance(filename, str) and os.path.isabs(filename) and not (rest or more):
                made_from, tree = unused_trees.pop(filename, (None, None))
                if tree and made_from == source:
                    return tree
                self._ask_for("tree", filename)
            return parse(source, filename, *rest, **more)

        def cached_pattern(pattern: Any, flags: int = 0) -> Any:
            if isinstance(pattern, str):
                if (pattern, flags) in self._patterns:
                    return self._patterns[pattern, flags]
                self._ask_for("pattern", pattern, flags)
            return compile_pattern(pattern, flags)

        SourceFileLoader.get_code = cached_code  # type: ignore[method-assign,assignment]
        ast.parse, compiler.compile = cached_tree, cached_pattern

    def _ask_for(self, kind: str, text: str, flags: int = 0) -> None:
        # If the server is behind, a later fork will ask again.
        with contextlib.suppress(OSError):
            self._want.send(json.dumps([kind, str(text), flags]).encode(), socket.MSG_DONTWAIT)


def stamp(path: str) -> object:
    status = os.stat(path)
    return status.st_ino, status.st_mtime_ns, status.st_size


def fork_program(connection: socket.socket, libraries: Libraries) -> list[str]:
    """Returns the interpreter's arguments, in the process that is to run them."""
    descriptors = socket.recv_fds(connection, 1, 8)[1]
    streams, namespaces = descriptors[:3], descriptors[3:]
    try:
        with connection.makefile("rb") as lines:
            request = json.loads(lines.readline())
        libraries.check(request["environment"])
        enter_sandbox(namespaces)
        os.chdir(request["directory"])
        command = interpreter_command(request["command"])
        extend_path(command, request["environment"])
        show_in_proc(command, request["environment"])
    except (DeclinedError, OSError) as error:
        answer(connection, str(error))
    # Only a child is in the PID namespace that was entered.
    if program := os.fork():
        for stream in streams:
            os.close(stream)
        # The program ends with the process that asked for it.
        asker = connection.fileno()
        if asker in select.select([asker, LIBC.syscall(PIDFD_OPEN, program, 0)], [], [])[0]:
            os.kill(program, signal.SIGKILL)
        answer(connection, os.waitpid(program, 0)[1])
    connection.close()
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(request["environment"])
    vars(sysconfig).update(_CONFIG_VARS=None, _CONFIG_VARS_INITIALIZED=False)
    site.USER_BASE = site.USER_SITE = None
    site.getusersitepackages()
    return command


def answer(connection: socket.socket, status_or_reason: int | str) -> NoReturn:
    with contextlib.suppress(OSError):
        connection.sendall(json.dumps(status_or_reason).encode() + b"\n")
    os._exit(0)


def enter_sandbox(namespaces: list[int]) -> None:
    """Joins the user namespace and then the others, and gives up the capabilities that it gave."""
    for namespace in namespaces:
        succeed(LIBC.setns(namespace, 0))
        os.close(namespace)
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        for capability in range(int(last.read()) + 1):
            succeed(prctl(PR_CAPBSET_DROP, capability, 0, 0))
    succeed(LIBC.capset(struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24)))


def interpreter_command(command: list[str]) -> list[str]:
    """`command` as this interpreter with `-m MODULE` or a script, if that is what it comes to."""
    if not is_this_python(command[0]):
        with open(command[0], "rb") as script:
            command = [os.fsdecode(script.readline(4096)).removeprefix("#!").strip(), *command]
    python, first, *_ = [*command, "-"]
    if not is_this_python(python) or (first != "-m" and not os.path.isfile(first)):
        raise DeclinedError("it is not a script or module of this Python")
    return command


def is_this_python(path: str) -> bool:
    # The folder chooses the virtual environment.
    same_folder = os.path.dirname(path) == os.path.dirname(sys.executable)
    return same_folder and os.path.samefile(path, sys.executable)


def extend_path(command: list[str], environment: dict[str, str]) -> None:
    """Puts first on `sys.path` what Python would, unless that hides a module already imported."""
    first = "." if command[1] == "-m" else os.path.dirname(os.path.realpath(command[1]))
    listed = environment.get("PYTHONPATH")
    folders = [os.path.abspath(f) for f in [first, *(listed.split(":") if listed else [])]]
    sys.modules.pop("sitecustomize", None)
    for name in {name.partition(".")[0] for name in sys.modules} - {"__main__"}:
        spec = PathFinder.find_spec(name, folders)
        if spec and spec.loader:
            raise DeclinedError(f"{spec.origin} hides a module that was imported")
    sys.path[:0] = folders


def show_in_proc(command: list[str], environment: dict[str, str]) -> None:
    """Has /proc show the program's own command line and environment."""
    entries = [f"{name}={value}" for name, value in environment.items()]
    addresses = []
    for words in (command, entries):
        block = b"".join(os.fsencode(word) + b"\0" for word in words)
        LIBC.malloc.restype = ctypes.c_void_p
        start = LIBC.malloc(len(block) + 1)
        ctypes.memmove(start, block, len(block))
        addresses += [start, start + len(block)]
    LIBC.sbrk.restype = ctypes.c_void_p
    # The kernel takes the whole of `struct prctl_mm_map`, so the rest is set to what it is.
    code, data, start_brk, stack = LAYOUT[26:28], LAYOUT[45:47], LAYOUT[47], LAYOUT[28]
    fields = [*code, *data, start_brk, LIBC.sbrk(0), stack, *addresses]
    layout = ctypes.create_string_buffer(struct.pack("11QPIi", *map(int, fields), 0, 0, -1))
    succeed(prctl(PR_SET_MM, PR_SET_MM_MAP, ctypes.addressof(layout), len(layout) - 1))


def own_stat() -> list[bytes]:
    """The fields of /proc/self/stat, numbered as in proc(5)."""
    with open("/proc/self/stat", "rb") as stat:
        return [b""] * 3 + stat.read().rpartition(b") ")[2].split()


def prctl(*arguments: int) -> int:
    return int(LIBC.prctl(*map(ctypes.c_ulong, [*arguments, 0])))


def succeed(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def run(command: list[str]) -> NoReturn:
    """Runs the program as `__main__`, and exits as Python would, but for freeing every object."""
    sys.orig_argv = command
    site.execsitecustomize()
    status: object = 0
    try:
        if command[1] == "-m":
            sys.argv = command[2:]
            runpy.run_module(command[2], run_name="__main__", alter_sys=True)
        else:
            sys.argv = command[1:]
            runpy.run_path(command[1], run_name="__main__")
    except SystemExit as request:
        status = request.code or 0
    if not isinstance(status, int):
        sys.exit(str(status))
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


LAYOUT = own_stat()

if __name__ == "__main__":
    main()
