"""A study's results as text, and as the columns of a file."""

import math
from typing import Any

from lagsep.display import paragraphs, table
from lagsep.reproduce.study import Row, Study, distinct, label_names


def as_text(study: Study, rows: list[Row]) -> str:
    """Lay out one table for each measure."""
    parts = []
    for name, measure in study.measures.items():
        if not (own := [row for row in rows if row.measure == name]):
            continue
        names = label_names(own, study.across)
        columns = distinct(own, study.across)
        lines = []
        for labels, line in distinct(own, *names).items():
            cells = {(row.labels[study.across],): with_error(row.value, row.error) for row in line}
            lines.append([*labels, *(cells.get(at, "") for at in columns)])
        header = [*names, *(f"{study.across} {at}" if _numeric(at) else at for (at,) in columns)]
        body = table(header, lines, "<" * len(names) + ">" * len(columns))
        parts.append(f"{measure.title}\n{body}")
    return paragraphs(*parts)


def as_records(rows: list[Row]) -> list[dict[str, Any]]:
    """Give every row the same keys, with None for a label that it lacks or an unknown error."""
    names = label_names(rows)
    return [
        {
            "measure": row.measure,
            **{name: row.labels.get(name) for name in names},
            "value": row.value if math.isfinite(row.value) else None,
            "error": row.error if math.isfinite(row.error) else None,
            "runs": row.runs,
        }
        for row in rows
    ]


def with_error(value: float, error: float) -> str:
    """Round a value to the digits that its error supports."""
    if not error > 1e-9 * abs(value):
        return f"{value:.4g}"
    digits = min(max(0, -math.floor(math.log10(error / 2))), 6)
    return f"{value:z.{digits}f} ± {error:.{digits}f}"


def _numeric(label: object) -> bool:
    return isinstance(label, int | float)
