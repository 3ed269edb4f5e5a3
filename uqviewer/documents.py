"""Settings files (JSON or TOML), checked against a schema as they are read."""

import json
import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from uqviewer.errors import UQViewerError, os_reason


class Document(BaseModel):
    """An immutable value that refuses unknown keys, so that a typing error cannot pass unseen."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, path: str | Path) -> Self:
        path = Path(path)
        parse = tomllib.loads if path.suffix.lower() == ".toml" else json.loads
        try:
            return cls.model_validate(parse(path.read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise UQViewerError(
                f"Cannot read {path} ({os_reason(error)}); check the path."
            ) from error
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("format_version",) and first["type"] == "literal_error":
                raise UQViewerError(
                    f"{path} has format version {first['input']}, which this release does not "
                    "know; update UQViewer."
                ) from error
            key = ".".join(map(str, first["loc"])) or "its content"
            raise UQViewerError(
                f"{path} is not valid at {key} ({first['msg']}); correct the file."
            ) from error
        except ValueError as error:
            raise UQViewerError(f"{path} cannot be parsed ({error}); correct the file.") from error

    def changed(self, **values: object) -> Self:
        """A checked copy with other values."""
        return self.model_validate({**dict(self), **values})

    def write(self, path: str | Path) -> None:
        Path(path).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
