"""Each row of the table of shader capabilities has CPU ops, for each of its options and dtypes."""

import pytest

from shader_cases import ROWS, jobs_of
from testkit import coverage


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("row", ROWS or [None], ids=lambda row: row and row["capability"])
def test_row_works_with_each_option_and_dtype_in_each_family(winnow_path, row):
    with coverage.family_libraries(winnow_path) as libraries:
        for job in jobs_of(row):
            coverage.check(libraries, job)
