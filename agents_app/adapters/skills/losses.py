"""What a skill would lose if another of the same name took its place."""

from collections.abc import Iterator

from agents_app.engine.skills.package import MANIFEST, RULES, Rules, Skill
from agents_app.engine.skills.prompting import join_paths


def describe(stored: Skill, new: Skill) -> str:
    """The files and rules that only `stored` has, as words for a sentence. Empty if there are none."""
    files = [path for path in stored.files if path not in new.files and path != MANIFEST]
    kept = set(_each_rule(new.rules))
    rules = [rule for rule in _each_rule(stored.rules) if rule not in kept]
    if RULES in files:
        files.remove(RULES)
        rules = [f"all the rules in {RULES}"]
    return join_paths([*rules, *files])


def _each_rule(rules: Rules) -> Iterator[str]:
    for field in ("preload", "strict"):
        if getattr(rules, field):
            yield f"“{field}”"
    for phase in rules.phases:
        yield f"the phase “{phase.name}”"
        if phase.confirm:
            yield f"the checkpoint of “{phase.name}”"
        for field in (phase.collect or {}).get("properties", ()):
            yield f"the answer “{field}” in “{phase.name}”"
        for tool in phase.tools:
            yield f"the lock on {tool} until “{phase.name}”"
    output = rules.output
    checks = {"template": output.template, "checklist": output.checklist, "schema": output.answer_schema}
    yield from (f"the {name} rule" for name, value in checks.items() if value)
