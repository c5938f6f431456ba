"""A program in a layer sees its own writes, and no real file changes."""

import ctypes
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from product import EXECUTABLE, PYTHON, Workplace

NOBODY = 65534
# An ordinary user may be unable to reach the interpreter under test.
SYSTEM_PYTHON = "/usr/bin/python3"
MOUNT, UNSHARE, PTRACE, LANDLOCK = 165, 272, 101, 444


def refuse(*calls):
    """Makes these system calls fail with EPERM, as a container's filter does."""
    code = [(0x20, 0, 0, 0)]
    for call in calls:
        code += [(0x15, 0, 1, call), (0x06, 0, 0, 0x50001)]
    code.append((0x06, 0, 0, 0x7FFF0000))
    instructions = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *c) for c in code))
    program = struct.pack("HP", len(code), ctypes.addressof(instructions))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, program, 0, 0) == 0


def state_of(folder):
    """All that a write could change. Reading may change the time of access."""
    state = {}
    for path in [folder, *folder.rglob("*")]:
        s = path.lstat()
        content = path.read_bytes() if path.is_file() else None
        state[path] = (s.st_ino, s.st_mode, s.st_nlink, s.st_mtime_ns, s.st_ctime_ns, content)
    return state


class Layered:
    """A user's files, and a way to run programs on them in a layer."""

    def __init__(self, top, memory, kind, setting):
        self.top, self.memory, self.kind = top, memory, kind
        self.real, self.layer, self.shared = top / "real", top / "layer", top / "shared"
        self.executable, self.python, self.options = EXECUTABLE, PYTHON, {}
        for folder in ["work/out/a/b/c/d/e/f/g", "elsewhere", "tmp"]:
            (self.real / folder).mkdir(parents=True)
        for file in ["work/model", "work/log", "work/out/a/b/c/d/e/f/g/x", "elsewhere/model"]:
            (self.real / file).write_text("old")
        (memory / "model").write_text("old")
        (self.real / "work/link").symlink_to(self.real / "elsewhere")
        self.layer.mkdir()
        self.shared.mkdir()
        (self.shared / "link").symlink_to(self.real / "elsewhere/model")
        self.place = Workplace(self.real / "work")
        self.place.env |= {"TMPDIR": str(self.real / "tmp"), "MEMORY": str(memory)}
        if setting == "container":
            # Without Landlock too, which would hide a write that the supervisor missed.
            self.options = {"preexec_fn": lambda: refuse(MOUNT, UNSHARE, LANDLOCK)}
        if setting == "user":
            self.hand_to_nobody()

    def hand_to_nobody(self):
        if os.geteuid() != 0 or not os.path.exists(SYSTEM_PYTHON):
            pytest.skip("only root can become another user, who needs the system's Python")
        self.executable, self.python = shutil.copy(EXECUTABLE, self.top), SYSTEM_PYTHON
        self.options = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        # The top stays root's, as /home is.
        self.top.chmod(0o755)
        for path in [self.memory, *self.memory.iterdir(), *self.top.rglob("*")]:
            os.lchown(path, NOBODY, NOBODY)

    def command(self, *words, flags=()):
        layer = self.executable, "layer", self.kind, self.layer, "--shared", self.shared
        return *layer, *flags, "--", *words

    def execute(self, *words, flags=(), **options):
        before = state_of(self.real), state_of(self.memory)
        done = self.place.execute(*self.command(*words, flags=flags), **self.options | options)
        assert (state_of(self.real), state_of(self.memory)) == before
        return done

    def program(self, source):
        return self.python, self.place.write(PRELUDE + source, self.top / "program.py")

    def run(self, source, **options):
        return self.execute(*self.program(source), **options).stdout


PRELUDE = """
        import errno, os, shutil, subprocess, sys, tempfile
        from pathlib import Path
        def error_of(function, *arguments):
            try:
                function(*arguments)
            except OSError as error:
                return errno.errorcode[error.errno]
"""


@pytest.fixture(
    params=["overlay", "overlay-user", "redirect", "redirect-user", "redirect-container"]
)
def layered(request):
    kind, _, setting = request.param.partition("-")
    # Not pytest's folder, which only its owner may enter.
    with (
        tempfile.TemporaryDirectory() as top,
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,
    ):
        layered = Layered(Path(top).resolve(), Path(memory), kind, setting)
        needs = ["unshare", "-rm", "true"] if kind == "overlay" else ["true"]
        with layered.place.start(*needs, **layered.options) as process:
            if process.wait() != 0:
                pytest.skip("this system allows no user namespace")
        yield layered


only_redirected = pytest.mark.parametrize("layered", ["redirect", "redirect-user"], indirect=True)
each_kind = pytest.mark.parametrize("layered", ["overlay", "redirect"], indirect=True)


