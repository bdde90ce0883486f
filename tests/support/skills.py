"""Short spellings for skills."""

import io
import json
import zipfile


def files(name, rules=None, more=None, description=None, body=None):
    """A skill's files as text, by path."""
    description = description or f"Prepares the {name} papers, forms and letters."
    manifest = f"---\nname: {name}\ndescription: {description}\n---\n\n{body or f'How to do {name}.'}\n"
    return {"SKILL.md": manifest, **({"rules.yaml": json.dumps(rules)} if rules else {}), **(more or {})}


def carry(skill_files):
    """As an entry of a team's `skills`."""
    return {"name": skill_files["SKILL.md"].split()[2], "files": skill_files}


def encoded(skill_files, folder=""):
    return {
        folder + path: text.encode() if isinstance(text, str) else text for path, text in skill_files.items()
    }


def zipped(entries):
    """`entries` maps a path or a ZipInfo to its content."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in entries.items():
            archive.writestr(path, content)
    return packed.getvalue()


def write_tree(folder, entries):
    for path, content in encoded(entries).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder
