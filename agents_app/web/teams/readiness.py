"""Whether this server has the models and hooks that a team names."""

from dataclasses import dataclass
from functools import cached_property

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.team.spec import TeamSpec
from agents_app.runtime.connections import check_model, model_choices, model_names
from agents_app.runtime.tools.catalog import missing_hooks


@dataclass(frozen=True)
class Readiness:
    models: list[str]  # the real ones
    is_scripted: bool
    model_fault: str | None
    hook_fault: str | None

    @property
    def fault(self) -> str | None:
        return self.model_fault or self.hook_fault

    @cached_property
    def suggestion(self) -> str | None:
        return ready_model()


def ready_model() -> str | None:
    return next((name for name, _ in model_choices() if not check_model(name)), None)


def of(spec: TeamSpec) -> Readiness:
    names = sorted(model_names(spec))
    faults = (check_model(name) if name else "No model has been chosen yet." for name in names)
    real = [name for name in names if name and not is_scripted(name)]
    hook_fault = next((problem.message for problem in missing_hooks(spec)), None)
    return Readiness(real, any(map(is_scripted, names)), next(filter(None, faults), None), hook_fault)
