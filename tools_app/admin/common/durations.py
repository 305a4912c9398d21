from datetime import timedelta


def in_words(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    for unit, size, least in ("days", 86400, 2), ("h", 3600, 1.5), ("min", 60, 1.5), ("s", 1, 1):
        if seconds >= size * least:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"
