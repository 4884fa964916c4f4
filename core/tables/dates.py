"""Dates in their usual spellings. A date is the number YYYYMMDD, which sorts, and gives ages by subtraction."""

import contextlib
import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..arrays import Integers, Mask
from ..feedback import NULL_FEEDBACK, Feedback
from ..messages import DataError, Message
from .labels import Labels
from .parse_errors import raise_if_unparsed
from .words import letters

NO_DATE = 0
YEAR = 10_000
_EARLIEST, _LATEST = 1880, 2200
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
# What spreadsheets and databases show for an empty date.
_BLANKS = (18991230, 18991231, 19000101)
_TIME = re.compile(r"(?<=\d)(?:T|[ ,:]+|\s+at\s+)\d{1,2}:\d\d.*", re.IGNORECASE)
_ISO_WEEK = re.compile(r"([0-9]{4})[-_/ ]?W([0-9]{1,2})", re.IGNORECASE)
_RUN_OF_YEARS = re.compile(r"([0-9]{4}) ?[-–/] ?([0-9]{2}|[0-9]{4})")
_TOKEN = re.compile(r"\d+|[a-z]+")
_FILLER = re.compile(r"st|nd|rd|th|er|of|de|del|(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?")
_MONTHS = tuple(
    re.compile(starts)
    for starts in (
        "jan|ene|gen",
        "fe[bv]",
        "mar|mrz|maa|mrt",
        "a[pbv]r",
        "ma[yig]|mei",
        "jun|juin|giu",
        "jul|juil|lug",
        "aug|ago|aou",
        "se[pt]",
        "o[ckut]t",
        "nov",
        "d[ei][cz]",
    )
)


class Order(IntEnum):
    AUTOMATIC = 0
    DAY_FIRST = 1
    MONTH_FIRST = 2
    YEAR_FIRST = 3


_PLACES = {Order.DAY_FIRST: (2, 1, 0), Order.MONTH_FIRST: (2, 0, 1), Order.YEAR_FIRST: (0, 1, 2)}


@dataclass(frozen=True)
class Dates:
    days: Integers
    """YYYYMMDD, or NO_DATE."""
    is_vague: Mask
    """Only the year or the month was given, and its middle stands for it."""
    lacks_century: Mask

    @property
    def on_calendar(self) -> np.ndarray:
        """As numpy's days, with NaT for no date."""
        return to_datetime64(self.days)


