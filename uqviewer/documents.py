"""Settings files (JSON or TOML), checked against a schema as they are read."""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from uqviewer.errors import UQViewerError, os_reason

PathLike = str | os.PathLike[str]
MAX_BYTES = 64 * 2**20
TYPED_BY_HAND = "typed by hand"
WINDOWS_PATH = re.compile(r'"([A-Za-z]:\\[^\\"][^"\n]*)"')
DECIMAL_COMMA = re.compile(r"[:=]\s*\"?(-?\d+,\d+)")


class Document(BaseModel):
    """An immutable value that refuses unknown keys, so that a typing error cannot pass unseen."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Keys may be in any letter case, with spaces or hyphens for underscores."""
        path, text = Path(path), read_text(Path(path), MAX_BYTES)
        try:
            if path.suffix.lower() == ".toml":
                content = tomllib.loads(text)
            else:
                content = json.loads(text, object_pairs_hook=_once_each)
            return cls.model_validate(content, context=TYPED_BY_HAND)
        except ValidationError as error:
            raise UQViewerError(_explained(error, path, text)) from error
        except (ValueError, RecursionError) as error:
            raise UQViewerError(f"{path} cannot be parsed ({error}); {_remedy(text)}.") from error

    def changed(self, **values: object) -> Self:
        """A checked copy with other values."""
        return self.model_validate({**dict(self), **values})

    def write(self, path: str | Path) -> None:
        Path(path).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @model_validator(mode="before")
    @classmethod
    def _with_our_spelling(cls, content: Any, info: ValidationInfo) -> Any:
        if info.context != TYPED_BY_HAND or not isinstance(content, dict):
            return content
        ours = {key: re.sub(r"[ -]", "_", key.strip().lower()) for key in content}
        spelt = _once_each(
            (ours[key] if ours[key] in cls.model_fields else key, value)
            for key, value in content.items()
        )
        # Other numbers may stand in quotes too.
        if str(spelt.get("format_version")).isdecimal():
            spelt["format_version"] = int(spelt["format_version"])
        return spelt


def read_text(path: Path, max_bytes: int) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise UQViewerError(
                f"{path} is over {max_bytes // 2**20} MiB, too large for its kind; check the path."
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UQViewerError(f"Cannot read {path} ({os_reason(error)}); check the path.") from error
    except UnicodeDecodeError as error:
        kind = "CSV UTF-8" if path.suffix.lower() in (".csv", ".xlsx", ".xls", ".ods") else "UTF-8"
        raise UQViewerError(f"{path} is not UTF-8 text; save it as {kind}.") from error


def _once_each(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    content = {}
    for key, value in pairs:
        if key in content:
            raise ValueError(f"{key} is given twice")
        content[key] = value
    return content


def _explained(error: ValidationError, path: Path, text: str) -> str:
    faults = error.errors()
    # A newer file has other faults too, and they would only mislead.
    for fault in faults:
        if fault["loc"] == ("format_version",) and fault["type"] == "literal_error":
            return (
                f"{path} has format version {fault['input']!r}, which this release does not "
                "know; update UQViewer."
            )
    # A misspelt key also leaves one missing, and it is the misspelling that has to be found.
    fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
    key = ".".join(map(str, fault["loc"])) or "its content"
    reason = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
    return (
        f"{path} is not valid at {key} ({reason.removeprefix('Value error, ')}); {_remedy(text)}."
    )


def _remedy(text: str) -> str:
    if path := WINDOWS_PATH.search(text):
        return f"correct the file, and write paths such as {path[1]} with / for each backslash"
    if comma := DECIMAL_COMMA.search(text):
        return f"correct the file, and write decimals such as {comma[1]} with a point"
    return "correct the file"
