"""Whether a team's models can run."""

from dataclasses import dataclass

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.spec import TeamSpec
from agents_app.runtime.connections import model_choices, model_fault, model_names


@dataclass(frozen=True)
class Readiness:
    models: list[str]  # the real ones
    is_scripted: bool
    fault: str | None

    @property
    def suggestion(self) -> str | None:
        """A model that is ready to use."""
        return next((name for name, _ in model_choices() if not model_fault(name)), None)


def of(spec: TeamSpec) -> Readiness:
    names = sorted(model_names(spec))
    faults = (model_fault(name) if name else "No model has been chosen yet." for name in names)
    real = [name for name in names if name and not is_scripted(name)]
    return Readiness(real, any(map(is_scripted, names)), next(filter(None, faults), None))
