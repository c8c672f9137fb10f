"""Tables of numbers in CSV files, as people and spreadsheets save them."""

from fmusmith.tables.reading import read_table
from fmusmith.tables.table import Table

__all__ = ["Table", "read_table"]
