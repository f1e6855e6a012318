import subprocess
import sys
import threading
import time

import pytest

from haarcade.errors import UsageError
from haarcade.threads import map_runs, map_threads, thread_count

LATE_THREAD = """
import sys, threading
import haarcade

def work():
    threading.main_thread().join()
    print(len(haarcade.Detector(threads=2).detect(sys.argv[1])) > 0)

threading.Thread(target=work).start()
"""


def meet(count):
    """A job that ends only once `count` threads are in it, and names its thread."""
    barrier = threading.Barrier(count, timeout=20)
    return lambda _: (barrier.wait(), threading.get_ident())[1]


def test_results_keep_their_order():
    assert map_threads(lambda job: job * 2, range(100), 3) == list(range(0, 200, 2))
    assert map_runs(lambda run: (run.start, run.stop), 5, 2, 2) == [(0, 2), (2, 4), (4, 5)]


def test_nested_calls_do_not_multiply_threads():
    def inner(_):
        time.sleep(0.002)
        return threading.get_ident()

    used = map_threads(lambda _: map_threads(inner, range(4), 4), range(8), 4)
    assert len({thread for threads in used for thread in threads}) <= 4


def test_nested_calls_use_the_threads_that_are_left():
    inner = meet(4)
    first, second = map_threads(lambda _: map_threads(inner, range(2), 4), range(2), 4)
    assert len({*first, *second}) == 4


def test_many_calls_reuse_the_same_helpers():
    map_threads(meet(3), range(3), 3)
    before = threading.active_count()
    for _ in range(300):
        map_threads(abs, range(3), 3)
    assert threading.active_count() <= before


def test_a_failure_is_raised_once_the_jobs_under_way_have_ended():
    together, ended, caller = meet(2), [], threading.get_ident()

    def work(job):
        if together(job) == caller:
            raise KeyError(job)
        time.sleep(0.05)
        ended.append(job)

    with pytest.raises(KeyError):
        map_threads(work, range(50), 2)
    assert len(ended) == 1


@pytest.mark.parametrize("threads", [0, 1025, 1.5, "2"])
def test_a_wrong_thread_count_is_named(threads):
    with pytest.raises(UsageError, match="threads"):
        thread_count(threads)


@pytest.mark.slow
def test_detect_works_in_a_thread_that_outlives_the_main_script(samples):
    command = [sys.executable, "-c", LATE_THREAD, samples / "hopper.jpg"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "True\n", done.stderr
