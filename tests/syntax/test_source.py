import pytest

from hazardlang import limits
from hazardlang.check import read_source
from hazardlang.diagnostics import ModelError

MODEL = '# Durée après “rechute”\nparam b\nH(t) = t * exp(b * (région == "Köln"))\n'


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, encoding, line_end):
    path = tmp_path / "m.haz"
    path.write_bytes(MODEL.replace("\n", line_end).encode(encoding))
    assert read_source(path).text == MODEL


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["H(t) = t\n", "param λ > 0\nH(t) = λ * t\n"])
def test_short_files_in_utf16(tmp_path, encoding, text):
    path = tmp_path / "m.haz"
    path.write_bytes(text.encode(encoding))
    assert read_source(path).text == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the model"),
        (b"PK\x03\x04\0\0\0\0\xff\xfe\x81", "not a text file"),
        (b"#" * (limits.MODEL_CHARACTERS + 1), "longer than the limit"),
        (b"1,2\n" * 1_000_000, "longer than the limit"),
    ],
    ids=["missing", "binary", "long", "data"],
)
def test_files_that_are_not_models(tmp_path, content, message):
    path = tmp_path / "m.haz"
    if content:
        path.write_bytes(content)
    with pytest.raises(ModelError, match=rf"m\.haz: error: .*{message}"):
        read_source(path)
