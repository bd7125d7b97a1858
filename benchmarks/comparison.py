"""A table that sets Decant against the best of its rivals, in a measure where less is better."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.runtimes import DECANT
from benchmarks.timing import milliseconds, print_heading, print_row


@dataclass(frozen=True)
class Row:
    name: str
    amounts: Mapping[str, float]  # by contestant
    errors: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # of each kind

    @property
    def advantage(self) -> float:
        rivals = (amount for who, amount in self.amounts.items() if who != DECANT)
        return min(rivals) / self.amounts[DECANT]


@dataclass(frozen=True)
class Comparison:
    title: str
    rows: Sequence[Row]


def percentages(fractions: Iterable[float]) -> str:
    return " / ".join(f"{100 * fraction:.2f}" for fraction in fractions)


def compare(
    title: str, rows: Iterable[Row], unit: str = "ms", show: Callable[[float], str] = milliseconds
) -> Comparison:
    """Prints each row as soon as it is measured."""
    done: list[Row] = []
    for row in rows:
        if not done:
            amounts = (f"{who} {unit}" for who in row.amounts)
            errors = (f"{kind} %" for kind in row.errors)
            print_heading(title, "Model", *amounts, "Advantage", *errors)
        errors = (percentages(kind.values()) for kind in row.errors.values())
        print_row(row.name, *map(show, row.amounts.values()), f"{row.advantage:.2f}x", *errors)
        done.append(row)
    mean = statistics.geometric_mean(row.advantage for row in done)
    blanks = [""] * len(done[0].amounts)
    print_row("Geometric mean", *blanks, f"{mean:.2f}x", *[""] * len(done[0].errors))
    return Comparison(title, done)
