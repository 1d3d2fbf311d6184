import math
import pickle

import pytest

from clipshard.curation.condition import parse_condition
from clipshard.errors import UsageError


def failed_clauses(text, table):
    clauses, rows = (
        parse_condition(text),
        [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)],
    )
    return [next((each.text for each in clauses if not each.holds(row)), None) for row in rows]


TABLE = {"motion": [0.5, 0.0, 0.5, math.nan], "black": [0.0, 0.9, 0.2, 0.0], "has_audio": [True, False, True, False]}


def test_each_row_gets_the_first_clause_that_it_fails():
    assert failed_clauses("motion > 0.02 and\n  black < 0.1", TABLE) == [
        None,
        "motion > 0.02",
        "black < 0.1",
        "motion > 0.02",
    ]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("0.1 < black <= 0.2", [2]),
        ("not (black > 0.1 or motion == 0.5)", [3]),
        ("has_audio", [0, 2]),
        ("not has_audio", [1, 3]),
        ("has_audio == True and -black * 10 + 2 ** 2 > 3", [0]),
        ("black / motion > 1", [1]),
        ("black < 9 ** 9 ** 9", [0, 1, 2, 3]),
        (" or ".join(f"black == {n / 10}" for n in range(1, 100)), [1, 2]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_conditions_mean_what_they_do_in_python(text, kept):
    failed = failed_clauses(text, TABLE)
    assert [row for row, clause in enumerate(failed) if clause is None] == kept


def test_any_name_is_a_column():
    table = {"inf": [2, 2], "datetime": [0, 0], "größe": [1, math.nan]}
    assert failed_clauses("inf > 1 and datetime < 3 and größe > 0", table) == [None, "größe > 0"]


def test_a_condition_survives_pickling():
    assert pickle.loads(pickle.dumps(parse_condition("black < 1"))) == parse_condition("black < 1")


@pytest.mark.parametrize(
    "text",
    [
        *("", "black <", "black = 1", "abs(black) < 1", "black.real < 1", "black[0] < 1", "@black < 1", "1 < 2"),
        *("id == 'a'", "black in (1, 2)", "black + 1", "black < 1 & motion > 0", "(black > 1) + 1 > 0"),
        *("black < " + "-" * 100 + "1", "black < 1" + " and black < 1" * 200, "(" * 500 + "black" + ")" * 500),
    ],
    ids=lambda text: text[:20],
)
def test_all_else_is_refused(text):
    with pytest.raises(UsageError, match="keep"):
        parse_condition(text)
