"""The model, profile and site settings in use. Every front end gets them from `configure`."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from uqviewer.documents import PathLike, read_text
from uqviewer.errors import UQViewerError
from uqviewer.formats.output import staged
from uqviewer.networks.folder import (
    DEFAULT_MODEL,
    Model,
    ModelSource,
    open_model,
    shipped_names,
    source_of,
)
from uqviewer.networks.settings import ModelSettings
from uqviewer.settings import SITE_FILE, Site, data_folder, open_site
from uqviewer.triage.profile import Profile, open_profile
from uqviewer.triage.provenance import Provenance

#: A shipped name or a folder, or several for an ensemble.
Models = ModelSource | Sequence[ModelSource] | None
#: The default models of earlier releases. A site that began with one goes on with it.
EARLIER_DEFAULTS = ("prostate-t2",)
FIRST_MODEL_FILE = "first-model.txt"
REPLACED_SITE_FILE = "site-replaced.json"


@dataclass(frozen=True)
class Configuration:
    site: Site
    model: Model
    profile: Profile

    @property
    def provenance(self) -> Provenance:
        return Provenance.of(self.model.settings, self.profile)

    @property
    def departure(self) -> str:
        return departure_from(self.site, self.model.settings, self.profile)

    def beside(self, model: Models, profile: PathLike | None) -> "Configuration | None":
        """Another to compare this with, if either is given."""
        if model and profile is None and open_model(model) == self.model:
            # The site's profile would only be compared with itself.
            return Configuration(self.site, self.model, open_profile(self.model))
        if not model and profile is not None and self._is_made_for(Path(profile)):
            return Configuration(self.site, self.model, open_profile(self.model, profile))
        return configure(model, profile, self.site) if model or profile is not None else None

    def _is_made_for(self, profile: Path) -> bool:
        return Profile.read(profile).model_sha256 == self.model.settings.weights_sha256


def configure(
    model: Models = None, profile: PathLike | None = None, site: Site | PathLike | None = None
) -> Configuration:
    """What the site settings name, with `model` and `profile` in its place where they are given.

    A profile without a model selects the weights that it was made for. A model without a profile
    gets the site's profile if that was made for it, and otherwise its own.
    """
    site = site if isinstance(site, Site) else open_site(site)
    if profile is None and site.profile:
        made_for = _read_site_profile(site.profile).model_sha256
        if not model or open_model(model).settings.weights_sha256 == made_for:
            model, profile = model or site.model, site.profile
    if profile is not None and not model:
        chosen = _model_for(Profile.read(Path(profile)), site)
    else:
        chosen = open_model(model or site.model or _default_model())
    require_site_fits(site, chosen.settings)
    return Configuration(site, chosen, open_profile(chosen, profile))


def departure_from(site: Site, model: ModelSettings, profile: Profile) -> str:
    """A sentence on how these differ from what the site commissioned, or "" if they do not.

    A site that has commissioned nothing has nothing to depart from.
    """
    if not site.is_commissioned:
        return ""
    try:
        theirs = configure(site=site)
    except UQViewerError as error:
        return f"The commissioned model and profile cannot be opened. {error}"
    if theirs.model.settings != model:
        return f"This is not the commissioned model, which is {theirs.model.settings.name}."
    if theirs.provenance != Provenance.of(model, profile):
        return f"This is not the commissioned profile, which is {theirs.profile.title}."
    return ""


def model_in_use(model: Models = None, site: Site | PathLike | None = None) -> tuple[Model, Site]:
    """As `configure`, for work that needs no thresholds. The model may then lack a profile."""
    site = site if isinstance(site, Site) else open_site(site)
    chosen = open_model(model) if model else configure(site=site).model
    require_site_fits(site, chosen.settings)
    return chosen, site


def commission(
    model: Models = None, profile: PathLike | None = None, site: Site | PathLike | None = None
) -> Configuration:
    """Make these this computer's settings, so that everything uses them from now on."""
    is_replacing = site is not None
    site = site if isinstance(site, Site) else open_site(site)
    if not site.profile:
        # Settings that name no profile must not bring the factory thresholds back.
        with suppress(UQViewerError):
            earlier = open_site()
            if not site.model or open_model(site.model) == configure(site=earlier).model:
                site = site.changed(model=site.model or earlier.model, profile=earlier.profile)
    if model or profile is not None:
        # The earlier profile is being replaced, and may be the very thing that is broken.
        site = site.changed(profile=None if profile is None else Path(profile).resolve())
        site = site.changed(model=()) if model else site
        chosen = configure(model, profile, site).model
    else:
        chosen = configure(site=site).model
    site = site.changed(model=[source_of(each) for each in chosen.members or [chosen]])
    configuration = configure(site=site)
    if is_replacing:
        _keep_replaced_settings(site)
    site.save()
    return configuration


