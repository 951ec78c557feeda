"""From Hydra overrides to checked settings, with what an index remembers in between."""

import dataclasses
import difflib
import pkgutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from objrec_gpu import methods
from objrec_gpu.core.errors import UsageError, lacking_extra
from objrec_gpu.engine.settings import Settings
from objrec_gpu.store.manifest import Manifest

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel holds conf/ inside the package; a checkout holds it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
METHODS = sorted(path.stem for path in CONF.glob("method/*.yaml"))
_FROM_SWEEPS = (
    "hydra/sweeper=optuna",
    *(f"hydra/launcher={one}" for one in ("joblib", "submitit_local", "submitit_slurm")),
)
_HYDRA_IS_GLOBAL = threading.RLock()


def register_schema(name: str, schema: type) -> None:
    ConfigStore.instance().store(group="objrec_schema", name=name, node=schema)


register_schema("settings", Settings)
for _module in pkgutil.iter_modules(methods.__path__):
    if _module.ispkg:
        register_schema(_module.name, import_module(f"{methods.__name__}.{_module.name}.config").Config)


def load_settings(overrides: Sequence[str], manifest: Manifest | None = None, config: str = "config") -> Settings:
    overrides = with_default_method(overrides, manifest)
    return to_settings(deepcopy(_compose(config, tuple(overrides))), overrides, manifest)


def hydra_settings(overrides: Sequence[str], config: str = "config") -> Any:
    """Hydra's own part of the config, such as the folder of a run."""
    own = deepcopy(_compose(config, tuple(overrides), with_hydra=True)).hydra
    with _plain_errors():
        for folders in (own.run, own.sweep):
            folders.dir = str(folders.dir)  # fixes the time in its name
    return own


@lru_cache(maxsize=64)
def _compose(config: str, overrides: tuple[str, ...], with_hydra: bool = False) -> DictConfig:
    """It takes Hydra a tenth of a second. Interpolations stay unresolved, so they follow the environment."""
    try:
        with hydra_context():
            return hydra.compose(config, list(overrides), return_hydra_config=with_hydra)
    except UsageError:
        raise
    except (ValueError, LookupError, TypeError, AssertionError, RecursionError) as error:
        raise UsageError(f"Hydra cannot apply {' '.join(overrides)}: {error!r}.") from error


def with_default_method(overrides: Sequence[str], manifest: Manifest | None) -> list[str]:
    if manifest is None or "method" in map(key_of, overrides):
        return list(overrides)
    return [f"method={manifest.default_method}", *overrides]


def to_settings(config: DictConfig, overrides: Sequence[str], manifest: Manifest | None) -> Settings:
    """Check a composed config. Where no override speaks, the method is set as the index first had it."""
    with _plain_errors():
        stored = manifest.methods.get(config.method.name) if manifest else None
        given = tuple(f"{key_of(override)}." for override in overrides if key_of(override) != "method")
        for key, value in stored.settings.items() if stored else ():
            if not f"method.{key}.".startswith(given):
                OmegaConf.update(config.method, key, value)
        settings = cast(Settings, OmegaConf.to_object(config))
    _require_effect(overrides, settings)
    return settings


def _require_effect(overrides: Sequence[str], settings: Settings) -> None:
    """Refuse what Hydra lets through: a key that + has added, and a name under which no method could be opened."""
    for override in overrides:
        if (key := key_of(override)) == "method.name":
            raise UsageError("method.name follows from the choice of a method. Use method=NAME.")
        is_added = override.startswith("+") and not key.startswith("hydra") and "/" not in key
        if is_added and not any(f"{known}.".startswith(f"{key}.") for known in flatten(settings)):
            raise UsageError(f"{key} is not a setting, and + adds none.")


def as_override(key: str, value: Any) -> str:
    """Of a method's setting."""
    return f"method.{key}={'null' if value is None else value}"


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """A dataclass of settings, by dotted key."""
    flat = {}
    for field in dataclasses.fields(settings):
        value, key = getattr(settings, field.name), prefix + field.name
        flat.update(flatten(value, f"{key}.") if dataclasses.is_dataclass(value) else {key: value})
    return flat


def departures(method: Any) -> dict[str, Any]:
    """The settings of a method that differ from the defaults of its schema, by dotted key."""
    defaults = flatten(type(method)())
    return {key: value for key, value in flatten(method).items() if value != defaults[key]}


@contextmanager
def hydra_context() -> Iterator[None]:
    """Point Hydra at our configs, and hand it back as it was: the caller may be a Hydra application itself."""
    with _HYDRA_IS_GLOBAL, _plain_errors():
        state, version = GlobalHydra.instance(), VersionBase.instance()
        theirs = state.hydra, version.version_base
        state.clear()
        try:
            with hydra.initialize_config_dir(str(CONF), job_name="objrec", version_base="1.3"):
                yield
        finally:
            GlobalHydra.instance().hydra, version.version_base = theirs


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UsageError(_explain(error)) from error
    except ValueError as error:
        if not str(error).startswith("Config group override"):  # Hydra has no class for this one
            raise
        raise UsageError("A choice such as method= takes a name, not null, true, false or a number.") from error


def _explain(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if isinstance(error, MissingConfigException) and error.options:
        choice = "=".join(str(error.missing_cfg_file).rsplit("/", 1))
        if choice in _FROM_SWEEPS:
            return lacking_extra(choice, "sweeps")
        return f"{choice} is not known. Use one of: {', '.join(sorted(error.options))}."
    if isinstance(error, OverrideParseException):
        return f"{error.override} is not a valid override. Write a list as [a,b], and text as \"key='text'\"."
    if first_line.startswith("Ambiguous value"):
        return f"{first_line}. Write a list as [a,b], or pass -m to sweep over the values."
    cause = error if isinstance(error, OmegaConfBaseException) else error.__cause__ or error.__context__
    if not isinstance(cause, OmegaConfBaseException):
        return first_line
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and dataclasses.is_dataclass(cause.object_type):
        known = [field.name for field in dataclasses.fields(cause.object_type)]
        key = str(cause.key)
        # Two swapped letters leave a short word, such as top, below any cutoff that keeps unrelated words out.
        close = difflib.get_close_matches(key, known, cutoff=0.75) or [
            name for name in known if sorted(name) == sorted(key)
        ]
        close = [
            f"{str(cause.full_key).removesuffix(key)}{field.name}.{key}"
            for field in dataclasses.fields(cause.object_type)
            if key in getattr(field.type, "__dataclass_fields__", ())
        ] or close
        hint = f"Did you mean {close[0]}?" if close else f"Known there: {', '.join(known)}."
        method = cause.object_type.__module__.partition(f"{methods.__name__}.")[2].partition(".")[0]
        return f"{cause.full_key} is not a setting{method and f' of the method {method}'}. {hint}"
    if not cause.full_key:  # two schemas were merged
        return "A choice such as method= takes one name. To sweep, write method=a,b and pass -m."
    return f"{cause.full_key}: {str(cause).splitlines()[0].rstrip('.')}."
