import io
import zipfile

import pytest

from agents_app.adapters.files import teams
from agents_app.adapters.files.issues import Refused

FOLDER = {
    "root_agent.yaml": """\
name: editor
model: gemini-2.5-flash
instruction: Run the desk.
sub_agents:
  - config_path: flows/pipeline.yaml
tools:
  - name: AgentTool
    args:
      agent: {config_path: ./checker.yaml}
""",
    "checker.yaml": "name: checker\nmodel: openai/gpt-5-mini\ndescription: Checks facts.\n",
    "flows/pipeline.yaml": """\
agent_class: SequentialAgent
name: pipeline
description: Writes a piece.
sub_agents: [{config_path: research.yaml}, {config_path: polish.yaml}]
""",
    "flows/research.yaml": """\
agent_class: ParallelAgent
name: research
sub_agents: [{config_path: ../writer.yaml}]
""",
    "flows/polish.yaml": """\
agent_class: google.adk.agents.LoopAgent
name: polish
max_iterations: 3
sub_agents: [{config_path: ../critic.yaml}]
""",
    "writer.yaml": "name: writer\ninstruction: Write.\noutput_key: draft\n",
    "critic.yaml": "name: critic\ninstruction: Judge {draft}.\ntools: [{name: exit_loop}]\n",
}


def zipped(files, prefix=""):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(prefix + name, text)
    return data.getvalue()


def convert(files):
    spec, findings = teams.from_upload("agents.zip", zipped(files)).check()
    return spec, [str(finding) for finding in findings]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_folder_becomes_a_team_named_after_its_root(tmp_path):
    spec, findings = teams.from_path(write(tmp_path, FOLDER)).check()
    agents = spec.agents_by_name
    assert (spec.name, spec.root, spec.model, findings) == ("editor", "editor", "gemini/gemini-2.5-flash", [])
    assert {name: (agent.kind, agent.sub_agents) for name, agent in agents.items()} == {
        "editor": ("llm", ["pipeline"]),
        "pipeline": ("sequential", ["research", "polish"]),
        "research": ("parallel", ["writer"]),
        "writer": ("llm", []),
        "polish": ("loop", ["critic"]),
        "critic": ("llm", []),
        "checker": ("llm", []),
    }
    assert (agents["editor"].agent_tools, agents["checker"].model) == (["checker"], "openai/gpt-5-mini")
    assert (agents["polish"].max_iterations, agents["critic"].tools) == (3, ["exit_loop"])
    assert spec.model_of(agents["writer"]) == "gemini/gemini-2.5-flash"


def test_a_folder_its_root_file_and_its_zip_give_the_same_team(tmp_path):
    write(tmp_path, FOLDER)
    found = [
        teams.from_path(tmp_path),
        teams.from_path(tmp_path / "root_agent.yaml"),
        teams.from_upload("desk.zip", zipped(FOLDER, "project\\desk\\")),
    ]
    assert found[0].document == found[1].document == found[2].document


def test_what_needs_python_is_reported_with_its_line_and_no_secret():
    spec, report = convert(
        {
            "root_agent.yaml": """\
name: lead
model: gemini-2.5-flash
output_schema: {name: desk.Report}
before_model_callbacks: [{name: desk.guard}]
sub_agents:
  - code: desk.agents.special
tools:
  - name: desk.tools.roll
  - name: google_search
  - name: McpToolset
    args: {env: {KEY: sk-hidden}}
instructon: Lead.
"""
        }
    )
    expected = {3: "Python class", 4: "needs Python", 6: "desk.agents.special", 8: "function named roll"}
    expected |= {9: "google_search", 10: "Tools page", 12: "Did you mean “instruction”?"}
    for note, (line, words) in zip(report, expected.items(), strict=True):
        assert note.startswith(f"root_agent.yaml:{line}: note: ")
        assert words in note
    assert spec.document()["tools"] == [{"name": "roll", "kind": "python"}]
    assert "sk-hidden" not in f"{report} {spec.document()}"


