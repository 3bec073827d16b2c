"""The commands on each page are run as written, and must print what the page shows."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]\d+)?")


def matches(shown, printed):
    """The last digit of a number may differ between machines."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    numbers = [[*map(float, NUMBER.findall(line))] for line in (shown, printed)]
    return numbers[0] == pytest.approx(numbers[1], rel=2e-3)


@pytest.mark.parametrize("page", ["tutorial-trial", "tutorial-reliability", "tutorial-churn", "compare"])
def test_a_page_does_what_it_says(page, command, examples, tmp_path):
    shutil.copytree(examples / "tutorials", tmp_path, dirs_exist_ok=True)
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / f"{page}.md").read_text("utf-8"), re.M | re.S)
    models = [path.read_text("utf-8") for path in tmp_path.glob("*.haz")]
    assert any(kind == "sh" for kind, _ in blocks)
    for kind, text in blocks:
        if kind == "sh":
            printed = []
            for line in text.replace("\\\n", " ").splitlines():
                program, *words = shlex.split(line)
                result = command(*words)
                assert (program, result.exit_code) == ("hazardlang", 0), result.stderr
                printed += result.stdout.splitlines()
                assert all(Path(word).stat().st_size for word in words if word.endswith((".png", ".html")))
        elif kind == "text":
            for shown in filter(None, text.splitlines()):
                assert any(matches(shown, line) for line in printed), shown
        elif kind == "python":
            exec(text, {})
        else:
            assert any(text in model for model in models)
