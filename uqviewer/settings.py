"""A site's settings: its model and profile, its structures' names, and its DICOM partners."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from uqviewer.criteria import AcceptanceCriteria
from uqviewer.documents import Document
from uqviewer.errors import UQViewerError
from uqviewer.formats.goals import checked_goal
from uqviewer.formats.output import staged
from uqviewer.imaging.derived import derivation_order
from uqviewer.imaging.structures import ROI_TYPES, structure_name
from uqviewer.network_settings import AETitle, Certificates, Destination, Listener, listed
from uqviewer.review_settings import DerivedEntry, ReviewRules, StructureName, TemplateEntry

SITE_FILE = "site.json"


def _roi_type(typed: str) -> str:
    if (kind := typed.strip().upper()) not in ("", *ROI_TYPES):
        raise ValueError(f"a type is one of {', '.join(ROI_TYPES)}")
    return kind


def _key(name: str) -> str:
    return name.strip().casefold()


Goals = Annotated[tuple[Annotated[str, AfterValidator(checked_goal)], ...], BeforeValidator(listed)]


class Style(Document):
    """How one structure is exported. What is left empty keeps its default."""

    name: Annotated[str, AfterValidator(structure_name)] = ""
    colour: str = Field(default="", pattern="^(#[0-9a-fA-F]{6})?$")
    type: Annotated[str, AfterValidator(_roi_type)] = ""
    #: Further names by which it is known in contours that are read.
    aliases: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()


class Site(Document):
    format_version: Literal[1] = 1
    #: UQViewer's own.
    ae_title: AETitle = "UQVIEWER"
    #: The commissioned model: a shipped name or a folder, or several for an ensemble.
    model: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    profile: Path | None = None
    acceptance: AcceptanceCriteria = Field(default_factory=AcceptanceCriteria)
    structures: dict[str, Style] = Field(default_factory=dict)
    #: Structures that every review starts with, beside the model's.
    template: dict[StructureName, TemplateEntry] = Field(default_factory=dict)
    derived: dict[StructureName, DerivedEntry] = Field(default_factory=dict)
    review: ReviewRules = Field(default_factory=ReviewRules)
    #: By structure, such as "V36Gy < 1 cc".
    goals: dict[str, Goals] = Field(default_factory=dict)
    receive: Listener = Field(default_factory=Listener)
    destinations: Annotated[tuple[Destination, ...], BeforeValidator(listed)] = ()
    tls: Certificates | None = None

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for names in (
            list(self.structures),
            list(self.template),
            list(self.derived),
            list(self.acceptance.structures),
            [style.name or key for key, style in self.structures.items()],
            [each.name for each in self.destinations if each.name],
        ):
            if len({name.strip().casefold() for name in names}) < len(names):
                raise ValueError("two structures or destinations share a name")
        return self

    @model_validator(mode="after")
    def _certificates_where_needed(self) -> Self:
        if not self.tls and (self.receive.tls or any(each.tls for each in self.destinations)):
            raise ValueError("TLS needs a certificate, its key and the trusted certificates")
        return self

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """The model, the profile, the inbox and certificates may be given relative to the file."""
        site, folder = super().read(path), Path(path).absolute().parent
        # A name that is no folder there is that of a shipped model.
        models = [str(folder / each) if (folder / each).is_dir() else each for each in site.model]
        tls = site.tls and {key: folder / file for key, file in site.tls}
        profile, inbox = (path and folder / path for path in (site.profile, site.receive.inbox))
        receive = site.receive.changed(inbox=inbox)
        return site.changed(model=models, profile=profile, receive=receive, tls=tls)

    @property
    def is_commissioned(self) -> bool:
        return bool(self.model or self.profile)

    def unknown_structures(self, known: Sequence[str]) -> list[str]:
        """The structures that these settings speak of, and that are not among `known`."""
        keys = set(map(_key, [*known, *self.template, *self.derived]))
        judged = [
            name for name in self.acceptance.structures if not self.structure_named(name, known)
        ]
        return [name for name in self.structures if _key(name) not in keys] + judged

    def require_structures(self, names: Sequence[str], others: Sequence[str] = ()) -> None:
        """Refuse settings that do not fit a model's structures. They may name `others` too."""
        if unknown := self.unknown_structures([*names, *others]):
            raise UQViewerError(
                f"The site settings name the structure {unknown[0]}, which the model does not "
                f"have; correct it to one of {', '.join(names)}."
            )
        self.require_recipes(names)
        owners: dict[str, str] = {}
        for name, aliases in self.aliases(self.starting_names(names)).items():
            for spelling in (self.style(name).name or name, *aliases):
                if (owner := owners.setdefault(_key(spelling), name)) != name:
                    raise UQViewerError(
                        f"The site settings call both {owner} and {name} {spelling}; "
                        "give each structure names of its own."
                    )

    def starting_names(self, names: Sequence[str]) -> list[str]:
        """A model's structures, and then those that the template and the recipes add."""
        listed = (name for name in self.template if not self.structure_named(name, names))
        return [*names, *{_key(name): name for name in (*listed, *self.derived)}.values()]

    def require_recipes(self, names: Sequence[str]) -> None:
        """Refuse derived structures that cannot be worked out from a model's structures."""
        known = self.starting_names(names)
        for name, recipe in self.derived.items():
            if self.structure_named(name, names):
                raise UQViewerError(
                    f"The site settings derive {name}, which the model draws; give the derived "
                    "structure another name."
                )
            for source in recipe.inputs:
                if not self.structure_named(source, known):
                    raise UQViewerError(
                        f"The site settings derive {name} from {source}, which is not one of "
                        f"{', '.join(known)}; correct the name, or add it to the template."
                    )
        derivation_order(
            {
                name: recipe.with_names(lambda source: self.structure_named(source, known) or "")
                for name, recipe in self.derived.items()
            }
        )

    def structure_named(self, typed: str, names: Sequence[str]) -> str | None:
        """Which of a model's structures is meant by its own name, the site's, or an alias."""
        own = [name for name in names if _key(name) == _key(typed)]
        aliases = self.aliases(list(names))
        found = own or [name for name in names if _key(typed) in map(_key, aliases[name])]
        return found[0] if found else None

    def style(self, structure: str) -> Style:
        styles = {key.strip().casefold(): style for key, style in self.structures.items()}
        return styles.get(structure.casefold(), Style())

    def aliases(self, structures: list[str]) -> dict[str, list[str]]:
        styles = {name: self.style(name) for name in structures}
        return {name: [*filter(None, [s.name, *s.aliases])] for name, s in styles.items()}

    def destination(self, typed: str | None) -> Destination:
        """By name or AE title, or as AE@HOST:PORT. With nothing typed, the only one."""
        known = [
            each
            for each in self.destinations
            if typed is None or typed.casefold() in (each.name.casefold(), each.ae_title.casefold())
        ]
        if len(known) == 1:
            return known[0]
        title, _, address = (typed or "").rpartition("@")
        host, _, port = address.rpartition(":")
        try:
            return Destination(ae_title=title, host=host.strip("[]"), port=int(port))
        except ValueError:
            names = "".join(f", or {each.name or each.ae_title}" for each in self.destinations)
            what = f"{typed} names no single destination" if typed else "No destination is chosen"
            raise UQViewerError(f"{what}; give AE@HOST:PORT{names}.") from None

    def edited(self, **values: object) -> Self:
        """As `changed`, for values that a person has typed."""
        try:
            return self.changed(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            key = next((str(part) for part in fault["loc"][::-1] if isinstance(part, str)), "site")
            reason = fault["msg"].removeprefix("Value error, ")
            raise UQViewerError(
                f"The setting {key} is not valid ({reason}); correct it."
            ) from error

    def save(self) -> None:
        """As this computer's settings."""
        with staged(data_folder(), overwrite=True) as scratch:
            self.write(scratch / SITE_FILE)


def data_folder() -> Path:
    return Path(os.environ.get("UQVIEWER_DATA") or user_data_path("UQViewer", appauthor=False))


def open_site(path: str | os.PathLike[str] | None = None) -> Site:
    """The settings at `path`, or else this computer's, or else the defaults."""
    own = data_folder() / SITE_FILE
    return Site.read(Path(path or own)) if path or os.path.lexists(own) else Site()