def test_what_had_to_change_is_reported():
    spec, report = convert(
        {
            "root_agent.yaml": "agent_class: LoopAgent\nname: again\nsub_agents: [a.yaml, a.yaml]",
            "a.yaml": "name: a\ntools: [desk.tools.exit_loop]",
        }
    )
    assert (spec.agents[0].sub_agents, spec.agents[0].max_iterations) == (["a", "a_2"], 10)
    assert spec.agents[1].tools == ["exit_loop"]
    for words in ("max_iterations is now 10", "now “a_2”", "has no model yet", "built-in exit_loop"):
        assert words in "\n".join(report)


def lead(fields, **others):
    files = {f"{name}.yaml": text for name, text in others.items()}
    return convert({"root_agent.yaml": f"name: lead\n{fields}", **files})


def test_a_root_with_the_usual_name_names_the_team_with_a_warning(tmp_path):
    files = {"root_agent.yaml": "name: root_agent"}
    write(tmp_path / "desk", files)
    found = [
        teams.from_path(tmp_path),
        teams.from_path(tmp_path / "desk"),
        teams.from_path(tmp_path / "desk/root_agent.yaml"),
        teams.from_upload("desk.zip", zipped(files)),
        teams.from_upload("all.zip", zipped(files, "project/desk/")),
    ]
    for spec, findings in (each.check() for each in found):
        assert spec.name == "root_agent"
        assert "Rename the team" in findings[0].message


def test_a_zip_from_macos_keeps_its_file_names():
    data = zipped({**root("é.yaml"), "XX.yaml": "name: a"}).replace(b"XX.yaml", "é.yaml".encode())
    assert teams.from_upload("desk.zip", data).check()[0].agents[1].name == "a"


def test_names_that_a_team_cannot_hold_are_changed_and_reported():
    spec, report = lead(
        "sub_agents: [a.yaml, b.yaml, c.yaml]\n"
        "tools: [my.tools:sums, my.tools:sums, my.load_skill, t.ts#find]",
        a="name: 助手",
        b="name: análisis",
        c="name: sums",
    )
    assert [(agent.name, agent.title) for agent in spec.agents[1:]] == [
        ("agent", "助手"),
        ("analisis", "análisis"),
        ("sums", ""),
    ]
    assert spec.agents[0].tools == ["sums_2", "load_skill_2", "find"]
    for words in ("now “agent”", "now “analisis”", "function named sums_2"):
        assert words in "\n".join(report)


LITELLM = "model_code: {name: google.adk.models.lite_llm.LiteLlm, args: [{name: model, value: groq/m}%s]}"


@pytest.mark.parametrize(
    ("fields", "field", "value"),
    [
        ("model: gemma-3-4b-it", "model", "gemini/gemma-3-4b-it"),
        (LITELLM % "", "model", "groq/m"),
        ("output_schema: {type: object}", "output_schema", {"type": "object"}),
        ("instruction: a {{ b }} { c? } { d: 1 } ${ e }", "instruction", "a {{b}} {c?} { d: 1 } ${ e }"),
    ],
)
def test_other_spellings_keep_their_meaning(fields, field, value):
    spec, _ = lead(fields.replace("instruction: ", "instruction: |-\n  "))
    assert getattr(spec if field == "model" else spec.agents[0], field) == value


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (LITELLM % ", {name: api_key, value: sk-hidden}", "“api_key” could not be carried over"),
        ("model_code: my.model", "“my.model” is made in Python"),
        ("output_schema_code: .my.Report", "the Python class “.my.Report”"),
        ("after_tool_callbacks: [{name: my.a, args: [sk-hidden]}, my.b]", "“my.a”, “my.b” will not run"),
        ("generate_content_config: {temperature: 0}", "with “temperature”"),
        ("instruction: Read {artifact.notes?}", "nothing fills “artifact.notes?”"),
        ("tools: [{name: LongRunningFunctionTool, args: {func: my.ask}}]", "waits for “my.ask”"),
        ("tools: [{name: my.pay, require_confirmation: true}]", "without its “require_confirmation”"),
        ("tools: [{name: McpToolset, args: {stdio_server_params: sk-hidden}}]", "mcp.json"),
        ("tools: [{name: McpToolset, args: {sse_connection_params: sk-hidden}}]", "SSE"),
        ("tools: [{name: McpToolset, args: {tool_filter: [find]}}]", "attach “find”"),
    ],
)
def test_what_is_left_out_is_named(fields, words):
    spec, report = lead(fields)
    assert words in "\n".join(report)
    assert "sk-hidden" not in f"{report} {spec.document()}"


