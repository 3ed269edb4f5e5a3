import multiprocessing
import queue
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.support.processes import KILLED, kill
from uqviewer.inference.messages import Failed, Finished, Progressed, Provisional
from uqviewer.inference.worker import Worker
from uqviewer.networks.folder import open_model

PATIENCE_S = 120


@pytest.fixture
def start():
    workers = []

    def start(model):
        replies = queue.Queue()
        workers.append(Worker(model, "cpu", replies.put))
        return workers[-1], replies

    yield start
    for worker in workers:
        worker.close()
    assert not multiprocessing.active_children()


def until(replies, wanted):
    seen = [replies.get(timeout=PATIENCE_S)]
    while not wanted(seen[-1]):
        seen.append(replies.get(timeout=PATIENCE_S))
    return seen


def ended(reply):
    return not isinstance(reply, Progressed | Provisional)


def test_cancelling_stops_the_run_and_the_worker_stays_warm(start, model, pelvis, prediction):
    worker, replies = start(model)
    pid = worker.pid
    worker.submit(pelvis)
    until(replies, lambda reply: reply.fraction > 0)
    worker.submit(None)
    worker.submit(pelvis)
    last = until(replies, ended)[-1]
    assert isinstance(last, Finished)
    assert worker.is_current(last)
    assert worker.pid == pid
    assert np.array_equal(last.prediction.labels, prediction.labels)
    assert not last.prediction.labels.flags.writeable

    again = worker.predict()
    assert not worker.is_current(last)
    assert until(replies, ended)[-1].id == again
    worker.load(None)
    worker.predict()
    assert "No scan is open" in until(replies, ended)[-1].message


def test_a_killed_worker_is_reported_and_replaced(start, model, pelvis):
    worker, replies = start(model)
    worker.submit(pelvis)
    until(replies, lambda reply: reply.fraction > 0)
    kill(worker.pid)
    failure = until(replies, ended)[-1]
    assert isinstance(failure, Failed)
    assert worker.is_current(failure)
    # The new process is given the scan that the old one had.
    worker.predict()
    assert isinstance(until(replies, ended)[-1], Finished)


def test_a_worker_that_dies_as_it_starts_is_reported_and_closes(start, model, pelvis):
    worker, replies = start(model)
    worker.submit(pelvis)
    kill(worker.pid)
    assert isinstance(until(replies, ended)[-1], Failed)
    worker.close()


def test_missing_weights_give_a_message_and_no_contour(start, model, pelvis, tmp_path):
    shutil.copy(model.folder / "model.json", tmp_path)
    worker, replies = start(open_model(tmp_path))
    worker.submit(pelvis)
    assert "Cannot read the model's weights" in until(replies, ended)[-1].message


def test_the_worker_ends_when_its_parent_is_killed():
    script = (
        "import os, threading\n"
        "from uqviewer.api import synthetic_pelvis\n"
        "from uqviewer.inference.worker import Worker\n"
        "from uqviewer.networks.folder import open_model\n"
        "worker = Worker(open_model(), 'cpu', lambda r: r.fraction and os.kill(os.getpid(), 9))\n"
        "worker.submit(synthetic_pelvis()[0])\n"
        "threading.Event().wait()\n"
    )
    # The children inherit the pipes, so this returns only when all of them have gone.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=PATIENCE_S)
    assert (done.returncode, done.stderr) == (KILLED, b"")
