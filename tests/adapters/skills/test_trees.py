import stat
import zipfile

import pytest

from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import reading, sources, trees
from tests.support.skills import encoded, files, write_tree, zipped

TAX = files("tax", more={"references/rates.md": "19%"})
TREE = {
    **encoded(TAX, ".agents/skills/tax/"),
    **encoded(TAX, "plugins/deep/copy/tax/"),
    **encoded(files("tax", body="Other."), "plugins/old/er/tax/"),
    **encoded(files("vat"), ".agents/skills/tax/vat/"),
    "broken/SKILL.md": b"No fields.",
    ".agents/skills/tax/.env": b"KEY=1",
    "README.md": b"",
}


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize("kind", ["folder", "zip", "files"])
def test_a_tree_gives_each_skill_once_and_accounts_for_the_rest(kind, tmp_path):
    tree = {
        "folder": lambda: sources.from_path(write_tree(tmp_path, TREE)),
        "zip": lambda: sources.from_upload("all.zip", zipped(TREE)),
        "files": lambda: sources.from_files(TREE),
    }[kind]()
    found = trees.find_skills(tree)
    assert {found.skill.name: found.skill.resources for found in found.skills} == {
        "tax": ["references/rates.md"],
        "vat": [],
    }
    assert "vat: note: It is a skill of its own" in str(found.skills[0].warnings[-1])
    messages = list(map(str, found.issues))
    for words in (
        ".env: note",
        "left out: README.md",
        "broken/SKILL.md:1: error",
        "taken once",
        "er/tax: warning",
    ):
        assert sum(words in line for line in messages) == 1, words


def test_a_template_or_page_named_like_a_skill_stays_with_the_skill_around_it():
    inner = {"templates/SKILL.md": files("new")["SKILL.md"], "docs/skill.md": "# On skills", "docs/a.md": "A"}
    [found] = trees.find_skills(sources.from_files(encoded({**TAX, **inner}, "tax/"))).skills
    assert found.skill.resources == sorted([*inner, "references/rates.md"])
    assert sum("Kept as a file" in finding.message for finding in found.warnings) == 2


@pytest.mark.parametrize(
    ("entries", "messages"),
    [
        ({"../out.md": ""}, "leads out of its folder"),
        ({"tax\\..\\..\\out.md": ""}, "leads out of its folder"),
        ({"/abs.md": ""}, "leads out of its folder"),
        ({"C:/abs.md": ""}, "leads out of its folder"),
        ({link("notes.md"): "elsewhere"}, "It is a link"),
        ({"./SKILL.md": ""}, "holds it twice"),
        ({"zeros": bytes(2000)}, "unpacks to more than the limit"),
    ],
)
def test_a_zip_that_is_out_of_bounds_is_refused_whole(entries, messages, monkeypatch):
    monkeypatch.setattr(trees, "MAX_BYTES", 2000)
    with pytest.raises(Refused, match=messages):
        sources.from_upload("tax.zip", zipped({**TAX, **entries}))


def test_a_link_out_of_a_folder_is_left_out_with_a_warning(tmp_path):
    folder = write_tree(tmp_path / "tax", TAX)
    (tmp_path / "private.txt").write_text("Private")
    (folder / "out.txt").symlink_to(tmp_path / "private.txt")
    (folder / "in.md").symlink_to(folder / "references/rates.md")
    (folder / "loop").symlink_to(folder)
    found = trees.find_skills(sources.from_path(folder))
    assert found.skills[0].skill.resources == ["in.md", "references/rates.md"]
    assert [finding.severity for finding in found.issues] == ["warning", "warning"]


@pytest.mark.parametrize(("folder", "resources"), [("tax", ["references/rates.md"]), ("Downloads", [])])
def test_a_skill_file_brings_its_folder_only_if_that_is_the_skills_own(folder, resources, tmp_path):
    found = trees.find_skills(sources.from_path(write_tree(tmp_path / folder, TAX) / "SKILL.md"))
    assert found.skills[0].skill.resources == resources
    assert bool(found.issues) != bool(resources)


def test_an_exported_zip_reads_back_as_the_same_skill():
    skill = reading.read(encoded({**TAX, "资料/图.png": b"\x00\xff"})).skill
    [found] = trees.find_skills(sources.from_upload("tax.zip", b"".join(sources.write_zip(skill)))).skills
    assert found.skill.hash == skill.hash
