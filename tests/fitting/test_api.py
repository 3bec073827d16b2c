"""Promises of the Python API that no one stage keeps alone."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hazardlang as hz
from hazardlang.cli import main

ROOT = Path(__file__).parents[2]


def test_a_fit_can_be_sent_to_another_process():
    data = pd.read_csv(ROOT / "examples/data/mastectomy.csv")
    fit = hz.load(ROOT / "examples/mastectomy_weibull.haz").fit(data)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.to_dict() == fit.to_dict()
    assert copy.predict(data, "survival", at=[12]).equals(fit.predict(data, "survival", at=[12]))


def test_ids_may_mix_numbers_and_text():
    random = np.random.default_rng(0)
    ids = [str(k // 2) for k in range(80)]
    data = {"time": random.exponential(size=80), "event": 1, "id": ids}
    model = hz.compile("param rate > 0\nh(t) = rate", observe="cluster = id")
    renamed = model.fit({**data, "id": ["0a", "0a", *ids[2:]]})
    assert renamed.params["rate"].se == pytest.approx(model.fit(data).params["rate"].se)


def test_the_python_example_in_the_manual_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text("utf-8"), re.S)[1], {})
    assert "converged -156.45" in capsys.readouterr().out


def test_the_readme_shows_what_its_model_prints(monkeypatch):
    from click.testing import CliRunner

    monkeypatch.chdir(ROOT)
    model, output = re.findall(r"```\w*\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[:2]
    command, *shown = output.splitlines()
    result = CliRunner().invoke(main, command.split()[2:])
    assert model in (ROOT / command.split()[3]).read_text("utf-8")
    assert set(shown) - {"..."} <= set(result.output.splitlines())


def test_one_model_fits_data_with_other_levels_in_turn():
    source = "linear eta: 1 + arm\nh(t) = exp(eta)"
    model, time = hz.compile(source), np.arange(1.0, 7)
    for arms in ("AABBCC", "AABBBB", "BBBAAA", "BBCCCC"):
        data = {"time": time, "event": 1, "arm": [*arms]}
        assert model.fit(data).to_dict() == hz.compile(source).fit(data).to_dict()
