import io
import zipfile

import pytest

from agents_app.adapters.files import sources
from agents_app.adapters.files.findings import Refused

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
    spec, findings = sources.from_upload("agents.zip", zipped(files)).check()
    return spec, [str(finding) for finding in findings]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_folder_becomes_a_team_named_after_its_root(tmp_path):
    spec, findings = sources.from_path(write(tmp_path, FOLDER)).check()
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
        sources.from_path(tmp_path),
        sources.from_path(tmp_path / "root_agent.yaml"),
        sources.from_upload("desk.zip", zipped(FOLDER, "project\\desk\\")),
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
    for words in ("max_iterations is now 10", "now “a_2”", "No agent names a model", "built-in exit_loop"):
        assert words in "\n".join(report)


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
    "no root file": ({"agent.py": ""}, "agents.zip", "written in Python cannot be imported"),
    "two teams": ({"a/root_agent.yaml": "", "b/root_agent.yaml": ""}, "agents.zip", "several teams"),
    "too much once unpacked": ({"root_agent.yaml": "#" * 3_000_000}, "root_agent.yaml", "limit of 2 MB"),
}


@pytest.mark.parametrize(("files", "place", "words"), BROKEN.values(), ids=BROKEN)
def test_a_broken_folder_is_refused_at_the_file_at_fault(files, place, words):
    with pytest.raises(Refused) as caught:
        convert(files)
    assert any(str(each.place) == place and words in each.message for each in caught.value.findings)


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    write(tmp_path, {"outside.yaml": "name: a"})
    folder = write(tmp_path / "desk", root("a.yaml"))
    (folder / "a.yaml").symlink_to(tmp_path / "outside.yaml")
    with pytest.raises(Refused, match="links to a file outside the folder"):
        sources.from_path(folder)


def test_a_lone_root_file_and_a_cut_zip_say_what_to_do():
    with pytest.raises(Refused, match="Zip the whole folder"):
        sources.from_upload("root_agent.yaml", FOLDER["root_agent.yaml"].encode())
    with pytest.raises(Refused, match="The zip is damaged"):
        sources.from_upload("agents.zip", zipped(FOLDER)[:200])
