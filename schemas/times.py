"""Times: aware UTC datetimes everywhere, and microseconds since the epoch in the log."""

from datetime import UTC, datetime, timedelta

from turnlog.schemas.errors import InvalidInputError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(value: object, name: str = "timestamp") -> datetime:
    """Read a datetime or ISO 8601 text. No zone means UTC."""
    try:
        time = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
        if isinstance(time, datetime):
            return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)
    except (ValueError, OverflowError):
        time = None
    raise InvalidInputError(f"{name} must be an ISO 8601 time, such as 2026-06-02T09:30:00Z")


def from_micros(micros: int) -> datetime:
    return EPOCH + micros * _MICROSECOND


def to_micros(time: datetime) -> int:
    return (time - EPOCH) // _MICROSECOND
