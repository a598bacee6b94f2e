"""A head and two worker nodes. test_ray.py runs this in a network namespace that has only loopback."""

import ipaddress
import itertools
import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager

import anyio
import psutil
import pytest

from tests.support.cli import COMMAND, toolhall
from tests.support.clusters import essence, raise_loopback, tries_to_leave
from tests.support.needs import ROOT
from tests.support.providers import serve_openai
from tests.support.stops import disturb
from tests.support.studies import attempts, counts_on, counts_once, numbered, run, task_number, write_study
from tests.support.walks import Billing, entry, write_walks
from toolhall import open_run
from toolhall.host.cluster.connection import kept_private

# Ray leaves files open, and warns of its own future.
pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.timeout(580)]

CONCURRENCY, TASKS = 4, 8
BODY = f"""[parallel]\nk = 3\nselectors = ["majority"]\nkeep_states = true
[sequential]\nbudgets = [900, 1100, 1300]\n[limits]\nturns = 30\nconcurrency = {CONCURRENCY}"""


class Gate:
    """A model that gives only so many more replies, and then keeps its callers waiting."""

    def __init__(self):
        self.changed, self.left, self.waiting, self.most = threading.Condition(), float("inf"), 0, 0

    def __call__(self, body):
        with self.changed:
            self.waiting += 1
            self.most = max(self.most, self.waiting)
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.left > 0, 200)
            self.left, self.waiting = self.left - 1, self.waiting - 1
        return counts_on(body) if task_number(body) % 2 else counts_once(body)

    def allow(self, replies):
        with self.changed:
            self.left = replies
            self.changed.notify_all()

    def wait_until_full(self):
        with self.changed:
            assert self.changed.wait_for(lambda: not self.left and self.waiting >= CONCURRENCY, 120)


@contextmanager
def cluster():
    raise_loopback()
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory() as folder, kept_private():
        os.environ.update(RAY_TMPDIR=folder, PYTHONPATH=os.pathsep.join([str(ROOT / "src"), str(ROOT)]))
        from ray.cluster_utils import Cluster

        nodes, small = Cluster(), {"object_store_memory": 80 * 2**20, "include_dashboard": False}
        try:
            nodes.add_node(num_cpus=0, no_monitor=True, **small)
            yield nodes, [nodes.add_node(num_cpus=1, **small) for _ in range(2)]
        finally:
            nodes.shutdown()


def stored(folder):
    with open_run(folder) as opened:
        return opened.stored_attempts(), opened.spent()["openai/scripted"]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def actors():
    return [p for p in psutil.process_iter(["cmdline"]) if "ray::Actor" in "".join(p.info["cmdline"] or ())]


def search_on(nodes, folder):
    folder.mkdir()
    with serve_openai(billing := Billing()) as server:
        study = write_walks(folder, server.base_url, 2, entry("beam", selector="pointwise", branches=2, every=1))
        toolhall("run", study, "--out", folder / "spread", "--ray", nodes.address)
        spread, billed = attempts(folder / "spread"), billing.total()
        alone = attempts(anyio.run(run, study))
    assert sum(one.usage.tokens for _, one, _ in spread) == billed
    assert [(one.answer, len(one.tree.nodes)) for _, one, _ in spread] == [(one.answer, 8) for _, one, _ in alone]
    with open_run(folder / "spread") as opened:
        _, attempt, messages = spread[0]
        assert opened.branch_messages(attempt, attempt.tree.submitted) == messages


def test_a_study_meets_its_cap_loses_a_node_and_its_driver_and_ends_as_in_one_process(tmp_path):
    gate, spread = Gate(), tmp_path / "spread"
    with cluster() as (nodes, workers), serve_openai(gate) as server:
        server.ids = itertools.count(10_000)
        study = write_study(tmp_path, server.base_url, numbered(TASKS), BODY)
        command = ["run", study, "--out", spread, "--ray", nodes.address]

        cap = 12_000
        assert "spending cap" in toolhall(*command, "--set", f"limits.run_tokens={cap}", code=1).stderr
        at_cap, spent = stored(spread)
        assert spent.requests == len(server.requests)
        assert cap <= spent.tokens < cap + CONCURRENCY * 1500

        gate.allow(20)
        with subprocess.Popen([*COMMAND, *map(str, command)], stderr=subprocess.PIPE, text=True) as driver:
            try:
                gate.wait_until_full()
                assert len({actor.ppid() for actor in actors()}) == 2
                listening = [c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN"]
                assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening), listening
                assert gate.most == CONCURRENCY

                nodes.remove_node(workers[0], allow_graceful=False)
                assert any("a worker is lost" in line for line in driver.stderr)
                before, _ = stored(spread)
                gate.allow(30)
                gate.wait_until_full()
            finally:
                driver.kill()
        assert 0 < at_cap < before < stored(spread)[0] < TASKS * 6
        eventually(lambda: not actors())
        gate.allow(float("inf"))

        toolhall(*command)
        alone = anyio.run(run, study)
        (tmp_path / "disturbed").mkdir()
        search_on(nodes, tmp_path / "search")
        disturb(tmp_path / "disturbed", 2, [signal.SIGKILL, "cap"], "--ray", nodes.address)
    assert essence(spread) == essence(alone)
    assert stored(spread)[0] == len(essence(alone)) == TASKS * 6
    assert tries_to_leave() == 0
