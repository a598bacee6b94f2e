"""Tasks that need Docker Compose: what their files may ask for, and what each attempt gets."""

import json

import pytest

from tests.support.cli import in_process
from tests.support.coding import CLASSIC, COMPOSE, write
from tests.support.needs import missing
from tests.support.sandboxes import episode_on, leftovers, on_backend, sh
from toolhall.host.records.errors import CannotFork, SandboxError
from toolhall.host.records.tasks import Source
from toolhall.host.sandbox import engine, owner, programs
from toolhall.tasks.terminal_bench import suite
from toolhall.tasks.terminal_bench.definition import Unsupported
from toolhall.tasks.terminal_bench.finding import read

STORE = """\
  store:
    build: store
    image: ${T_BENCH_TASK_DOCKER_NAME_PREFIX}__store
    container_name: the-store
    ports: ["8000:8000"]
    volumes: ["shelf:/srv/shelf"]
    healthcheck: {test: [CMD, bash, -c, ": </dev/tcp/localhost/8000"], interval: 200ms, retries: 200}
volumes:
  shelf: {name: one-for-all}
"""
CLIENT = COMPOSE.replace("    volumes:", "      - PRICE=$$5\n      - HOME\n    volumes:")
CLIENT += """\
      - shelf:/shelf
    tmpfs: ["/scratch:size=1m"]
    depends_on: {store: {condition: service_healthy}}
"""
GET = "python3 -c \"import urllib.request as u; print(u.urlopen('http://{}').read().decode(), end='')\""
TWO = CLASSIC | {
    "docker-compose.yaml": CLIENT + STORE,
    "client/Dockerfile": "FROM example.invalid/base:1\nWORKDIR /app\nCOPY --chmod=755 <<'EOF' /bin/ask\n#!/bin/sh\n"
    + GET.format("store:8000/$1")
    + "\nEOF\n",
    "store/Dockerfile": "FROM example.invalid/base:1\nWORKDIR /srv\nRUN <<EOF\necho Petrel >boat\nEOF\n"
    'CMD ["python3", "-m", "http.server", "8000"]\n',
    "solution.sh": "ask boat >/scratch/answer\n",
    "tests/test_outputs.py": 'def test_answer():\n    assert open("/scratch/answer").read() == "Petrel\\n"\n',
}


@pytest.fixture(autouse=True)
def compose():
    return programs.compose() or missing("needs Docker Compose: see .ci/prepare/sandboxes.sh")


def load(folder, files):
    (task,) = suite.load(Source("test", write(folder, files), servers={"sandbox": on_backend("docker")})).tasks
    return task


def remains():
    api, ours = engine.client(), {"label": f"{engine.LABEL}={owner.label()}"}
    return [*leftovers({"backend": "docker"}), *api.networks(filters=ours), *api.volumes(filters=ours)["Volumes"]]


@pytest.mark.slow
def test_two_services_a_tmpfs_and_heredocs_fail_untouched_and_pass_with_the_solution(tmp_path):
    offline = ["--set", f"servers.sandbox.images={{'*' = '{on_backend('docker')['images']['*']}'}}"]
    offline += ["--set", "servers.sandbox.network=false"]
    found = json.loads(in_process("check", "terminal-bench", "--data", write(tmp_path, TWO), *offline, "--json").stdout)
    assert (found["tasks"], found["reference_passed"], found["noop_passed"], found["skips"]) == (1, 1, 0, [])
    assert not remains()


@pytest.mark.slow
async def test_each_attempt_has_services_of_its_own_and_none_forks(tmp_path):
    task, options = load(tmp_path, TWO), on_backend("docker")
    async with episode_on(options) as one, episode_on(options) as other:
        for episode in (one, other):
            await episode.set_up(task)
        assert await sh(one, "echo mine >/shelf/note; " + GET.format("the-store:8000/shelf/note")) == "mine\n"
        assert await sh(other, "ls /shelf; ! ask shelf/note 2>/dev/null") == ""
        assert (await sh(one, "echo $PRICE $HOME; stat -fc %T /scratch")).split() == ["$5", "/root", "tmpfs"]
        assert "No space left" in await sh(one, "! head -c 2M /dev/zero >/scratch/large")

        api = engine.client()
        containers = [api.inspect_container(found["Id"]) for found in leftovers(options)]
        assert len(containers) == 4
        for container in containers:
            given = container["HostConfig"]
            assert (given["Memory"], given["PidsLimit"], bool(given["PortBindings"])) == (4096 * 2**20, 512, False)
            assert {mount["Type"] for mount in container["Mounts"]} == {"volume"}
        (first, second) = {name for container in containers for name in container["NetworkSettings"]["Networks"]}
        assert all(api.inspect_network(name)["Internal"] for name in (first, second))

        assert not await task.forks_whole(one)
        with pytest.raises(CannotFork, match="compose project"):
            await one.fork()
        assert await sh(one, "ask boat") == "Petrel\n"
    assert not remains()