def test_changes_to_files_are_seen_but_not_real(layered):
    layered.run("""
        for path in ["model", "link/model", "../../shared/link", os.environ["MEMORY"] + "/model"]:
            Path(path).write_text(path)
            assert Path(os.path.realpath(path)).read_text() == path
        with open("log", "a") as log:
            log.write("er")
        assert Path("log").read_text() == "older"
        os.link("log", "second")
        os.truncate("second", 2)
        assert Path("log").read_text() == "ol"
        Path("new").write_text("new")
        os.replace("new", "model")
        os.unlink("log")
        assert Path("model").read_text() == "new"
        assert sorted(os.listdir()) == ["link", "model", "out", "second"]
        kinds = {e.name: (e.is_symlink(), e.is_dir(follow_symlinks=False)) for e in os.scandir()}
        assert (kinds["link"], kinds["out"]) == ((True, False), (False, True))
        Path("../../shared/result").write_text("kept")
    """)
    assert (layered.shared / "result").read_text() == "kept"


def test_a_file_that_is_open_for_reading_cannot_be_changed_for_real(layered):
    layered.run("""
        os.chmod(os.open("model", os.O_RDONLY), 0o600)
        os.utime(os.open("log", os.O_RDONLY), (5, 5))
        os.chmod("out", 0o500)
        assert [os.stat(name).st_mode & 0o777 for name in ["model", "out"]] == [0o600, 0o500]
        assert os.stat("log").st_mtime == 5
        Path(f"/proc/self/fd/{os.open('link/model', os.O_RDONLY)}").write_text("new")
        assert Path("/proc/self/cwd/link/model").read_text() == "new"
        assert error_of(os.link, "out/a/b/c/d/e/f/g/x", "../../shared/x") == "EXDEV"
    """)


@pytest.mark.parametrize("removal", ["shutil.rmtree('out')", "os.system('rm -r out')"])
def test_an_output_folder_is_replaced(layered, removal):
    layered.run(f"""
        assert error_of(os.rmdir, "out") == "ENOTEMPTY"
        assert error_of(os.mkdir, "out") == "EEXIST"
        assert not {removal} and not os.path.exists("out")
        os.makedirs("out.tmp/step")
        os.rename("out.tmp", "out")
        here = os.getcwd()
        os.chdir("out/step")
        assert os.getcwd() == os.readlink("/proc/self/cwd") == here + "/out/step"
        assert os.listdir("..") == ["step"] and Path("../../model").read_text() == "old"
    """)


def test_an_existing_folder_is_moved(layered):
    # An ordinary user's overlay answers EXDEV, upon which shutil copies.
    move = "shutil.move" if layered.kind == "overlay" and layered.options else "os.rename"
    layered.run(f"""
        {move}("out", "older")
        os.chdir("older/a/b/c/d/e/f/g")
        assert "/older/" in os.getcwd() and Path("x").read_text() == "old"
        Path("x").write_text("new")
    """)


def test_what_programs_use_besides_plain_files(layered):
    printed = layered.run("""
        import mmap, multiprocessing, sqlite3, threading
        from multiprocessing.connection import Client, Listener
        database = sqlite3.connect("runs.db")
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t AS SELECT 7")
        assert sqlite3.connect("runs.db").execute("SELECT * FROM t").fetchall() == [(7,)]
        mmap.mmap(os.open("model", os.O_RDWR), 0)[:] = b"new"
        assert Path("model").read_text() == "new"
        with Listener() as listener, Client(listener.address) as client:
            client.send(1)
            assert listener.accept().recv() == 1
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(os.mkdir, ["one", "two"])
        os.mkfifo("one/pipe")
        threading.Thread(target=Path("one/pipe").write_text, args=["piped"]).start()
        assert Path("one/pipe").read_text() == "piped"
        tempfile.TemporaryFile().write(b"x")
        Path(f"/proc/self/fd/{os.memfd_create('m')}").write_text("x")
        Path("/dev/null").write_text("x")
        Path("/proc/self/oom_score_adj").write_text("1000")
        shutil.copy("/bin/echo", "two/echo")
        Path("script").write_text("#!/bin/sh\\ntwo/echo ran")
        os.chmod("script", 0o700)
        subprocess.run("./script", check=True)
        print(os.getuid())
    """)
    assert printed.split() == ["ran", str(layered.options.get("user", os.getuid()))]


@each_kind
def test_a_static_program_and_a_library_that_it_compiles(layered):
    source = 'int creat(char*, int); int main() { return creat("model", 0600) < 0; }'
    layered.run(f"""
        import ctypes
        Path("a.c").write_text({source!r})
        subprocess.run("gcc -static a.c && gcc -shared a.c -o a.so && ./a.out", shell=True)
        assert Path("model").read_text() == "" and ctypes.CDLL("./a.so").main() == 0
    """)