def to_datetime64(days: Integers) -> np.ndarray:
    months = ((days // YEAR - 1970) * 12 + days // 100 % 100 - 1).astype("datetime64[M]")
    day_offsets = (days % 100 - 1).astype("timedelta64[D]")
    return np.where(days == NO_DATE, np.datetime64("NaT", "D"), months + day_offsets)


@dataclass(frozen=True)
class _Spelling:
    parts: tuple[str, ...] = ("", "", "")
    order: Order = Order.YEAR_FIRST
    """AUTOMATIC where the text alone does not show it."""
    is_vague: bool = False

    def year_month_day(self, order: Order) -> tuple[str, ...]:
        return tuple(self.parts[place] for place in _PLACES[self.order or order])

    def day(self, order: Order) -> int:
        year, month, day = self.year_month_day(order)
        if len(year) not in (2, 4) or max(len(month), len(day)) > 2:
            return NO_DATE
        this_year = datetime.date.today().year
        full_year = int(year) if len(year) == 4 else this_year - (this_year - int(year)) % 100
        try:
            number = as_number(datetime.date(full_year, int(month), int(day)))
        except ValueError:
            return NO_DATE
        return number if _EARLIEST <= full_year <= _LATEST and number not in _BLANKS else NO_DATE


def as_number(date: datetime.date) -> int:
    return date.year * YEAR + date.month * 100 + date.day


def as_date(number: int) -> datetime.date:
    return datetime.date(number // YEAR, number // 100 % 100, number % 100)


def read_dates(column: Labels, field: str, order: Order = Order.AUTOMATIC, feedback: Feedback = NULL_FEEDBACK) -> Dates:
    """Read a whole column in one order of day and month, and stop where it could be read in two."""
    column = column.rename_categories([_TIME.sub("", name).strip() for name in column.names])
    numbers = [number for name in column.names if (number := _whole_number(name))]
    are_serials = sum(len(number) == 5 and number != "99999" for number in numbers) > len(numbers) / 2
    spellings = [_spelling(name, are_serials) for name in column.names]
    order = order or _order_shown(spellings, column.names, field)
    days = np.array([spelling.day(order) for spelling in spellings], np.intp)
    is_blank = [not name.strip("09/-. ") or name[:4] in ("1899", "1900", "9999") for name in column.names]
    raise_if_unparsed(
        column,
        (days != NO_DATE) | np.array(is_blank, bool),
        "Many values of '{name}' cannot be read as dates, such as {values}. Check 'Order of day and month', or write "
        "them as in 2024-03-31.",
        field,
    )
    vague = np.array([spelling.is_vague for spelling in spellings], bool) & (days != NO_DATE)
    short = np.array([len(spelling.year_month_day(order)[0]) == 2 for spelling in spellings], bool)
    if are_serials:
        feedback.log_info(
            Message("The numbers in '{name}' are read as a spreadsheet's dates: 45292 is 2024-01-01.", name=field)
        )
    if vague.any():
        feedback.log_info(
            Message("Where '{name}' gives only a year or a month, its middle is taken as the day.", name=field)
        )
    return Dates(days[column.codes], vague[column.codes], short[column.codes])


def read_dates_in_any_order(column: Labels, field: str, order: Order = Order.AUTOMATIC) -> list[Integers]:
    """Each possible reading as YYYYMMDD: two if the order of day and month is ambiguous, none if there are no dates."""
    readings = []
    for candidate in [order] if order else [Order.AUTOMATIC, Order.DAY_FIRST, Order.MONTH_FIRST]:
        with contextlib.suppress(DataError):
            readings.append(read_dates(column, field, candidate).days)
            if candidate == Order.AUTOMATIC:
                break
    return [days for days in readings if days.any()]


def first_years(column: Labels, feedback: Feedback = NULL_FEEDBACK) -> Labels:
    """Where every date is a run of years, such as 2005/06 or 2000-2004, the first of each."""
    runs = [_RUN_OF_YEARS.fullmatch(name.strip()) for name in column.names if name.strip()]
    if len(runs) < 2 or not all(run and (len(run[2]) == 4 or int(run[2]) == (int(run[1]) + 1) % 100) for run in runs):
        return column
    feedback.log_info(
        Message("A date such as '{value}' is taken to start with its first calendar year.", value=max(column.names))
    )
    return column.rename_categories([name.strip()[:4] for name in column.names])


def _whole_number(text: str) -> str:
    found = re.fullmatch(r"([0-9]+)(?:[.,]0+)?|([0-9]{5})[.,][0-9]+", text)
    return found[1] or found[2] if found else ""


def _spelling(text: str, are_serials: bool) -> _Spelling:
    if number := _whole_number(text):
        return _from_number(number, are_serials)
    if week := _ISO_WEEK.fullmatch(text):
        with contextlib.suppress(ValueError):
            return _Spelling(tuple(str(datetime.date.fromisocalendar(int(week[1]), int(week[2]), 1)).split("-")))
    tokens = [token for token in _TOKEN.findall(letters(text)) if not _FILLER.fullmatch(token)]
    numbers = [token for token in tokens if token.isdecimal()]
    names = [token for token in tokens if not token.isdecimal()]
    months = [str(month) for month, starts in enumerate(_MONTHS, 1) if len(names) == 1 and starts.match(names[0])]
    if len(names) != len(months) or len(tokens) not in (2, 3):
        return _Spelling()
    year_leads = len(numbers[0]) == 4
    if len(tokens) == 2:
        month, year = sorted([*numbers, *months], key=len)
        return _Spelling((year, month, "15"), is_vague=True) if len(year) == 4 else _Spelling()
    if months:
        return _Spelling((numbers[0], months[0], numbers[1]), Order.YEAR_FIRST if year_leads else Order.DAY_FIRST)
    return _Spelling(tuple(numbers), Order.YEAR_FIRST if year_leads else Order.AUTOMATIC)


def _from_number(digits: str, are_serials: bool) -> _Spelling:
    if are_serials and len(digits) <= 5:
        return _Spelling(tuple(str(_SPREADSHEET_EPOCH + datetime.timedelta(int(digits))).split("-")))
    if len(digits) == 4:
        return _Spelling((digits, "7", "1"), is_vague=True)
    if len(digits) not in (7, 8):
        return _Spelling()
    digits = digits.zfill(8)
    # Read like this, a date that ends in its year would have a month of 19 or 20.
    if digits[4:6] <= "12":
        return _Spelling((digits[:4], digits[4:6], digits[6:]))
    return _Spelling((digits[:2], digits[2:4], digits[4:]), Order.AUTOMATIC)


def _order_shown(spellings: Sequence[_Spelling], texts: Sequence[str], field: str) -> Order:
    doubtful = {text: spelling for text, spelling in zip(texts, spellings) if not spelling.order}
    readings = {text: (each.day(Order.DAY_FIRST), each.day(Order.MONTH_FIRST)) for text, each in doubtful.items()}
    day_first = [text for text, (one, other) in readings.items() if one and not other]
    month_first = [text for text, (one, other) in readings.items() if other and not one]
    either = [text for text, (one, other) in readings.items() if one and other and one != other]
    if day_first and month_first:
        raise DataError(
            "'{name}' has the day first in '{one}', but the month first in '{other}'. Correct the dates, or choose "
            "the 'Order of day and month' to leave out those that do not fit it.",
            name=field,
            one=day_first[0],
            other=month_first[0],
        )
    if _may_lead_with_year(list(doubtful.values())) or (either and not (day_first or month_first)):
        raise DataError(
            "'{name}' holds dates such as '{value}', which can be read in more than one way. Choose the 'Order of "
            "day and month' under the advanced parameters.",
            name=field,
            value=(either or list(doubtful))[0],
        )
    return Order.MONTH_FIRST if month_first else Order.DAY_FIRST


def _may_lead_with_year(spellings: Sequence[_Spelling]) -> bool:
    """21/03/04 and 21/11/30 pass for days first, but it is the last number that varies as days do."""
    firsts, lasts = ({spelling.parts[place] for spelling in spellings} for place in (0, 2))
    return len(firsts) < len(lasts) and all(spelling.day(Order.YEAR_FIRST) for spelling in spellings)
