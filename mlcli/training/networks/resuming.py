"""A resumed run keeps the settings that its checkpoint stored, whatever the recipe says now."""

from dataclasses import replace
from typing import Any

from mlcli.data.dataset import SPLIT_VERSION
from mlcli.errors import InputError
from mlcli.outputs import expanded
from mlcli.quick_dataclass import dataclass
from mlcli.training.networks.checkpoint import CHECKPOINT_FILE, FREE
from mlcli.training.settings import WEIGHT_INITS, Settings

_LENGTH = {"epochs", "patience"}


@dataclass(frozen=True)
class StoredRun:
    settings: Settings
    split_version: int

    def with_loss(self, given: Settings) -> Settings:
        """Before the data is read, since the loss can decide the task."""
        same_model = given.model == self.settings.model
        return replace(given, loss=given.loss or self.settings.loss) if same_model else given

    def adopt(self, given: Settings, resolved: Settings) -> Settings:
        """What the user gave stays, so that the checkpoint can refuse it if it differs."""
        stored = self.settings
        if given.model != stored.model or given.opt not in (None, stored.opt):
            return resolved
        names = Settings.declared().keys() - FREE
        names |= _LENGTH if given.epochs is None else set()
        taken: dict[str, Any] = {n: getattr(stored, n) for n in names if getattr(given, n) is None}
        if given.lr == "auto":
            taken["lr"] = stored.lr
        if resolved.augment and given.augment in (None, "auto"):
            taken["augment"] = stored.augment or "none"
        for name in ("opt_arg", "schedule_arg"):
            if getattr(given, name):
                own = (key.replace("-", "_") for key in getattr(given, name))
                changed = {key: getattr(resolved, name)[key] for key in own}
                taken[name] = {**(getattr(stored, name) or {}), **changed}
        return replace(resolved, **taken)


def stored_run(given: Settings) -> StoredRun | None:
    """None unless there is a checkpoint to resume."""
    path = given.checkpoint
    if not (given.resume and path and expanded(path).exists()):
        return None
    sections = CHECKPOINT_FILE.read(path)[0]
    try:
        saved, version = dict(sections["settings"]), sections.get("split_version", 1)
        # Version 0.1 ran any unknown --init as he.
        if saved.get("init", "he") not in WEIGHT_INITS:
            saved["init"] = "he"
        if version not in range(1, SPLIT_VERSION + 1):
            raise ValueError("its split version is unknown")
        settings = Settings.from_mapping(
            {n: v for n, v in saved.items() if n not in FREE - _LENGTH}
        )
        return StoredRun(settings, int(version))
    except KeyError as error:
        raise CHECKPOINT_FILE.damaged(path, f"it lacks {error}") from None
    except (InputError, ValueError, TypeError, AttributeError) as error:
        raise CHECKPOINT_FILE.damaged(path, str(error).rstrip(".")) from None
