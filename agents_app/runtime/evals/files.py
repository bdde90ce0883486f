"""The files of eval cases. A stored case names each by its hash, and its bytes are a blob like any other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from agents_app.engine.commands import Refused
from agents_app.engine.evals.cases import Case, CaseFile
from agents_app.engine.files.references import File, NewFile
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import CaseBlob, EvalCase, Experiment, ExperimentBlob
from agents_app.runtime import blobs, extractions
from agents_app.runtime.sessions import files
from agents_app.runtime.teams.drafts import Draft

# An export holds files up to this size in all, which leaves room for its cases in a file that can be read.
MAX_EXPORTED_BYTES = 1_000_000


def store(case: Case) -> Case:
    """Store the case's files, and return it with their hashes in place of their bytes. Raises Refused.

    Call `keep_for_cases` or `keep_for_experiment` in the same transaction.
    """
    contents: dict[str, bytes] = {}

    def by_hash(file: CaseFile) -> CaseFile:
        if (content := file.content) is None:
            return file
        contents[digest := blobs.hash_of(content)] = content
        return file.model_copy(update={"text": None, "data": None, "hash": digest})

    if not case.files:
        return case
    case = case.with_files(by_hash)
    blobs.store(contents)
    sizes = blobs.hold(file.hash for file in case.files)
    if missing := next((file for file in case.files if file.hash not in sizes), None):
        advice = "Give its path, text or data in place of its hash."
        raise Refused(
            f"This server does not have “{missing.name}”, a file of “{case.name}”. {advice}", "cases"
        )
    for turn in case.turns:
        files.check_limits([(file.name, sizes[file.hash]) for file in turn.files])
    return case


def keep_for_cases(rows: Sequence[EvalCase]) -> None:
    """Raises Refused."""
    _hold(row.spec for row in rows)
    kept = (CaseBlob(case=row, blob_id=digest) for row in rows for digest in _hashes([row.spec]))
    CaseBlob.objects.bulk_create(kept, blobs.BATCH_SIZE, ignore_conflicts=True)


def keep_only_current(row: EvalCase) -> None:
    """After a case has changed, keep its files and free those that it no longer has."""
    keep_for_cases([row])
    row.blobs.exclude(blob__in=_hashes([row.spec])).delete()


def keep_for_experiment(experiment: Experiment, cases: Iterable[Case]) -> None:
    """Raises Refused."""
    kept = (ExperimentBlob(experiment=experiment, blob_id=digest) for digest in _hold(cases))
    ExperimentBlob.objects.bulk_create(kept, blobs.BATCH_SIZE)


def with_contents(cases: Sequence[Case]) -> Iterator[Case]:
    """The cases for an export, with their files' bytes for as long as there is room. The rest keep a hash."""
    sizes, room = blobs.sizes_of(_hashes(cases)), MAX_EXPORTED_BYTES

    def with_content(file: CaseFile) -> CaseFile:
        nonlocal room
        if sizes.get(file.hash, room + 1) > room:
            return file
        room -= sizes[file.hash]
        return file.with_content(blobs.read(file.hash))

    return (case.with_files(with_content) for case in cases)


def attach(spec: TeamSpec, attached: Sequence[CaseFile]) -> tuple[File, ...]:
    """References to a turn's files, for a session of this team. It may parse them. Raises TooLarge."""
    return _prepare(spec, [NewFile(file.name, blobs.read(file.hash)) for file in attached])


def find(name: str, digest: str) -> File | None:
    """A file that a stored case has, as it would be read under this name. It may parse it."""
    if not (digest.isalnum() and (kept := CaseBlob.objects.filter(blob=digest).first())):
        return None
    # Unlike an attached file, a fetched one that is too long to read is described, and not refused.
    return _prepare(Draft(kept.case.eval_set.team).spec, [NewFile(name, blobs.read(digest), "fetched")])[0]


def results_of(case: Case | None) -> Mapping[str, bytes]:
    """The bytes of the files that a case's stand-ins and recorded calls give, by hash."""
    results = (*case.tools.values(), *case.recorded) if case else ()
    return {digest: blobs.read(digest) for digest in {file.hash for each in results for file in each.files}}


def _prepare(spec: TeamSpec, new_files: Sequence[NewFile]) -> tuple[File, ...]:
    prepared = files.prepare(new_files, spec)
    extractions.commit(prepared.extractions)
    return prepared.files


def _hold(cases: Iterable[Case]) -> set[str]:
    """The case or the session that these were read from may have been deleted since, with its files."""
    if (hashes := _hashes(cases)) and blobs.hold(hashes).keys() != hashes:
        raise Refused("A file of the case has just been deleted. Try again.")
    return hashes


def _hashes(cases: Iterable[Case]) -> set[str]:
    return {file.hash for case in cases for file in case.files}
