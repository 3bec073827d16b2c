import re
from pathlib import Path

import pytest

from hazardlang.check import check
from hazardlang.diagnostics import ModelError, Source

TABLE = Path(__file__).with_name("bad_programs.txt").read_text(encoding="utf-8")
CASES = re.findall(r"^=== ([^\n]*)\n(.*?)^---\n(.*?)(?=^=== |\Z)", TABLE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(("program", "expected"), [pytest.param(*case[1:], id=case[0]) for case in CASES])
def test_message(program, expected):
    with pytest.raises(ModelError) as caught:
        check(Source("m.haz", program))
    messages = [
        f"{d.span.line}:{d.span.column} [{d.span.text}] {d.cause}\n    " + d.mend.replace("\n", " ")
        for d in caught.value.diagnostics
    ]
    assert "\n".join(messages) == expected.rstrip()
