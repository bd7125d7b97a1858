from pathlib import Path

from tools import operators

DOCS = Path(__file__).parents[2] / "docs"


def test_the_list_of_operators_is_current():
    assert (DOCS / "operators.md").read_text() == operators.page(), "run ./dev operators"
