"""Tables of numbers in CSV files, as people and spreadsheets save them."""

from fmusmith.support.tables.reading import read_table
from fmusmith.support.tables.table import Table

__all__ = ["Table", "read_table"]
