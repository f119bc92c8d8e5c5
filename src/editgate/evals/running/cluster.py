"""The same run over Dask, on workers that share no disk with the client."""

import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from editgate.agents import Agent, open_agent
from editgate.cases import Case
from editgate.errors import CheckError, UsageError
from editgate.evals.parallel import Pending, as_done
from editgate.evals.replay import Replayer
from editgate.evals.running.home import blank_repository
from editgate.evals.running.solve import Job, settings_of, solve
from editgate.evals.runs import Result
from editgate.workspace.git import Git

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120


class BaseTrees(distributed.WorkerPlugin):
    """The cases' base trees, with no history. The scheduler gives it to each worker that joins."""

    def __init__(self, replayer: Replayer, trees: Sequence[str], warm: bool) -> None:
        self.warm_on = trees[0] if warm and trees else None
        git = replayer.repo.git
        listed = "".join(f"{tree}\n" for tree in trees).encode()
        objects = git("rev-list", "--objects", "--stdin", stdin=listed) if listed else b""
        self.pack = git("pack-objects", "--quiet", "--stdout", stdin=objects)
        self.object_format = git.line("rev-parse", "--show-object-format")
        self.settings = {key: getattr(replayer, key) for key in ("policy", "python", "timeout")}
        self.name = f"editgate-{uuid.uuid4().hex}"

    def setup(self, worker: Any) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="editgate-", dir=worker.local_directory))
        self._lock = threading.Lock()
        self._replayer: Replayer | None = None

    def replayer(self) -> Replayer:
        """Unpacked by the first job, since `setup` would hold up the worker's heartbeat."""
        with self._lock:
            if self._replayer is None:
                repo = blank_repository(self._folder / "repo", self.object_format)
                Git(repo)("index-pack", "--stdin", stdin=self.pack)
                self._replayer = Replayer(repo, **self.settings)
                if self.warm_on:
                    Git(repo)("read-tree", "--reset", "-u", self.warm_on)  # to detect checks by
                    self._replayer.warm()
            return self._replayer

    def teardown(self, worker: Any) -> None:
        if self._replayer:
            self._replayer.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _solve_there(plugin_name: str, job: Job, agent: Agent | None) -> Result:
    plugin = distributed.get_worker().plugins[plugin_name]
    assert isinstance(plugin, BaseTrees)
    if not agent and not job.variant.is_control:
        agent = open_agent(settings_of(job.variant))  # with the worker's own keys
    return solve(plugin.replayer(), job, agent)


def on_cluster(
    address: str,
    replayer: Replayer,
    cases: Sequence[Case],
    jobs: Iterable[Job],
    agent: Agent | None,
    width: int | None,
    warm: bool,
) -> Iterator[Result]:
    """The job of a worker that dies is run again on another."""
    trees = {}
    for commit in {case.base.commit for case in cases if case.base.commit}:
        with suppress(UsageError):  # the worker will report it, for those cases alone
            trees[commit] = replayer.repo.tree(commit).id
    plugin = BaseTrees(replayer, sorted(set(trees.values())), warm)
    client = _connect(address)

    def submit(job: Job) -> Pending:
        base = job.case.base
        base = base.model_copy(update={"commit": trees.get(base.commit or "", base.commit)})
        sent = replace(job, case=job.case.model_copy(update={"base": base}))
        pending: Pending = client.submit(_solve_there, plugin.name, sent, agent, pure=False)
        return pending

    with client:
        client.register_plugin(plugin, name=plugin.name)
        try:
            for job, pending in as_done(submit, jobs, width or sum(client.nthreads().values())):
                try:
                    yield job.labelled(pending.result())
                except (distributed.KilledWorker, CancelledError, OSError) as error:
                    yield job.failed_to_run(error)
        finally:
            with suppress(Exception):  # a scheduler that is gone must not hide why the run ended
                client.unregister_worker_plugin(plugin.name)


def _connect(address: str) -> Any:
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CheckError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        client.close()
        raise CheckError(f"The Dask scheduler at {address} has no workers.") from None
    return client
