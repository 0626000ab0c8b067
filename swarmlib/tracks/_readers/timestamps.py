"""Convert dates, times of day and durations to seconds, across midnight and time zones."""

import re

import numpy as np
import pandas as pd

from ..._utils.validation import FloatArray
from .columns import normalise_name, split_brackets
from .numerals import MISSING_VALUES, parse_numbers

HOUR = 3600
DAY = 24 * HOUR

_DATE = re.compile(
    r"\d{1,4}[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|[a-z]{3,9} \d\d?,? \d{4}", re.IGNORECASE
)
_DATE_NAME = re.compile("(utc|gmt|local|gps)?(date|day|datum|fecha)(utc|gmt|local)?")
_DAY_COUNT = r"(-?\d+) days?"
_TIMESTAMP = re.compile(
    r"^(?P<sign>-(?=\d+:))?(?P<date>[^:]*?)(?:[-+T ,_]*(?<![\d.])"
    r"(?P<first_field>\d+):(?P<second_field>[0-5]?\d)"
    r"(?::(?P<third_field>[0-5]?\d|60))?(?:[.,](?P<fraction>\d+))?"
    r"\s*(?:(?P<meridiem>[AaPp])\.?[Mm]\.?)?\s*(?P<zone>[A-Z]*(?:[-+]\d\d?(?::?\d\d)?)?))?$"
)
_UTC_OFFSET = re.compile(r"(?:Z|UTC|GMT)|(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?")
_COMPACT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
#: Substitutions, applied in order, that rewrite other spellings as `_TIMESTAMP` expects them.
_REPLACEMENTS_BY_PATTERN = {
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +": "",
    # C's ctime: Jan 31 23:59:59 2027
    r"(?i)^([a-z]{3}) +(\d\d?) (\d+:\S+(?: \S+)?) (\d{4})$": r"\2-\1-\4 \3",
    # Exif: 2027:01:31 23:59:59
    r"^(\d{4}):(\d\d):(\d\d) ": r"\1-\2-\3 ",
    # ISO 8601's basic format, and file names: 20270131T235959, 2027-01-31_23-59-59
    r"^((?:19|20)\d\d)-?(\d\d)-?(\d\d)[T_ -](\d\d)([-.:]?)(\d\d)\5(\d\d)": r"\1-\2-\3 \4:\6:\7",
    # SAS and Stata: 31Jan2027:23:59:59
    r"(?i)^(\d\d?)([a-z]{3})(\d{4})(:|\b)": r"\1-\2-\3 ",
    # 31. 01. 2027
    r"^(\d\d?)\. (\d\d?)\. (\d{4})": r"\1.\2.\3",
    # 23:59:59 31/01/2027
    r"^(\d\d?:[\d:.]+(?: ?[AaPp][Mm])?),? (\d+[-/.]\w+[-/.]\d+)$": r"\2 \1",
}

#: The search for a column's first value ends after this many rows, to bound its cost.
_PROBE_ROW_COUNT = 100
#: In seconds. With a longer step, a skipped hour cannot be distinguished from missing rows.
_MAX_STEP_FOR_DST_CHECK = HOUR / 4
#: A skipped hour makes an interval of one hour and one step. The excess allows for jitter.
_DST_GAP_STEPS = 1.5
#: Daylight saving time starts on a Sunday in these months, in one hemisphere or the other.
_DST_START_MONTHS = (3, 9, 10)
_DST_START_HOURS = range(1, 5)


def is_timestamp_column(column: pd.Series) -> bool:
    """Whether `column` contains dates, times of day or durations, and not plain numbers."""
    if column.dtype.kind in "mMbiuf":
        return column.dtype.kind in "mM"
    cell = _get_first_cell(column)
    return bool(re.search(rf"\d:\d|^{_DAY_COUNT}", cell) or _DATE.fullmatch(cell))


def find_dates(rows: pd.DataFrame, time_name: str) -> pd.Series | None:
    """Return the dates that belong to the column `time_name`, if `rows` has any."""
    names = [name for name in rows.columns.drop_duplicates(keep=False) if name != time_name]
    names_by_key = {normalise_name(split_brackets(name)[0]): name for name in names}
    if names_by_key.keys() >= {"year", "month", "day"}:
        date_components = {
            component: rows[names_by_key[component]] for component in ("year", "month", "day")
        }
        return pd.to_datetime(pd.DataFrame(date_components)).rename(names_by_key["day"])
    date_keys = sorted(filter(_DATE_NAME.fullmatch, names_by_key), key=lambda name: "day" in name)
    if date_keys:
        return rows[names_by_key[date_keys[0]]]
    index = list(rows).index(time_name)
    for name in rows.columns[max(index - 1, 0) : index + 2]:
        if name not in names or rows[name].dtype.kind in "biuf":
            continue
        if _DATE.fullmatch(_get_first_cell(rows[name]).removesuffix(" 00:00:00")):
            return rows[name]
    return None


