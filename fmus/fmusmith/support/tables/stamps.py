"""Dates and times of day, as seconds from the first of them."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fmusmith.support.errors import InputError

if TYPE_CHECKING:
    import polars as pl

DAY = 86400.0
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|[a-z]{3,9})[-/. ]\d\d(?:\d\d)?|[a-z]{3,9} \d\d?,? \d{4}"
_CLOCK = (
    r"(?P<first>\d{1,4}):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d|60))?(?:[.,](?P<decimals>\d+))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
STAMP = re.compile(rf"(?i)^(?P<date>{_DATE})?(?:(?:^|[t_ ]|, | +){_CLOCK})?$")
DAY_FIRST = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%d %m %y")
MONTH_FIRST = (*DAY_FIRST[:-2], "%m %d %Y", "%m %d %y")
Numbers = NDArray[np.float64]


def is_stamp(cell: str) -> bool:
    return bool(cell and STAMP.match(cell))


def seconds_of(stamps: "pl.Series", form: str, place: Callable[[int], str]) -> Numbers:
    """`form` is what the header has for a unit, such as mm:ss; `place` gives a row's place in the file."""
    import polars as pl

    def refuse(row: int, cause: str, remedy: str = "write it as 2026-01-31 14:05:00.5") -> InputError:
        return InputError(f'{place(row)}: "{stamps[row][:80]}" {cause}; {remedy}')

    def numbers(texts: "pl.Series") -> Numbers:
        return texts.cast(pl.Float64, strict=False).fill_null(0.0).to_numpy()

    parts = stamps.str.to_lowercase().str.extract_groups(STAMP.pattern).struct.unnest()
    has_date, has_clock, has_three = (parts[name].is_not_null().to_numpy() for name in ("date", "first", "third"))
    if (odd := (has_date != has_date[0]) | ~(has_date | has_clock)).any():
        raise refuse(int(odd.argmax()), "is no time like the first", "write all the times alike")
    first, second, third = (numbers(parts[name]) for name in ("first", "second", "third"))
    has_decimals = parts["decimals"].is_not_null().any()
    is_minutes = not has_three.any() and (has_decimals or form.lower().endswith(":ss"))
    if not (has_date[0] or has_three.any() or is_minutes or form.lower().endswith(":mm") or parts["half"][0]):
        raise refuse(0, "could be hours or minutes", "write hh:mm:ss, or end the column's name with [mm:ss] or [hh:mm]")
    half = parts["half"].fill_null("").to_numpy()
    hours = np.where(half == "", first, first % 12 + 12 * (half == "pm"))
    zone = 3600 * numbers(parts["zone_hours"]) + 60 * numbers(parts["zone_minutes"])
    whole = 60 * first + second if is_minutes else 3600 * hours + 60 * second + third
    whole = whole - np.where(parts["sign"].fill_null("").to_numpy() == "-", -zone, zone)
    decimals = numbers("0." + parts["decimals"])
    if not has_date[0]:
        # A clock starts again at midnight, and a stopwatch that starts at 00: already counts from the run's start.
        period = 3600.0 if is_minutes else DAY
        whole = whole + period * np.cumulative_sum(np.diff(whole) < -period / 2, include_initial=True)
        if first[0] == 0:
            return np.asarray(whole + decimals)
        return np.asarray(whole - whole[0] + (decimals - decimals[0]))

    dates = parts["date"].unique(maintain_order=True).to_list()
    rows = parts["date"].replace_strict(dates, range(len(dates))).to_numpy()
    orders = (DAY_FIRST,) if "." in dates[0] else (DAY_FIRST, MONTH_FIRST)
    days = [np.array([_day(date, formats) for date in dates])[rows] for formats in orders]
    readings = [DAY * (day - day[0]) + (whole - whole[0]) + (decimals - decimals[0]) for day in days]
    if len(dates) == 1 and np.isfinite(days).any():
        return np.asarray(whole - whole[0] + (decimals - decimals[0]))
    if not (valid := [times for times in readings if np.isfinite(times).all()]):
        raise refuse(max(int(np.isnan(day).argmax()) for day in days), "is no date")
    valid = [times for times in valid if (np.diff(times) >= 0).all()] or valid[:1]
    if (differs := valid[0] != valid[-1]).any():
        raise refuse(int(differs.argmax()), "could have the day or the month first")
    return np.asarray(valid[0])


def _day(date: str, formats: tuple[str, ...]) -> float:
    for form in formats:
        try:
            return datetime.strptime(re.sub(r"[-/., ]+", " ", date), form).toordinal()
        except ValueError:
            continue
    return np.nan
