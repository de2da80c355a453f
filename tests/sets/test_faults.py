"""Real processes, stopped in every way that a user or a machine can stop them."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest
from tiny_sources import (
    TURBGEN,
    edit_json,
    fail,
    invoke,
    replacing,
    snapshot,
    stamps,
    succeed,
    write_flir,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")

FRAMES = 120
SET = "test-geometric"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A command that takes long enough to be interrupted, and what it writes if it is not."""
    root = tmp_path_factory.mktemp("job")
    source = write_flir(root / "source", videos=1, test_frames=FRAMES, shape=(256, 320))
    command = ["make-test", "--sim", "geometric", "--boxes", "follow", "--source", str(source)]
    succeed(*command, "--out", root / "out")
    return command, snapshot(root / "out")


@contextmanager
def started(*command, **options):
    process = subprocess.Popen(
        [str(part) for part in command],
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        text=True,
        **{"stderr": subprocess.PIPE} | options,
    )
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def wait_for_frames(process, out, count):
    images = out / SET / "images"
    wait_until(
        lambda: (
            process.poll() is not None or (images.is_dir() and len(list(images.iterdir())) >= count)
        )
    )


def still_running(session):
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def kill_a_worker(process):
    workers = [
        p for p in psutil.Process(process.pid).children() if "LokyProcess" in str(p.cmdline())
    ]
    workers[0].kill()


def assert_resumes(command, out, expected):
    folder = out / SET
    if (folder / "manifest.json").exists():
        succeed("verify", folder)
    finished = stamps(folder / "images") if (folder / "images").exists() else {}
    succeed(*replacing(command, "--out", out))
    assert snapshot(out) == expected
    assert finished.items() <= stamps(folder / "images").items()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_a_render_killed_at_a_seeded_moment_resumes_to_the_same_bytes(job, tmp_path, seed):
    command, expected = job
    moment, jobs = random.Random(seed), 1 if seed % 5 else 2
    with started(*TURBGEN, *command, "--out", tmp_path, "--jobs", jobs) as process:
        wait_for_frames(process, tmp_path, moment.randint(0, FRAMES - 20))
        time.sleep(moment.uniform(0, 0.005))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        wait_until(lambda: not still_running(process.pid), timeout_s=30)

    assert_resumes(command, tmp_path, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "message"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), "Aborted!"),
        (kill_a_worker, "A worker was killed"),
    ],
    ids=["ctrl-c", "worker killed"],
)
def test_an_interruption_gives_one_message_and_leaves_no_worker(job, tmp_path, stop, message):
    command, expected = job
    # A test run in the background would pass on its own deafness to Ctrl-C.
    hearing = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    with started(*TURBGEN, *command, "--out", tmp_path, "--jobs", 2, **hearing) as process:
        wait_for_frames(process, tmp_path, 5)
        stop(process)
        printed = process.communicate(timeout=60)[1]
        wait_until(lambda: not still_running(process.pid), timeout_s=30)

    assert process.returncode == 1
    assert message in printed
    assert "Traceback" not in printed, printed
    assert_resumes(command, tmp_path, expected)


def test_a_second_process_on_the_folder_is_refused_and_harms_nothing(job, tmp_path):
    command, expected = job
    with started(*TURBGEN, *command, "--out", tmp_path, "--jobs", 1) as process:
        wait_for_frames(process, tmp_path, 1)
        process.send_signal(signal.SIGSTOP)
        assert "Another run is writing" in fail(*command, "--out", tmp_path)
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 0

    assert snapshot(tmp_path) == expected