@pytest.mark.slow
async def test_a_service_that_never_gets_healthy_is_the_sandboxs_error_and_leaves_nothing(tmp_path):
    sick = CLIENT + STORE.replace("localhost/8000", "localhost/1").replace("retries: 200", "retries: 1")
    async with episode_on(on_backend("docker")) as episode:
        with pytest.raises(SandboxError, match=r"(?s)services did not start.*unhealthy"):
            await episode.set_up(load(tmp_path, TWO | {"docker-compose.yaml": sick}))
        assert not remains()


@pytest.mark.slow
def test_the_networks_and_volumes_of_a_killed_host_are_swept(tmp_path):
    on_backend("docker")
    api, dead = engine.client(), f"{owner.label()}-ended"
    for label in (dead, owner.label()):
        api.create_network(f"swept-{label == dead}-{tmp_path.name}", labels={engine.LABEL: label})
        api.create_volume(labels={engine.LABEL: label})
    engine.sweep(api)
    theirs = {"label": f"{engine.LABEL}={dead}"}
    network, volume = remains()
    api.remove_network(network["Id"])
    api.remove_volume(volume["Name"])
    assert not api.networks(filters=theirs) + api.volumes(filters=theirs)["Volumes"]


def beside(service="", rest=""):
    return f"{COMPOSE}  side:\n    image: side\n    {service}\n{rest}"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        *(
            (beside(line), line.partition(":")[0])
            for line in (
                "privileged: true",
                "cap_add: [SYS_ADMIN]",
                "pid: host",
                "devices: [/dev/null]",
                "security_opt: [seccomp=unconfined]",
                "volumes_from: [container:other]",
                "env_file: ../outside",
                "extends: {file: ../outside, service: a}",
                "network_mode: host",
                "network_mode: container:other",
                "extra_hosts: ['host:host-gateway']",
            )
        ),
        (beside("<<: *more").replace("services:", "x-more: &more {env_file: ../outside}\nservices:"), "env_file"),
        (beside(rest="include: [../outside]"), "include"),
        (beside(rest="secrets: {a: {file: ../outside}}"), "secrets"),
        (beside("volumes: ['/srv:/srv:ro']"), "volume /srv:/srv"),
        (beside("volumes: ['./data:/data']"), "volume ./data:/data"),
        (beside("volumes: [{type: bind, source: '${T_BENCH_TASK_LOGS_PATH}/../..', target: /a}]"), "host's files"),
        (beside("volumes: ['v1:/a']", "volumes: {v1: {driver_opts: {type: none, o: bind, device: /srv}}}"), "a device"),
        (beside("volumes: ['v1:/a']", "volumes: {v1: {external: true}}"), "volumes.v1.external"),
        (beside("networks: [a]", "networks: {a: {external: true}}"), "networks.a.external"),
        (beside("networks: [a]", "networks: {a: {driver: macvlan}}"), "driver macvlan"),
        (beside("build: .."), "outside its own folder"),
        (beside("build: {context: client, network: host}"), "build.network"),
        (beside("environment: ['KEY=${HOME}']"), "variable HOME"),
        (beside("depends_on: [nobody]"), "Docker Compose cannot read.*nobody"),
    ],
)
def test_what_reaches_beyond_the_tasks_own_containers_is_refused_by_name(tmp_path, text, named):
    with pytest.raises(Unsupported, match=named):
        read(write(tmp_path, CLASSIC | {"docker-compose.yaml": text}))


def test_the_images_to_pull_are_those_of_every_service_that_is_not_built(tmp_path):
    write(tmp_path / "pair", CLASSIC | {"docker-compose.yaml": beside(rest="  built: {build: client}")})
    assert suite.images(Source("test", tmp_path, {})) == {"pair": ["side"]}


def test_without_compose_only_the_tasks_that_need_it_are_skipped_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "compose", lambda: None)
    assert read(write(tmp_path / "plain", CLASSIC)).project is None
    with pytest.raises(Unsupported, match=r"needs Docker Compose\. Install"):
        read(write(tmp_path / "two", TWO))


def test_a_change_to_any_service_makes_another_task_and_the_folders_place_does_not(tmp_path):
    first, moved, changed = (
        load(tmp_path / str(number) / "task", TWO | change).identity
        for number, change in enumerate([{}, {"tests/test_outputs.py": ""}, {"store/more": ""}])
    )
    assert first == moved != changed
