"""Where steps end: where the program says, or else where its optimiser steps."""

from __future__ import annotations

from . import _core


class Steps:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._marked_by_program = False
        self._inferred = 0
        self._leader: int | None = None
        self._since_leader: set[int] = set()

    def mark(self) -> None:
        # The program's first mark, after one optimiser step, ends the step that that one ended.
        if self._marked_by_program or self._inferred != 1:
            _core.step()
        self._marked_by_program = True

    def optimiser_stepped(self, identity: int) -> None:
        """Of several optimisers one leads, until another steps twice without it."""
        if self._marked_by_program:
            return
        if self._leader in (None, identity) or identity in self._since_leader:
            self._leader = identity
            self._since_leader.clear()
            self._inferred += 1
            _core.step()
        else:
            self._since_leader.add(identity)


steps = Steps()


def step() -> None:
    """Ends one step and begins the next. From then on the optimiser no longer marks steps."""
    steps.mark()