@pytest.mark.parametrize(("fills_in", "kept"), [("images/*", 0), ("manifest.json", 6)])
def test_a_full_disk_gives_one_message_and_the_next_run_ends_the_same(
    made, command, tmp_path, fills_in, kept
):
    import resource

    out, limits = tmp_path / "full", resource.getrlimit(resource.RLIMIT_FSIZE)
    room = min(path.stat().st_size for path in made.glob(fills_in)) - 1
    # Writes past the limit fail halfway, as they do on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        result = invoke(*replacing(command, "--out", out))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert "free some space" in result.stderr
    assert not (out / SET / "manifest.json").exists()
    assert len(list((out / SET / "images").iterdir())) == kept
    assert_resumes(command, out, snapshot(made.parent))


def dies_at_step(step, arguments):
    """Run turbgen in a fork that ends, with no clean-up, just before its nth change to a folder."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
    steps = iter(range(10**6))

    def count(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(steps) == step:
            os._exit(9)

    try:
        sys.addaudithook(count)
        invoke(*arguments)
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "updating", [None, 0, 1], ids=["new set", "changed source", "changed source and recipe"]
)
def test_a_crash_before_any_step_on_disk_is_survived(source, tmp_path, updating):
    command = "make-test", "--sim", "geometric", "--source", source
    command += () if updating is None else ("--overwrite",)
    listing = source / "images_thermal_val/coco.json"
    edit_json(listing, lambda coco: coco.update(images=coco["images"][:3]))
    old = listing.read_bytes()
    edit_json(listing, lambda coco: (coco["images"].pop(), coco["annotations"].pop(0)))
    new = listing.read_bytes()
    succeed(*command, "--out", tmp_path / "expected")

    for step in range(100):
        out = tmp_path / f"out{step}"
        if updating is not None:
            listing.write_bytes(old)
            succeed(*command, "--out", out, "--seed", updating)
            listing.write_bytes(new)
        if not dies_at_step(step, [*command, "--out", out]):
            break
        if (out / SET / "manifest.json").exists():
            succeed("verify", out / SET)
        succeed(*command, "--out", out)
        assert snapshot(out) == snapshot(tmp_path / "expected")
    assert 10 < step < 99


@contextmanager
def dask_cluster(folder, workers):
    """The scheduler's address and process, and the workers' processes, all on loopback."""
    dask = sys.executable, "-m", "dask"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    contact = folder / "scheduler.json"
    quiet = {"stderr": subprocess.DEVNULL, "cwd": folder}
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            started(*dask, "scheduler", *local, "--port", 0, "--scheduler-file", contact, **quiet)
        )
        worker = *dask, "worker", *local, "--scheduler-file", contact, "--no-nanny", "--nthreads", 1
        processes = [stack.enter_context(started(*worker, **quiet)) for _ in range(workers)]
        from distributed import Client

        with Client(scheduler_file=str(contact), timeout=120) as client:
            client.wait_for_workers(workers, timeout=120)
            address = client.scheduler.address
        yield address, scheduler, processes


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_writes_the_local_bytes(job, tmp_path):
    command, expected = job
    out = tmp_path / "out"
    with (
        dask_cluster(tmp_path, 2) as (address, _, workers),
        started(*TURBGEN, *command, "--out", out, "--scheduler", address) as process,
    ):
        wait_for_frames(process, out, FRAMES // 4)
        workers[0].kill()
        assert not (out / SET / "manifest.json").exists()
        printed = process.communicate(timeout=120)[1]

    assert process.returncode == 0, printed
    assert snapshot(out) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("victim", "message"), [(0, "was lost"), (1, "workers keep dying")])
def test_a_failing_dask_cluster_gives_a_message_and_no_hang(
    job, tmp_path, monkeypatch, victim, message
):
    command, expected = job
    out = tmp_path / "out"
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with (
        dask_cluster(tmp_path, 1) as (address, scheduler, workers),
        started(*TURBGEN, *command, "--out", out, "--scheduler", address) as process,
    ):
        wait_for_frames(process, out, 5)
        [scheduler, *workers][victim].kill()
        printed = process.communicate(timeout=60)[1]

    assert message in printed
    assert "Traceback" not in printed, printed
    assert_resumes(command, out, expected)