def test_other_mounts_and_what_lies_beside_them(layered):
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode != 0:
        pytest.skip("only root can mount")
    command = layered.command(
        *layered.program("""
        for path in ["out/model", "log", "model"]:
            assert Path(path).read_text() == "old"
            Path(path).write_text("new")
            assert Path(path).read_text() == "new"
        os.mkdir("more")
        """)
    )
    mounts = "mount --bind out/a/b/c/d/e/f/g/x log && mount --bind ../elsewhere out"
    user = layered.options.get("user", 0)
    as_user = "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"
    before = state_of(layered.real)
    layered.place.execute("unshare", "-m", "sh", "-c", f'{mounts} && "$@"', "-", *as_user, *command)
    assert state_of(layered.real) == before


RANDOM_CHANGES = """
        import random, stat
        random.seed(1)
        def any_path():
            names = ["out", "out", "out/a/b", "a", "c", "model", "log", "link", "new", "."]
            return "/".join(random.choices(names, k=random.choice([1, 1, 2, 3])))
        def append(path):
            with open(path, "a") as file:
                file.write("+")
        def link(path):
            os.link(path, os.path.join(os.path.dirname(path), "new"), follow_symlinks=False)
        changes = [
            os.mkdir, os.rmdir, os.unlink, append, link,
            lambda path: os.rename(path, any_path()),
            lambda path: os.symlink(any_path(), path),
            lambda path: print(sorted(os.listdir(path))),
            lambda path: print(Path(path).read_text()),
            lambda path: print(stat.S_IFMT(os.lstat(path + random.choice(["", "/"])).st_mode)),
        ]
        for _ in range(1500):
            print(error_of(random.choice(changes), any_path()))
"""


@only_redirected
def test_random_changes_give_what_they_give_for_real(layered):
    redirected = layered.run(RANDOM_CHANGES)
    for_real = layered.place.execute(*layered.program(RANDOM_CHANGES), **layered.options)
    assert redirected.splitlines() == for_real.stdout.splitlines()


def test_a_server_outside_is_reached_by_its_socket(layered):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(layered.top / "socket"))
        server.listen()
        os.chmod(layered.top / "socket", 0o777)
        layered.run("""
        import socket
        socket.socket(socket.AF_UNIX).connect("../../socket")
        """)


@each_kind
def test_the_ending_and_the_environment_are_the_programs(layered):
    flags = "--env", "WORD=a=b"
    done = layered.execute("sh", "-c", "echo $WORD; kill $$", flags=flags, code=-signal.SIGTERM)
    assert done.stdout == "a=b\n"


@each_kind
def test_a_missing_program_is_one_line(layered):
    (line,) = layered.execute("no-such-program", code=127).stderr.splitlines()
    assert "cannot run no-such-program" in line


@pytest.mark.parametrize(
    ("kind", "refused", "cause"),
    [("overlay", UNSHARE, "namespace"), ("redirect", PTRACE, "trace"), ("overlai", 999, "use ")],
)
def test_without_its_layer_the_program_is_not_run(place, kind, refused, cause):
    (place.folder / "layer").mkdir()
    words = "layer", kind, "layer", "--", "touch", "ran"
    done = place.gapscope(*words, code=127, preexec_fn=lambda: refuse(refused))
    assert cause in done.stderr and not (place.folder / "ran").exists()


BUSY_THREADS = """
        import hashlib, threading
        def work():
            while True:
                hashlib.sha256(bytes(2**20))
                Path("model").write_text("new")
        threading.Thread(target=work, daemon=True).start()
        print(flush=True)
        sys.stdin.read()
"""


def status_of(task):
    return dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines())


@only_redirected
def test_all_threads_stop_and_go_on_with_the_group(layered):
    command = layered.command(*layered.program(BUSY_THREADS))
    options = layered.options | {"stdin": subprocess.PIPE, "start_new_session": True}
    with layered.place.start(*command, **options) as process:
        process.stdout.readline()
        for _ in range(20):
            os.killpg(process.pid, signal.SIGSTOP)
            # A parent hears of a stop once every thread has stopped.
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate() == ("", "") and process.returncode == 0


@only_redirected
def test_the_program_dies_with_its_supervisor(layered):
    before = state_of(layered.real)
    command = layered.command(*layered.program(BUSY_THREADS))
    with layered.place.start(*command, stdin=subprocess.PIPE, **layered.options) as process:
        process.stdout.readline()
        supervisor = int(status_of(Path(f"/proc/{process.pid}"))["TracerPid"])
        assert supervisor > 0
        os.kill(supervisor, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    assert state_of(layered.real) == before
    # Its part of /dev/shm is left for `discard`.
    shutil.rmtree((layered.layer / "in-memory").resolve())


@pytest.mark.slow
@each_kind
def test_a_data_loader_with_workers_and_a_checkpoint(layered):
    layered.run("""
        import torch
        loader = torch.utils.data.DataLoader(torch.arange(8), batch_size=2, num_workers=2)
        torch.save(sum(batch.sum() for batch in loader), "model")
        assert torch.load("model") == 28
    """)
