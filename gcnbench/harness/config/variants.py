"""What an engine needs only under a condition. Its YAML file says so:

    _variants_:
      cuda:
        unless: {device: cpu}
        target: my_engine:OnCuda

A variant holds `when` all the listed fields of the case have those values, `unless` all of these
do. It then replaces the engine's `target` and `install`, and adds to its `env`. Overrides and
stored results know its keys as VARIANT_KEY, here `engine.cuda_target`.
"""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.harness.case import Case

VARIANTS = "_variants_"
_KEYS = ("target", "install", "env")


@dataclass(frozen=True)
class Variant:
    name: str
    when: dict[str, Any]
    unless: dict[str, Any]
    values: dict[str, Any]

    @property
    def stored_keys(self) -> list[str]:
        return [f"{self.name}_{key}" for key in self.values]

    def applied(self, case: Case) -> Case:
        if not self._matches(case, self.when) or (self.unless and self._matches(case, self.unless)):
            return case
        engine, value = case.engine, self.values.get
        added = {name: str(setting) for name, setting in (value("env") or {}).items()}
        target, install = value("target") or engine.target, value("install") or engine.install
        engine = replace(engine, target=target, install=install, env=added | engine.env)
        return replace(case, engine=engine)

    def _matches(self, case: Case, condition: dict[str, Any]) -> bool:
        try:
            return all(attrgetter(key)(case) == value for key, value in condition.items())
        except AttributeError as error:
            raise UsageError(
                f"engine.{VARIANTS}.{self.name}: a case has no field {error.name}; name one such "
                "as device or model.name"
            ) from error


def take_variants(engine: dict[str, Any]) -> list[Variant]:
    """Respell the variants in an engine's config as VARIANT_KEY. One that is set already wins."""
    declared, variants = engine.pop(VARIANTS, None) or {}, []
    if not (isinstance(declared, dict) and all(map(_is_variant, declared.values()))):
        raise UsageError(
            f"engine.{VARIANTS}: give each variant a name, a condition as when or unless, and any "
            f"of {', '.join(_KEYS)}; see docs/keys.md"
        )
    for name, written in declared.items():
        for key in filter(written.__contains__, _KEYS):
            value = engine.setdefault(f"{name}_{key}", written[key])
            if isinstance(value, dict):
                engine[f"{name}_{key}"] = written[key] | value
        values = {key: engine[f"{name}_{key}"] for key in _KEYS if key in written}
        variants.append(Variant(name, written.get("when", {}), written.get("unless", {}), values))
    # Any other key is an argument of the target, where these would do nothing or fail obscurely.
    known = {key for variant in variants for key in variant.stored_keys}
    for key in sorted(engine.keys() & {"cuda_target", "cuda_install", "torch_env"} - known):
        name, _, own = key.partition("_")
        raise UsageError(
            f"engine.{key}: no variant has this key; write it as {VARIANTS}.{name}.{own} in the "
            "engine's YAML file, with a condition; see docs/keys.md"
        )
    return variants


def with_variants(case: Case, variants: list[Variant]) -> Case:
    for variant in variants:
        case = variant.applied(case)
    return case


def _is_variant(written: Any) -> bool:
    kinds = {"when": dict, "unless": dict, "env": dict, "target": str, "install": str}
    return isinstance(written, dict) and all(
        isinstance(value, kinds.get(key, ())) for key, value in written.items()
    )
