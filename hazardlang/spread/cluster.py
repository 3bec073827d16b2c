"""Where tasks run: on a `distributed` cluster, or on Dask's own scheduler for one machine."""

from __future__ import annotations

import pickle
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

import dask
import distributed
from threadpoolctl import threadpool_limits

from hazardlang.diagnostics import Diagnostic, FitError, UsageError

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60


class Runner(Protocol):
    shuffle_method: str

    def compute(self, tasks: Sequence[Any]) -> list[Any]: ...

    def keep(self, tasks: Sequence[Any]) -> tuple[list[Any], object]:
        """Tasks that give the same results without the work, for as long as the second value lives."""


def choose_runner(address: str | None) -> Runner:
    if address is not None:
        return _connect(address)
    try:
        client = distributed.Client.current()
    except ValueError:
        return OneMachine()
    return Cluster(client)


def _connect(address: str) -> Cluster:
    try:
        distributed.comm.get_address_host_port(distributed.comm.normalize_address(address), strict=True)
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(
            Diagnostic(
                f'no Dask scheduler answers at "{address}": {error}',
                "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786",
            )
        ) from None
    with ExitStack() as stack:
        stack.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            cause = f"the scheduler at {address} has had no worker for {_WORKER_SECONDS} seconds"
            raise UsageError(Diagnostic(cause, f"start some: dask worker {address}")) from None
        cluster = Cluster(client)
        weakref.finalize(cluster, stack.pop_all().close)
    return cluster


class Cluster:
    """Workers hold what is kept, and spill it to disk. The scheduler redoes whatever a lost one held."""

    shuffle_method = "p2p"

    def __init__(self, client: Any) -> None:
        self._client = client
        own = version("hazardlang")
        with self._watching():
            found = client.run(version, "hazardlang", on_error="return")
        for worker, theirs in found.items():
            if isinstance(theirs, str | ImportError) and theirs != own:
                has = f"hazardlang {theirs}" if isinstance(theirs, str) else "no hazardlang"
                mend = f"install hazardlang {own} on the scheduler and on every worker"
                raise UsageError(Diagnostic(f"the worker at {worker} has {has}", mend))

    def compute(self, tasks: Sequence[Any]) -> list[Any]:
        with self._watching():
            return [*self._client.compute([*tasks], sync=True)]

    def keep(self, tasks: Sequence[Any]) -> tuple[list[Any], object]:
        with self._watching():
            return self._client.persist([*tasks]), None

    @contextmanager
    def _watching(self) -> Iterator[None]:
        if self._client.status != "running":
            mend = "keep the client open while the fit is in use, or fit again"
            raise FitError(Diagnostic("the connection to the cluster that holds the rows is closed", mend))
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                yield
        except distributed.KilledWorker:
            raise FitError(
                Diagnostic(
                    "one partition killed every worker that took it up, most likely by using all its memory",
                    "use smaller partitions, or give each worker more memory or fewer threads",
                )
            ) from None
        except (CancelledError, distributed.comm.CommClosedError) as error:
            mend = "see the scheduler's log; it needs hazardlang installed, as the workers do"
            raise FitError(Diagnostic(f"the cluster gave up the work: {error}", mend)) from None


class OneMachine:
    """What is kept goes to a private folder, as the rows may be more than memory holds."""

    shuffle_method = "disk"

    def compute(self, tasks: Sequence[Any]) -> list[Any]:
        with threadpool_limits(1, user_api="blas"):
            return [*dask.compute(*tasks)]

    def keep(self, tasks: Sequence[Any]) -> tuple[list[Any], object]:
        folder = _Folder()
        files = [folder.path / str(k) for k in range(len(tasks))]
        self.compute([dask.delayed(_store)(*pair) for pair in zip(tasks, files, strict=True)])
        return [dask.delayed(_fetch)(file) for file in files], folder


class _Folder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="hazardlang-", dir=dask.config.get("temporary-directory")))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def _store(value: object, file: Path) -> None:
    with file.open("wb") as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


def _fetch(file: Path) -> object:
    with file.open("rb") as stream:
        return pickle.load(stream)