def test_a_workflow_loses_what_it_cannot_use_and_does_not_keep_the_team_out():
    spec, report = lead(
        "sub_agents: [flow.yaml, hollow.yaml]",
        flow="name: flow\nagent_class: SequentialAgent\ninstruction: Go.\ntools: []\n"
        "sub_agents: [a.yaml, a.yaml]",
        hollow="name: hollow\nagent_class: ParallelAgent\nsub_agents: [{code: my.step}]",
        a="name: a\nmodel: openai/m\ntools: [google_search]",
    )
    assert list(spec.agents_by_name) == ["lead", "flow", "a", "a_2"]
    for words in ("instruction was left out", "hollow.yaml was left out", "google_search", "gets the team's"):
        assert sum(words in line for line in report) == 1, words
    assert not any("tools was left out" in line for line in report)


def root(reference):
    return {"root_agent.yaml": f"name: lead\nsub_agents:\n  - config_path: {reference}\n"}


BROKEN = {
    "a missing file": (root("gone.yaml"), "root_agent.yaml:3", "no such file"),
    "a path out of the folder": (root("../other.yaml"), "root_agent.yaml:3", "outside the folder"),
    "a cycle": (root("root_agent.yaml"), "root_agent.yaml:3", "form a cycle"),
    "bad YAML in a child": ({**root("a.yaml"), "a.yaml": "name: a\n\tx: 1"}, "a.yaml:2", "not tabs"),
    "a bad field in a child": (
        {**root("a.yaml"), "a.yaml": "name: a\nmode: solo"},
        "a.yaml:2",
        "“mode” must",
    ),
    "a custom root": (
        {"root_agent.yaml": "name: a\nagent_class: my.Own"},
        "root_agent.yaml:2",
        "is a my.Own",
    ),
    "a graph": (
        {"root_agent.yaml": "name: a\nagent_class: Workflow"},
        "root_agent.yaml:2",
        "be rebuilt from",
    ),
    "only steps in Python": (
        {"root_agent.yaml": "name: a\nagent_class: LoopAgent\nsub_agents: [{code: my.step}]"},
        "root_agent.yaml:3",
        "no step that can be imported",
    ),
    "another program's file": (
        {"root_agent.yaml": "agent: {name: a}"},
        "root_agent.yaml:1",
        "at the top level",
    ),
    "no root file": ({"agent.py": ""}, "agents.zip", "written in Python cannot be imported"),
    "two teams": ({"a/root_agent.yaml": "", "b/root_agent.yaml": ""}, "agents.zip", "several teams"),
    "too much once unpacked": ({"root_agent.yaml": "#" * 3_000_000}, "root_agent.yaml", "limit of 2 MB"),
}


@pytest.mark.parametrize(("files", "place", "words"), BROKEN.values(), ids=BROKEN)
def test_a_broken_folder_is_refused_at_the_broken_file(files, place, words):
    with pytest.raises(Refused) as caught:
        convert(files)
    assert any(str(each.place) == place and words in each.message for each in caught.value.issues)


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    write(tmp_path, {"outside.yaml": "name: a"})
    folder = write(tmp_path / "desk", root("a.yaml"))
    (folder / "a.yaml").symlink_to(tmp_path / "outside.yaml")
    with pytest.raises(Refused, match="links to a file outside the folder"):
        teams.from_path(folder)


def test_a_lone_root_file_and_a_cut_zip_say_what_to_do():
    with pytest.raises(Refused, match="Zip the whole folder"):
        teams.from_upload("root_agent.yaml", FOLDER["root_agent.yaml"].encode())
    with pytest.raises(Refused, match="The zip is damaged"):
        teams.from_upload("agents.zip", zipped(FOLDER)[:200])
