import pytest

from dissensus.entropy import Sample
from dissensus.entropy.files import read_samples
from dissensus.foundation.errors import UserError


def read(tmp_path, rows):
    (tmp_path / "samples.csv").write_text(f"ID;Sample;logprob;tokens\n{rows}")
    return read_samples(tmp_path / "samples.csv")


def test_numbers_as_spreadsheets_and_pandas_write_them(tmp_path):
    expected = [Sample("None", -1.5, 4), Sample("", None, None)]
    assert read(tmp_path, "007;None;-1,5;4.0\n007;;nan;\n") == [("007", expected)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("q;a;n/a;1", "row 2: logprob must be a number, not 'n/a'"),
        ("q;a;inf;1", "row 2: logprob must be finite"),
        ("q;a;-1;1.5", "row 2: tokens must be a whole number"),
        ("", "no samples"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, rows)
