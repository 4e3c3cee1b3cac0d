"""What all readers of text files share: numbered lines, and errors that name them."""

import math
from pathlib import Path


class TextFile:
    """The lines of a UTF-8 file, with or without a byte-order mark."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.error(line, "this is not UTF-8 text; save the file as UTF-8") from None
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from None
        self.lines = self.text.split("\n")

    def error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {problem}")

    def number(self, line: int, field: str, text: str, least: float = 0.0) -> float:
        """A finite number of at least `least`."""
        try:
            value = float(text)
        except ValueError:
            problem = f"must be a number, not {text.strip()[:40]!r}" if text.strip() else "is empty"
            raise self.error(line, f"{field} {problem}") from None
        if not math.isfinite(value):
            raise self.error(line, f"{field} must be finite, not {text.strip()}")
        if value < least:
            raise self.error(line, f"{field} must be at least {least:g}, not {text.strip()}")
        return value

    def whole(self, line: int, field: str, text: str) -> int:
        value = self.number(line, field, text)
        if not value.is_integer() or value > 2**53:
            raise self.error(
                line, f"{field} must be a whole number below 2**53, not {text.strip()}"
            )
        return int(value)
