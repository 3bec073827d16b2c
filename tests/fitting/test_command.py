"""Exit codes, streams, output files and interruption, through the command line."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from fitting.reference import EXAMPLES, cohort, data_of, weibull

from hazardlang.cli import main

MASTECTOMY = [str(EXAMPLES / "mastectomy_weibull.haz"), str(data_of("mastectomy_weibull"))]
FAILURES = [
    (weibull("1 +"), 1, None),
    (weibull("1 + absent"), 1, None),
    (weibull("1", "time = -time, event = event"), 1, None),
    (weibull("1 + x + (2 * x)"), 3, "not_identified"),
    (weibull("1 + z", "time = time, event = event and z"), 3, "no_maximum"),
]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(cohort()).to_csv("data.csv", index=False)

    def invoke(source, *options):
        Path("model.haz").write_text(source)
        return CliRunner().invoke(main, ["run", "model.haz", "data.csv", *options], catch_exceptions=False)

    return invoke


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_an_estimate_on_a_bound_is_an_answer(run):
    result = run("param s > 0\nparam k >= 3\nH(t) = (t / s) ^ k", "--json")
    assert (result.exit_code, result.stderr) == (0, "")
    assert strict(result.stdout)["status"] == "boundary"
    assert strict(result.stdout)["parameters"]["k"]["se"] is None


@pytest.mark.parametrize(("source", "code", "status"), FAILURES)
def test_a_failure_has_its_exit_code_and_names_the_place(run, source, code, status):
    result = run(source)
    assert (result.exit_code, result.stdout) == (code, "")
    assert result.stderr.startswith("model.haz:")
    assert "^" in result.stderr
    if status:
        assert strict(run(source, "--json").stdout)["status"] == status


@pytest.mark.parametrize("options", [["--method", "guess"], ["--level", "95"], ["--draws", "9"], ["--nope"]])
def test_wrong_usage(run, options):
    result = run(weibull(), *options)
    assert (result.exit_code, result.stdout) == (2, "")


def test_observe_overrides_the_model(run):
    result = run(weibull(), "--observe", "time = time, event = 1", "--json")
    assert strict(result.stdout)["events"] == 300


@pytest.mark.parametrize("source", [source for source, _, _ in FAILURES])
def test_a_failed_run_leaves_existing_outputs_intact(run, source):
    outputs = {"--save": "fit.json", "--html": "fit.html", "--plot": "fit.svg"}
    for name in outputs.values():
        Path(name).write_text("precious")
    assert run(source, *(word for pair in outputs.items() for word in pair)).exit_code in (1, 3)
    assert [Path(name).read_text() for name in outputs.values()] == ["precious"] * 3
    assert {path.name for path in Path().iterdir()} == {"data.csv", "model.haz", *outputs.values()}


def test_an_output_never_replaces_an_input(run):
    before = Path("data.csv").read_bytes()
    assert run(weibull(), "--save", "data.csv").exit_code == 2
    assert Path("data.csv").read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_ends_cleanly(tmp_path):
    saved = tmp_path / "fit.json"
    saved.write_text("precious")
    # A test run in the background inherits a shell's choice to ignore the signal.
    program = (
        "import signal; signal.signal(2, signal.default_int_handler); import hazardlang.cli as c; c.main()"
    )
    command = [sys.executable, "-c", program, "run", MASTECTOMY[0], "-", "--save", saved]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        # More than a pipe holds, so the write returns only once the command is under way.
        process.stdin.write(b"time,event,metastized\n" + b"5,1,no\n7,1,yes\n" * 100_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output, errors.strip()) == (130, b"", b"interrupted")
    assert saved.read_text() == "precious"


def test_fitting_loads_neither_pymc_nor_matplotlib():
    program = (
        "import sys, hazardlang; hazardlang.load(sys.argv[1]).fit(sys.argv[2]).summary(); print(*sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", program, *MASTECTOMY], capture_output=True, text=True, check=True
    )
    loaded = set(run.stdout.split())
    assert "hazardlang.fit" in loaded
    assert not loaded & {"pymc", "pytensor", "matplotlib"}
