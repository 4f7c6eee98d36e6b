import os
import threading

import pytest

from dnoc_tf.common import runtime


def test_only_a_librarys_own_lines_are_dropped(capfd):
    with runtime.stderr_without(b"INFO:"):
        os.write(2, b"INFO: a delegate was made\nwarning: from another thread\n")
    assert capfd.readouterr().err == "warning: from another thread\n"


def test_a_failure_shows_every_line(capfd):
    with pytest.raises(ImportError), runtime.stderr_without():
        os.write(2, b"libcuda is missing\n")
        raise ImportError
    assert capfd.readouterr().err == "libcuda is missing\n"


def test_stderr_still_works_after_two_threads_load_models_at_once(capfd):
    second_is_in, first_has_left = threading.Event(), threading.Event()

    def second():
        with runtime.stderr_without(b"INFO:"):
            second_is_in.set()
            first_has_left.wait()

    thread = threading.Thread(target=second)
    with runtime.stderr_without(b"INFO:"):
        thread.start()
        second_is_in.wait(0.5)  # It comes in only if it does not wait for its turn.
    first_has_left.set()
    thread.join()
    os.write(2, b"error: a later one\n")
    assert capfd.readouterr().err == "error: a later one\n"
