"""Renaming one of a skill's files, so that the rules and instructions that name it follow."""

import re

from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import rules
from agents_app.engine.skills.package import MANIFEST, RULES, Skill


def follow(skill: Skill, old: str, new: str) -> dict[str, bytes]:
    """The new content of SKILL.md and rules.yaml, where they name the file `old`."""
    if old in (new, MANIFEST, RULES):
        return {}
    changed = {}
    # A path with neither a folder nor a suffix could be an ordinary word of the instructions.
    if re.search(r"[./]", old):
        changed[MANIFEST] = _replace(skill.texts[MANIFEST], old, new)
    output = skill.rules.output
    if paths := {key: new for key in ("template", "checklist") if getattr(output, key) == old}:
        wanted = skill.rules.model_copy(update={"output": output.model_copy(update=paths)})
        edited = _replace(skill.texts[RULES], old, new)  # This keeps the file's comments.
        try:
            is_right = rules.read_stored(edited) == wanted
        except Refused:
            is_right = False
        changed[RULES] = edited if is_right else rules.write(wanted)
    return {path: text.encode() for path, text in changed.items() if text != skill.texts[path]}


def _replace(text: str, old: str, new: str) -> str:
    return re.sub(rf"(?<![\w./-])(?:\./)?{re.escape(old)}(?![\w/-]|\.\w)", lambda _: new, text)
