"""Today's first contours, made from a prior that has been registered to the scan."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, filterfalse

from uqviewer.adaptation.carrying import Carrier, clear_change
from uqviewer.adaptation.prior import Prior, mask_of
from uqviewer.adaptation.prior_use import Method, PriorUse
from uqviewer.adaptation.registration import Refusal, Registration, register
from uqviewer.errors import UQViewerError
from uqviewer.formats.contours.originals import contours_in, open_original
from uqviewer.imaging.grid import Grid, Vector
from uqviewer.imaging.masks import EMPTY, BoxedMask
from uqviewer.imaging.scan import Scan
from uqviewer.imaging.structures import Role, Source, Structure

LARGEST_NUDGE_MM = 20.0


@dataclass(frozen=True, eq=False)
class Adaptation:
    """It never changes. A nudge or another method gives a new one, without registering again."""

    prior: Prior
    grid: Grid
    #: What the model drew today.
    drawn: tuple[Structure, ...]
    #: None if the prior was refused.
    registration: Registration | None
    refusal: Refusal | None = None
    nudge_mm: Vector = (0.0, 0.0, 0.0)
    #: The user's choices, by id.
    chosen: Mapping[int, Method] = field(default_factory=dict)

    @property
    def use(self) -> PriorUse:
        prior, found = self.prior, self.registration
        use = PriorUse(title=prior.title, key=prior.key, pinned=prior.pinned, used=bool(found))
        if found is None:
            assert self.refusal
            return use.changed(reasons=(str(self.refusal),), match=self.refusal.match)
        return use.changed(
            match=found.match,
            shift_mm=found.shift_mm,
            rotation_degrees=found.rotation_degrees,
            nudge_mm=self.nudge_mm,
            frame_uid=prior.frame_uid,
            to_today=self._rigid.to_today.tolist(),
            methods={self.members[id].name: method for id, method in self.methods.items()},
            left_out=tuple(each.name for each in prior.structures if _is_point(each)),
        )

    @cached_property
    def members(self) -> dict[int, Structure]:
        """Today's structure set by id, before any mask is carried."""
        earlier = filterfalse(_is_point, self.prior.structures if self.registration else ())
        members = {each.id: each for each in (*self.drawn, *earlier)}
        names = {each.name for each in members.values()}
        for id, each in members.items():
            # A recipe cannot be followed if one of its inputs was never approved.
            if each.recipe and not names.issuperset(each.recipe.inputs):
                members[id] = replace(each, recipe=None)
        return members

    @cached_property
    def methods(self) -> dict[int, Method]:
        """By id, for each structure that is not derived from others."""
        ids = [id for id, each in self.members.items() if not each.recipe]
        return {id: self.chosen.get(id, self.choices(id)[0]) for id in ids}

    def choices(self, id: int) -> tuple[Method, ...]:
        """The methods that a structure can have, with the default first."""
        if self.registration is None or all(each.id != id for each in self.prior.structures):
            return (Method.AFRESH,)
        if not self.members[id].is_of_model:
            return Method.DEFORMABLE, Method.RIGID
        blend = [Method.BLEND] if self.prior.model_mask(id) else []
        return Method.DEFORMABLE, Method.RIGID, *blend, Method.AFRESH

    def with_methods(self, methods: Mapping[str, Method | str]) -> "Adaptation":
        """By a structure's name, or the model's name for it, in any letter case."""
        named = (*self.drawn, *self.members.values())
        ids = {each.name.casefold(): each.id for each in named if each.id in self.methods}
        chosen = dict(self.chosen)
        for name, method in methods.items():
            if (id := ids.get(name.strip().casefold())) is None:
                known = ", ".join(self.members[id].name for id in self.methods)
                raise UQViewerError(f"There is no structure {name} to carry; choose from {known}.")
            if method not in self.choices(id):
                possible = " or ".join(self.choices(id))
                raise UQViewerError(
                    f'The method of {name} cannot be "{method}"; choose {possible}.'
                )
            chosen[id] = Method(method)
        return replace(self, chosen=chosen)

    def with_nudge(self, nudge_mm: Vector) -> "Adaptation":
        """`nudge_mm` replaces the present nudge."""
        if not all(abs(mm) <= LARGEST_NUDGE_MM for mm in nudge_mm):
            raise UQViewerError(f"A nudge can be up to {LARGEST_NUDGE_MM:g} mm along each axis.")
        return replace(self, nudge_mm=nudge_mm)

    @cached_property
    def structures(self) -> dict[int, Structure]:
        """Today's first contours, by id. Derived ones are still empty."""
        made = {id: self._made(member) for id, member in self.members.items()}
        # Two of the model's structures that were apart stay apart. The one that comes first here
        # stays whole: a carried one before a fresh one, and then a target before an organ.
        order = sorted(
            (each.id for each in self.drawn),
            key=lambda id: (made[id].source is Source.MODEL, made[id].role is not Role.TARGET),
        )
        for first, second in combinations(order, 2):
            if not self.prior.approved_mask(first) & self.prior.approved_mask(second):
                made[second] = replace(made[second], mask=made[second].mask - made[first].mask)
        return made

    @property
    def carried(self) -> list[Structure]:
        """The structures that take the place of the model's, or join them."""
        fresh = [id for id, method in self.methods.items() if method is Method.AFRESH]
        return [each for id, each in self.structures.items() if id not in fresh]

    def carrier(self, method: Method) -> Carrier:
        return self._rigid if method is Method.RIGID else self._deformable

    def model_change(self, id: int) -> BoxedMask:
        """Where today's model departs from its own carried outline, for one of its structures."""
        if id not in self._changes:
            before = self.prior.model_mask(id) or self.prior.approved_mask(id)
            carrier = self.carrier(self.methods[id])
            self._changes[id] = clear_change(carrier, before, mask_of(self.drawn, id))
        return self._changes[id]

    @cached_property
    def _changes(self) -> dict[int, BoxedMask]:
        return {}

    def _made(self, member: Structure) -> Structure:
        if member.recipe:
            return replace(member, mask=EMPTY)
        method, model_today = self.methods[member.id], mask_of(self.drawn, member.id)
        if method is Method.AFRESH:
            return replace(member, source=Source.MODEL, mask=model_today, imported=None)
        mask = self.carrier(method).carry(member.mask, model_today)
        if method is Method.BLEND:
            change = self.model_change(member.id)
            mask = (mask - change) | (model_today & change)
        # An imported structure's own coordinates belong to the other scan.
        return replace(member, source=Source.CARRIED, mask=mask, imported=None)

    @cached_property
    def _rigid(self) -> Carrier:
        assert self.registration
        return Carrier.of(self.registration, self.prior.grid, self.grid, False, self.nudge_mm)

    @cached_property
    def _deformable(self) -> Carrier:
        assert self.registration
        return Carrier.of(self.registration, self.prior.grid, self.grid, True, self.nudge_mm)


def _is_point(structure: Structure) -> bool:
    """Whether it has coordinates but no voxels, as an isocentre has."""
    imported = structure.imported if structure.is_as_imported and not structure.mask else None
    return bool(imported and imported.original and contours_in(open_original(imported.original)))


def adapt(prior: Prior, today: Scan, drawn: tuple[Structure, ...]) -> Adaptation:
    """`drawn` is what the model drew today. If the prior is refused, those contours stand."""
    prior = prior.numbered_like(drawn)
    try:
        return Adaptation(prior, today.grid, drawn, register(prior, today, drawn))
    except Refusal as refusal:
        return Adaptation(prior, today.grid, drawn, None, refusal.with_traceback(None))
