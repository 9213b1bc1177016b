"""Results as plain records, for a DataFrame, and as a table in Jupyter."""

from abc import ABC, abstractmethod
from html import escape
from typing import Any

Row = dict[str, Any]
"""Column names with strings, numbers, booleans or None."""

_MAX_ROWS_SHOWN = 200


class Tabular(ABC):
    """A result that can be laid out as one table."""

    @abstractmethod
    def records(self) -> list[Row]:
        """One flat dict a row, as `pandas.DataFrame` takes them."""

    def _repr_html_(self) -> str:
        return html_table(self.records())


def html_table(rows: list[Row]) -> str:
    """A row may lack some of the columns. All text is escaped."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = ["<tr>" + "".join(f"<th>{escape(name)}</th>" for name in columns) + "</tr>"]
    for row in rows[:_MAX_ROWS_SHOWN]:
        lines.append("<tr>" + "".join(f"<td>{_cell(row.get(name))}</td>" for name in columns) + "</tr>")
    if len(rows) > _MAX_ROWS_SHOWN:
        lines.append(f'<tr><td colspan="{len(columns)}">records() gives all {len(rows)} rows</td></tr>')
    # The classes keep the MathJax of a notebook from typesetting text between dollar signs.
    return '<table class="tex2jax_ignore mathjax_ignore">' + "\n".join(lines) + "</table>"


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else escape(str(value))
