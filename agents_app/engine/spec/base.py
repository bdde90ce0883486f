from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

TRANSFER = "transfer_to_agent"
FINISH_TASK = "finish_task"
EXIT_LOOP = "exit_loop"
DISPATCH = "call_subagent"
LOAD_SKILL = "load_skill"
LOAD_RESOURCE = "load_skill_resource"
RUN_SCRIPT = "run_skill_script"
COMPLETE_PHASE = "complete_phase"
ASK_USER = "ask_user"

# Names become function names, and this is what every provider accepts of those.
NAME_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=NAME_PATTERN)]
SkillName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w-]{1,64}$")]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Schema = dict[str, Any]
Mode = Literal["chat", "task", "single_turn"]
Kind = Literal["llm", "sequential", "parallel", "loop", "switch", "tool", "managed", "a2a"]

WORKFLOW_KINDS: tuple[Kind, ...] = ("sequential", "parallel", "loop", "switch")
REMOTE_MODES: dict[Kind, Mode] = {"managed": "single_turn", "a2a": "task"}  # each kind's default


def no_parameters() -> Schema:
    return {"type": "object", "properties": {}}


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )
