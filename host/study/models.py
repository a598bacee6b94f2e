"""The models of a study, by the names under which it refers to them."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from toolhall.host.models import make_model
from toolhall.host.models.prices import LIST, listing
from toolhall.host.models.providers import hide_secret_headers
from toolhall.host.records.errors import InputError
from toolhall.host.records.manifest import Manifest, ModelRecord
from toolhall.host.records.models import Listing, Model, ModelSpec


class ModelRegistry:
    def __init__(self, declared: Iterable[tuple[ModelSpec, str]], folder: Path, run: Manifest | None = None) -> None:
        """Each spec comes with the place where it was written. A provider's own file is found in `folder`.

        A model keeps the list price that its `run` has recorded, whatever the list says by now.
        """
        self._folder, self._run = folder, run or Manifest()
        self._declared: dict[str, tuple[ModelSpec, str]] = {}
        self._listed: dict[str, Listing | None] = {}
        self.used: dict[str, Model] = {}
        for spec, place in declared:
            # The whole study is stored, with any judge that is never used.
            hide_secret_headers(spec)
            if self._declared.setdefault(spec.title, (spec, place)) != (spec, place):
                raise InputError(place, f"two models are called {spec.title!r}", "Give one of them a `label`.")

    def knows(self, title: str) -> bool:
        return title in self._declared

    def get(self, name: str, place: str) -> Model:
        """The model with this label or name. One that was not declared has its provider's defaults."""
        matches = [self._declared[name]] if name in self._declared else []
        matches = matches or [(spec, at) for spec, at in self._declared.values() if spec.name == name]
        if len(matches) > 1:
            labels = ", ".join(spec.title for spec, _ in matches)
            raise InputError(place, f"several models are {name!r}", f"Name one by its label: {labels}.")
        spec, place = matches[0] if matches else (ModelSpec(name=name), place)
        if spec.title not in self.used:
            self.used[spec.title] = make_model(self.completed(spec), place, self._folder)
        return self.used[spec.title]

    def completed(self, spec: ModelSpec) -> ModelSpec:
        """With the list's price and window, where it states none."""
        if spec.title not in self._listed:
            self._listed[spec.title] = self._look_up(spec)
        if not (listed := self._listed[spec.title]):
            return spec
        return spec.model_copy(update={"price": spec.price or listed.price, "window": spec.window or listed.window})

    def _look_up(self, spec: ModelSpec) -> Listing | None:
        """Only what the spec leaves open."""
        if spec.price and spec.window:
            return None
        before = self._run.models.get(spec.title)
        # The list is slow to load, and would say again that it does not know a model of the user's own.
        is_unknown = before and before.listed is None and before.spec == spec and spec.base_url
        if is_unknown and self._run.versions.get(LIST) == version(LIST):
            return None
        kept = before.listed if before and _billed_as(before.spec) == _billed_as(spec) else None
        if not (found := kept if kept and kept.price and not spec.price else listing(spec)):
            return None
        return found.model_copy(update={key: None for key in ("price", "window") if getattr(spec, key)})

    def record(self, title: str) -> ModelRecord:
        model = self.used[title]
        return ModelRecord(spec=model.spec, parameters=model.parameters, listed=self._listed[title])

    def records(self) -> dict[str, ModelRecord]:
        return {title: self.record(title) for title in self.used}


def _billed_as(spec: ModelSpec) -> object:
    return spec.name, spec.revision or spec.base_url, spec.parameters