def parse_timestamps(column: pd.Series, dates: pd.Series | None = None) -> pd.Series:
    """Return `column` as datetimes or timedeltas, on its `dates`. Plain numbers stay numbers."""
    if not is_timestamp_column(column):
        if dates is not None:
            _check_no_restart(column, dates)
        return _parse_compact_dates(column)
    if column.dtype.kind not in "mM":
        column = _parse_text(column, has_dates=dates is not None)
    if column.dtype.kind == "M":
        if column.dt.tz is None:
            _check_daylight_saving(column)
    elif dates is not None and dates.notna().any():
        days = _parse_days(dates.ffill())  # a spreadsheet may give each date once
        _check_daylight_saving((days + column).rename(column.name))
        column = (column + (days - days.min())).rename(column.name)
    return column


def convert_to_seconds(column: pd.Series, agent_indices: np.ndarray | None) -> FloatArray:
    """Return datetimes as seconds since the first, or timedeltas as seconds.

    `agent_indices` gives each row's agent. The order of an agent's rows shows any clock reset.
    """
    is_datetime = column.dtype.kind == "M"
    seconds = (column - column.min() if is_datetime else column).dt.total_seconds().to_numpy()
    if (
        agent_indices is None
        or np.isnan(seconds).any()
        or (is_datetime and column.dt.tz is not None)
    ):
        return seconds
    order = np.argsort(agent_indices, kind="stable")
    is_same_agent = np.diff(agent_indices[order]) == 0
    steps = np.diff(seconds[order])[is_same_agent]
    if (steps < 0).sum() > (steps > 0).sum() and np.median(steps) > -DAY / 2:  # in reverse order
        return convert_to_seconds(column[::-1], agent_indices[::-1])[::-1]
    _check_no_reset(column.name, steps)
    if is_datetime or seconds.min() < 0 or seconds.max() >= DAY:
        return seconds
    return seconds + DAY * _count_midnights(column.name, seconds, agent_indices, steps)


def _get_first_cell(column: pd.Series) -> str:
    cells = (str(cell).strip() for cell in column.dropna().head(_PROBE_ROW_COUNT))
    return _normalise_spelling(next((cell for cell in cells if cell not in MISSING_VALUES), ""))


def _normalise_spelling(cell: str) -> str:
    for pattern, replacement in _REPLACEMENTS_BY_PATTERN.items():
        cell = re.sub(pattern, replacement, cell)
    return cell.strip()


