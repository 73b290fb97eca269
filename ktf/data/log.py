"""The one table that every reader ends in.

A log is a DataFrame with a fresh index. Each student's rows are together, in the order in which they were answered.

    student  str
    item     str
    skills   list of str, empty for an untagged answer
    correct  1, 0, or missing for a question that has not been answered yet
    time     a UTC instant, or missing
    class    str, optional
    bundle   str, optional: neighbouring rows of a student that share a bundle were answered together

Where a layout has no student ids, `log.attrs[NUMBERING]` holds a checksum of the file, so that student 1 of one file is
never taken for student 1 of another.
"""

import pandas as pd
import pyarrow as pa

DTYPES = {
    "student": "str",
    "item": "str",
    "skills": pd.ArrowDtype(pa.list_(pa.string())),
    "correct": "Int8",
    "time": "datetime64[us, UTC]",
}
NUMBERING = "numbering"
SKILL_NAMES = "skill_names"  # key in `log.attrs`: readable names for skill ids, where the source has them