def require_not_commissioned(profile: Path) -> None:
    """Writing over the commissioned profile would put untested thresholds to use at once."""
    in_use = None
    # Settings that cannot be read put no profile to use.
    with suppress(UQViewerError):
        in_use = open_site().profile
    if in_use and profile.exists() and in_use.resolve() == profile.resolve():
        raise UQViewerError(
            f"{profile} is the commissioned profile; write the new one to another file, and "
            "commission that once it is tested."
        )


def _keep_replaced_settings(new: Site) -> None:
    """Running the same command twice must not lose the copy that the first run made."""
    with suppress(UQViewerError):
        if open_site() == new:
            return
    if (own := data_folder() / SITE_FILE).is_file():
        with staged(data_folder(), overwrite=True) as scratch:
            shutil.copyfile(own, scratch / REPLACED_SITE_FILE)


def require_site_fits(site: Site, model: ModelSettings) -> None:
    """The settings may also name structures of the site's own model, or of any shipped one."""
    names = _structure_names(model)
    others = []
    if site.unknown_structures(names):
        for source in (*site.model, *shipped_names()):
            with suppress(UQViewerError):
                others += _structure_names(open_model(source).settings)
    site.require_structures(names, others)


def _structure_names(model: ModelSettings) -> list[str]:
    return [structure.name for structure in model.structures]


def _read_site_profile(path: Path) -> Profile:
    try:
        return Profile.read(path)
    except UQViewerError as error:
        raise UQViewerError(
            f"The site settings name a profile that cannot be used. {error} To commission "
            "another, run `uqviewer use --profile FILE`."
        ) from error


def _model_for(profile: Profile, site: Site) -> Model:
    for model in _candidates(site):
        if model.settings.weights_sha256 == profile.model_sha256:
            return model
    raise UQViewerError(
        f"The profile {profile.name!r} was made for other weights than those of the site's model "
        "or a shipped one; name its model too."
    )


def _candidates(site: Site) -> Iterator[Model]:
    names = shipped_names()
    ensembles = (each for size in range(1, len(names) + 1) for each in permutations(names, size))
    for sources in (*filter(None, [site.model]), *ensembles):
        # Models with different structures form no ensemble.
        with suppress(UQViewerError):
            yield open_model(sources)


def _default_model() -> str:
    """The default that the site's first review used, so that an upgrade changes no contours."""
    defaults, note = {DEFAULT_MODEL, *EARLIER_DEFAULTS}, data_folder() / FIRST_MODEL_FILE
    if len(defaults) == 1:
        return DEFAULT_MODEL
    with suppress(UQViewerError):
        if (noted := read_text(note, 2**20).strip()) in defaults:
            return noted
    if name := _first_reviewed_with(defaults):
        # The store is slow to list, and its reviews may be deleted later.
        with suppress(UQViewerError), staged(note.parent, overwrite=True) as scratch:
            (scratch / note.name).write_text(name, encoding="utf-8")
    return name or DEFAULT_MODEL


def _first_reviewed_with(models: Iterable[str]) -> str | None:
    from uqviewer.review.store.store import Store

    names = {open_model(name).settings.weights_sha256: name for name in models}
    # A damaged store is reported where it is opened, and must not stop contouring.
    with suppress(UQViewerError):
        for review in sorted(Store().summaries(), key=lambda each: each.started):
            if not review.synthetic and review.model_sha256 in names:
                return names[review.model_sha256]
    return None
