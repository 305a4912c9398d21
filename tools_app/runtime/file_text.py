"""The text of a file that somebody has saved, such as a manifest or an OpenAPI document."""

from w3lib.encoding import read_bom


def decode(content: bytes) -> str:
    """It is UTF-8, unless it begins with a byte order mark. Raises ValueError, with words that follow "The file"."""
    encoding, _ = read_bom(content)
    try:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"isn't UTF-8 text at line {line:,}. Save it as UTF-8.") from None
