"""Where a loader is in its epochs, and the saved form of that."""

from dataclasses import dataclass
from typing import Any

FORMAT, VERSION = "augfuse-loader-state", 1
# These may change between epochs, but not within one.
WITHIN_EPOCH = ("batch_size", "world_size", "drop_last")


@dataclass
class Position:
    epoch: int = 0
    batches_done: int = 0
    # Of a state saved in mid-epoch. It is checked when the loop starts, and the ranks are known.
    world_size: int | None = None
    drawn: str | None = None  # a digest of what a sampler drew for this epoch

    def to_state(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "epoch": self.epoch,
            "batches_done": self.batches_done,
            **settings,
            "world_size": self.world_size or settings["world_size"],
            **({"drawn": self.drawn} if self.drawn and self.batches_done else {}),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], settings: dict[str, Any]) -> "Position":
        counts = state.get("version"), state.get("epoch"), state.get("batches_done")
        if state.get("format") != FORMAT or not all(isinstance(n, int) and n >= 0 for n in counts):
            raise ValueError("this is not a state from augfuse.Loader.state_dict()")
        if state["version"] > VERSION:
            raise ValueError("this state is from a newer augfuse; upgrade to load it")
        for name, value in settings.items():
            if name != "world_size" and (state["batches_done"] or name not in WITHIN_EPOCH):
                require_same(name, state.get(name), value)
        if not state["batches_done"]:
            return cls(state["epoch"])
        return cls(
            state["epoch"], state["batches_done"], state.get("world_size"), state.get("drawn")
        )


def require_same(name: str, saved: Any, value: Any) -> None:
    if saved != value:
        raise ValueError(
            f"the state has {name}={saved!r}, but this loader has {value!r}, so its batches would "
            "differ; use set_epoch to start an epoch afresh"
        )