def _factorize_text(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return each row's code, or -1 if its cell is missing, and the text of each code."""
    codes, values = pd.factorize(column)
    texts = pd.Series([str(value).strip() for value in values], dtype=str)
    valid_mask = ~texts.isin(MISSING_VALUES).to_numpy()
    new_codes = np.append(np.where(valid_mask, valid_mask.cumsum() - 1, -1), -1)
    texts = texts[valid_mask].reset_index(drop=True)
    if len(texts) and _normalise_spelling(texts[0]) != texts[0]:  # it is slow, and seldom needed
        texts = texts.map(_normalise_spelling)
    return new_codes[codes], texts


def _parse_text(column: pd.Series, has_dates: bool) -> pd.Series:
    name = column.name
    codes, texts = _factorize_text(column)
    fields = texts.str.extract(_TIMESTAMP)
    is_dated = fields.date != ""
    is_duration = fields.date.str.fullmatch(_DAY_COUNT).any()
    invalid_mask = fields.date.isna() | ((is_dated != is_dated[0]) & ~is_duration)
    if invalid_mask.any():
        raise ValueError(
            f"the column {name} contains {texts[invalid_mask].iloc[0]!r}, which is not a time in "
            "the column's format. Write every time as 2027-01-31 23:59:59.5, or as 23:59:59.5."
        )
    seconds = _parse_times_of_day(name, fields, has_dates or is_dated.any())
    zones = fields.zone.dropna().unique()
    if len(zones) > 1:
        seconds -= fields.zone.map({zone: _parse_utc_offset(name, zone) for zone in zones})
    values = pd.to_timedelta((seconds * 1e9).round(), unit="ns")
    if is_duration:
        day_counts = fields.date.replace("", "0 days").str.extract(_DAY_COUNT)[0]
        values += pd.to_timedelta(day_counts.astype(float), unit="D")
    elif is_dated.any():
        values += _parse_days(fields.date.rename(name))
        values = values.dt.tz_localize("UTC") if any(zones) else values
    return pd.Series(values.array.take(codes, allow_fill=True), column.index, name=name)


def _parse_times_of_day(name: object, fields: pd.DataFrame, has_dates: bool) -> pd.Series:
    """Return the seconds in the groups of `_TIMESTAMP`. A date alone means its midnight."""
    first_field = fields.first_field.astype(float)
    second_field = fields.second_field.astype(float)
    fraction = ("0." + fields.fraction.fillna("0")).astype(float)
    third_field = fields.third_field.astype(float).fillna(0)
    is_afternoon = fields.meridiem.isin(["P", "p"])
    hours = first_field.where(fields.meridiem.isna(), first_field % 12 + 12 * is_afternoon)
    seconds = HOUR * hours + 60 * second_field + third_field + fraction
    has_two_fields = first_field.notna() & fields.third_field.isna() & fields.meridiem.isna()
    stated_format = split_brackets(str(name).lower())[1]
    if fields.fraction[has_two_fields].notna().any() or re.fullmatch(r"m+(in)?:s.*", stated_format):
        seconds = seconds.mask(has_two_fields, 60 * first_field + second_field + fraction)
    elif has_two_fields.any() and not has_dates and not re.fullmatch("h+:m+(in)?", stated_format):
        cell = ":".join(fields.loc[has_two_fields.idxmax(), ["first_field", "second_field"]])
        raise ValueError(
            f"the column {name} contains {cell!r}, which may be hours:minutes or minutes:seconds. "
            "Name the column 'time (hh:mm)' or 'time (mm:ss)'."
        )
    return seconds.fillna(0) * np.where(fields.sign.notna(), -1, 1)


def _parse_utc_offset(name: object, zone: str) -> float:
    if not (match := _UTC_OFFSET.fullmatch(zone)):
        raise ValueError(
            f"the column {name} mixes time zones, and {zone or 'no zone'!r} gives no UTC offset. "
            "Write every time in UTC, or with an offset such as +01:00."
        )
    offset = HOUR * int(match[2] or 0) + 60 * int(match[3] or 0)
    return -offset if match[1] == "-" else offset


def _parse_days(column: pd.Series) -> pd.Series:
    """Return the midnight of each date in `column`. A number counts days."""
    column = _parse_compact_dates(column)
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).dt.normalize()
    if column.dtype.kind in "iuf":
        return pd.to_datetime(column // 1 - column.min() // 1, unit="D")
    codes, texts = _factorize_text(column)
    texts = texts.str.replace(r"[ T]\d+:.*", "", regex=True)
    interpretations = _parse_date_orders(texts)
    if texts.nunique() == 1:  # a single date adds the same offset to every row
        interpretations = interpretations[:1] or [pd.Series(pd.Timestamp(0), texts.index)]
    if not interpretations:
        cell = next((text for text in texts if not _DATE.fullmatch(text)), texts.iloc[-1])
        raise ValueError(
            f"the column {column.name} contains {cell!r}, and no order of day, month and year "
            "matches all of its cells. Write each as a date such as 2027-01-31."
        )
    if any(not days.diff().equals(interpretations[0].diff()) for days in interpretations):
        raise ValueError(
            f"the column {column.name} contains dates such as {texts.iloc[0]!r}, whose order of "
            "day, month and year is ambiguous. Write them as 2027-01-31."
        )
    return pd.Series(interpretations[0].array.take(codes, allow_fill=True), column.index)


def _parse_date_orders(texts: pd.Series) -> list[pd.Series]:
    """Return `texts` as dates, once for each order of day, month and year that fits them all."""
    if texts.str.contains("[A-Za-z]{3}").all() and texts.str.contains(r"\d\D+\d").all():
        formats = ["mixed"]  # the month has a name
    elif texts.str.fullmatch(r"\d\d?\.\d\d?\.\d+").all():
        formats = ["%d-%m-%Y", "%d-%m-%y"]  # no locale with points puts the month first
    else:
        formats = ["%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"]
    texts = texts.str.replace("[/.]", "-", regex=True)
    interpretations = [
        pd.to_datetime(texts, format=date_format, errors="coerce") for date_format in formats
    ]
    return [days for days in interpretations if not days.hasnans]


def _parse_compact_dates(column: pd.Series) -> pd.Series:
    """Return integers such as 20270131235959 as datetimes, and any other column unchanged."""
    if column.dtype.kind not in "iuf":
        return column
    first_cells = column.array[:_PROBE_ROW_COUNT].dropna()
    cell = str(first_cells[0]).removesuffix(".0") if len(first_cells) else ""
    if not re.fullmatch(r"(19|20)\d+", cell):
        return column
    if len(cell) not in _COMPACT_FORMATS or (column.dropna() % 1).any():
        return column
    texts = column.astype("Int64").astype(str)
    datetimes = pd.to_datetime(texts, format=_COMPACT_FORMATS[len(cell)], errors="coerce")
    return datetimes if datetimes.count() == column.count() else column


def _check_no_restart(column: pd.Series, dates: pd.Series) -> None:
    """Reject numeric times that restart on a later date."""
    if dates.nunique() < 2:
        return
    times = pd.Series(parse_numbers(column), column.index)
    time_ranges = (
        times.groupby(dates, observed=True).agg(["min", "max"]).sort_values("min").dropna()
    )
    is_disjoint = (time_ranges["min"].to_numpy()[1:] > time_ranges["max"].to_numpy()[:-1]).all()
    texts = time_ranges.index.astype(str).to_series().str.replace(r"[ T]\d+:.*", "", regex=True)
    interpretations = (
        [time_ranges.index] if dates.dtype.kind in "iuf" else _parse_date_orders(texts)
    )
    is_chronological = not interpretations or any(
        days.is_monotonic_increasing for days in interpretations
    )
    if not (is_disjoint and is_chronological):
        raise ValueError(
            f"the column {column.name} restarts when {dates.name} changes. Keep the rows of "
            "one date, or write the date and time in one column."
        )


def _check_daylight_saving(datetimes: pd.Series) -> None:
    """Reject local times that skip exactly the hour in which daylight saving time may start."""
    distinct_times = pd.Series(datetimes.dropna().unique()).sort_values()
    steps = distinct_times.diff().dt.total_seconds()
    median_step = steps.median() if len(steps) > 1 else np.nan
    if not median_step <= _MAX_STEP_FOR_DST_CHECK:
        return
    for time in distinct_times[(steps > HOUR) & (steps <= HOUR + _DST_GAP_STEPS * median_step)]:
        is_on_hour = (time - time.floor("h")).total_seconds() < median_step
        is_sunday_night = time.day_name() == "Sunday" and time.hour in _DST_START_HOURS
        if is_on_hour and is_sunday_night and time.month in _DST_START_MONTHS:
            raise ValueError(
                f"the column {datetimes.name} skips the hour before {time}, as at the start of "
                "daylight saving time. Write the times with their UTC offsets, such as +01:00 or Z."
            )


def _check_no_reset(name: object, steps: FloatArray) -> None:
    """Reject a clock that is set back between an agent's rows, which are otherwise in order."""
    if (steps < 0).sum() >= (steps > 0).sum() / 2:
        return
    median_step = np.median(steps[steps > 0])
    causes_by_shift = {
        HOUR: "1 hour, as at the end of daylight saving time or in times that lack the hour",
        12 * HOUR: "12 hours, as in times that lack AM and PM",
    }
    for shift, cause in causes_by_shift.items():
        if (abs(steps[steps < 0] + shift - median_step) < median_step / 2).any():
            raise ValueError(
                f"the column {name} decreases by {cause}. Write complete times with their UTC "
                "offsets, such as 2027-01-31 23:59:59+01:00."
            )


def _count_midnights(
    name: object, seconds: FloatArray, agent_indices: np.ndarray, steps: FloatArray
) -> np.ndarray:
    """Return the day of each time of day, from 0. `steps` are between each agent's rows."""
    distinct_times = np.unique(seconds)
    gaps = np.diff(distinct_times, prepend=distinct_times[-1] - DAY)  # the first spans midnight
    is_ordered = (steps >= 0).all()
    if gaps.max() > DAY / 2 and not (is_ordered and (steps > DAY / 2).any()):
        # The recording is under 12 hours long, so it starts after the longest gap.
        return seconds < distinct_times[gaps.argmax()]
    if is_ordered:
        return np.zeros(len(seconds), int)
    # A longer recording needs rows in order: those of the table, or of agents that start together.
    for group_indices in (np.zeros_like(agent_indices), agent_indices):
        times_by_group = pd.Series(seconds).groupby(group_indices)
        row_steps = times_by_group.diff()
        is_midnight = row_steps <= -DAY / 2
        if (is_midnight == (row_steps < 0)).all() and times_by_group.first().nunique() == 1:
            days = is_midnight.groupby(group_indices).cumsum()
            if (seconds + DAY * days).groupby(agent_indices).diff().max() <= DAY / 2:
                return days.to_numpy()
    if (steps < -DAY / 2).sum() < (steps < 0).sum() and gaps[0] > 2 * gaps[1:].max():
        return np.zeros(len(seconds), int)  # unsorted rows of one day
    raise ValueError(
        f"the column {name} contains times of day, and the order of the rows does not show which "
        "are after midnight. Add a column of dates."
    )
