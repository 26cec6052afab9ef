"""`Coding` turns the user's items and attributes into binary columns, and results back into the user's terms.

The engines fit binary attributes to binary columns and know of nothing else. Richer tests are written exactly so:

    partial credit    An item becomes a chain of columns, one for each step, such as "I1 step 2".
    options           An item becomes a chain of its right answer, "I1", and its wrong options, such as "I1 option B".
    levels            An attribute becomes binary attributes such as "A1>=1" and "A1>=2", each a prerequisite of the
                      next. An item needs the one for its level, as in the pG-DINA of Chen and de la Torre (2013).
    occasions         Every column and attribute recurs at each occasion, as in "I1 at post" and "A1 at post".

No code outside this package builds or parses such names. Here an *item* and an *attribute* are the user's, a *row* is
one of the user's Q, and a *column* and a *binary attribute* are what the engines see. There are J columns and K binary
attributes. `Coding` is built in three layers, each of which extends the one before:

    user_q.py         `UserQ` holds the test in the user's terms, with the definition that is saved.
    columns.py        `BinaryColumns` derives the columns and the binary attributes, and finds them by the user's names.
    results.py        `Coding` puts tables and profiles back into the user's terms.
"""

from dcm.data.coding.columns import OptionColumn, option_name, step_name
from dcm.data.coding.results import BETWEEN_NAMES, Coding
from dcm.data.coding.user_q import MAX_LEVEL

__all__ = ["BETWEEN_NAMES", "MAX_LEVEL", "Coding", "OptionColumn", "option_name", "step_name"]
