"""Fits on a real `distributed` cluster of worker processes, on this machine."""

import gc
import json
import os
import socket

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import hazardlang as hz
from hazardlang.cli import main
from hazardlang.spread import cluster as runners
from hazardlang.spread import problem, sources

WORKERS, MEMORY_LIMIT = 2, 700_000_000
WEIBULL = "param shape > 0\nH(t) = (t / exp(eta)) ^ shape\n"
PLAIN = WEIBULL + "linear eta: 1 + age + arm + site\n"
FRAILTY = (
    "linear eta: 1 + arm\nparam k > 0\nrandom z[ward] ~ Gamma(k, k)\nH(t) = t * z[ward] * exp(eta)\n"
    "observe time = time, event = event, cluster = hospital"
)


def start_cluster(folder, workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=MEMORY_LIMIT,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(folder),
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Libraries take up a third of so small a limit, and a worker that paused might never resume.
    never_pause = dask.config.set({"distributed.worker.memory.pause": False})
    with never_pause, start_cluster(tmp_path_factory.mktemp("workers"), WORKERS) as running:
        yield running
        gc.collect()  # a fit closes its own connection when it goes


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


def test_the_command_fits_a_folder_of_parquet_files(cluster, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_PARTITION_ROWS", 400)
    pq.write_to_dataset(pa.table(rows), tmp_path / "rows", partition_cols=["site"], row_group_size=200)
    (tmp_path / "model.haz").write_text(PLAIN)
    command = ["run", str(tmp_path / "model.haz"), str(tmp_path / "rows"), "--json"]
    spread, local = (
        json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
        for arguments in ([*command, "--scheduler", cluster.scheduler_address], command)
    )
    assert spread["rows"] == len(rows)
    assert spread["loglik"] == pytest.approx(local["loglik"], abs=1e-7)
    assert [*spread["parameters"]] == [*local["parameters"]]
    for name, expected in local["parameters"].items():
        assert spread["parameters"][name] == pytest.approx(expected, rel=1e-5)


def test_a_bad_row_is_named_by_its_file(cluster, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_PARTITION_ROWS", 400)
    rows.to_parquet(tmp_path / "a.parquet")
    rows.assign(age=rows.age.where(rows.index != 1233)).to_parquet(tmp_path / "b.parquet", row_group_size=200)
    with pytest.raises(hz.DataError, match=r"`age` is missing on 1 row: row 1234 \(b.parquet\)"):
        hz.compile(PLAIN).fit(tmp_path, scheduler=cluster.scheduler_address)


def test_a_fit_with_shuffled_groups_survives_the_loss_of_a_worker(client, rows, assert_same_fit, monkeypatch):
    killed, total = [], problem.ClusterProblem.total

    def kill_then_total(self, *arguments):
        if not killed:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            psutil.Process(killed[0]).kill()
        return total(self, *arguments)

    monkeypatch.setattr(problem.ClusterProblem, "total", kill_then_total)
    model = hz.compile(FRAILTY)
    found = model.fit(dd.from_pandas(rows, npartitions=4))
    client.wait_for_workers(WORKERS, timeout=60)
    assert killed[0] not in client.run(os.getpid).values()
    assert_same_fit(found, model.fit(rows))


def test_data_larger_than_the_memory_limit_of_the_workers(cluster, client, tmp_path):
    """Copies of one file have its estimates, and that many times its log-likelihood."""
    random, size, copies, names = np.random.default_rng(3), 100_000, 42, [f"x{k}" for k in range(20)]
    frame = pd.DataFrame(random.normal(size=(size, len(names))), columns=names)
    latent = np.exp(0.3 * frame.x0) * random.weibull(1.5, size)
    frame = frame.assign(time=np.minimum(latent, 1.5), event=1.0 * (latent < 1.5))
    assert copies * frame.memory_usage().sum() > MEMORY_LIMIT
    frame.to_parquet(tmp_path / "0.parquet", compression=None, use_dictionary=False)
    for k in range(1, copies):
        os.link(tmp_path / "0.parquet", tmp_path / f"{k}.parquet")

    model = hz.compile(WEIBULL + "linear eta: 1 + " + " + ".join(names))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hazardlang.spread.sample.SAMPLE_ROWS", 50_000)
        spread = model.fit(tmp_path, scheduler=cluster.scheduler_address)
    # The scheduler decides who holds what, so only some worker need have spilled.
    assert any(client.run(lambda dask_worker: len(dask_worker.data.disk)).values())
    one = model.fit(frame)
    assert spread.loglik == pytest.approx(copies * one.loglik, rel=1e-11)
    for name, expected in one.params.items():
        assert spread.params[name].estimate == pytest.approx(expected.estimate, abs=1e-6)
        assert spread.params[name].se == pytest.approx(expected.se / copies**0.5, rel=1e-5)


def test_a_fit_says_when_its_cluster_has_gone(cluster, rows):
    with Client(cluster):
        fit = hz.compile(PLAIN).fit(dd.from_pandas(rows, npartitions=2))
    with pytest.raises(hz.FitError, match="connection to the cluster"):
        fit.problem.likelihood()(np.zeros(fit.bound.ledger.size), 0)


def test_a_worker_with_another_version_is_refused(client, rows, monkeypatch):
    monkeypatch.setattr(client, "run", lambda *arguments, **options: {"tcp://127.0.0.1:1": "0.0.1"})
    with pytest.raises(hz.UsageError, match=r"has hazardlang 0\.0\.1"):
        hz.compile(PLAIN).fit(dd.from_pandas(rows, npartitions=2))


def test_a_scheduler_that_does_not_answer(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(runners, "_CONNECT_SECONDS", 0.3)
    rows.to_parquet(tmp_path / "rows.parquet")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "", "no-such-scheme://"):
            with pytest.raises(hz.UsageError, match="no Dask scheduler answers"):
                hz.compile(PLAIN).fit(tmp_path, scheduler=address)


def test_a_scheduler_without_workers(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(runners, "_WORKER_SECONDS", 0.2)
    rows.to_parquet(tmp_path / "rows.parquet")
    with start_cluster(tmp_path / "_workers", 0) as idle, pytest.raises(hz.UsageError, match="no worker"):
        hz.compile(PLAIN).fit(tmp_path, scheduler=idle.scheduler_address)


def test_only_frames_and_folders_go_to_a_cluster(cluster, rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv")
    for data in (rows, tmp_path / "rows.csv", dask.delayed(rows)):
        with pytest.raises(hz.UsageError, match="a Dask DataFrame or a folder of Parquet files"):
            hz.compile(PLAIN).fit(data, scheduler=cluster.scheduler_address)
