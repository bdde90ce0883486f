import pytest

from agents_app.engine.commands import Refused
from agents_app.engine.effects import ModelFailure, ModelReply, RawCall
from agents_app.models import Caller, Event, Person, Problem, Session
from agents_app.runtime.sessions import backfill, commands, feedback, forks, store


@pytest.fixture
def troubled(session, worker, model):
    """A session whose first turn calls an unknown tool and then answers, and whose second fails."""
    model.replies += [ModelReply("", (RawCall("", "look", "{}"),)), ModelReply("Done.")]
    model.replies.append(ModelFailure("permanent", "No key."))
    for text in ("Hello", "Again"):
        commands.send(session.pk, text)
        worker.advance(session.pk).result(60)
    return Session.objects.get(pk=session.pk)


def indexed(session):
    return list(session.problems.order_by("seq", "kind").values_list("kind", "agent", "seq", "text"))


def seq_of_answer(session):
    return next(entry.seq for entry in store.read(session.pk) if getattr(entry.event, "spoken", False))


def test_problems_are_stored_with_the_append_and_deleted_with_the_session(troubled):
    assert [kind for kind, *_ in indexed(troubled)] == ["tool_error", "turn_failed"]
    assert not backfill.remaining().exists()
    commands.delete(troubled.pk)
    assert not Problem.objects.exists()


def test_a_fork_has_the_problems_that_its_log_repeats(troubled):
    assert indexed(forks.fork(troubled, seq_of_answer(troubled))) == indexed(troubled)[:1]


def test_an_earlier_releases_session_gets_the_same_rows_and_keeps_its_ratings(troubled):
    feedback.rate(troubled, seq_of_answer(troubled), is_up=False)
    expected = indexed(troubled)
    troubled.problems.filter(kind="tool_error").delete()
    Session.objects.update(index_version=0)
    assert [backfill.index_batch(), backfill.index_batch()] == [True, False]
    assert indexed(troubled) == expected
    assert Session.objects.get().updated == troubled.updated


@pytest.mark.parametrize("lacks_its_end", [False, True])
def test_an_unreadable_session_does_not_hold_up_the_others(troubled, version, lacks_its_end):
    unreadable = commands.start(version)
    if lacks_its_end:
        Session.objects.filter(pk=unreadable.pk).update(head=unreadable.head + 1)
    else:
        Event.objects.filter(session=unreadable).update(type="from_the_future")
    Problem.objects.all().delete()
    Session.objects.update(index_version=0)
    assert [backfill.index_batch(), backfill.index_batch()] == [True, False]
    assert len(indexed(troubled)) == 2


def test_an_answer_is_a_problem_while_anyone_rates_it_down(troubled):
    seq, colleague = seq_of_answer(troubled), Person.objects.create(username="colleague")

    def rated_down():
        return [row[1:] for row in indexed(troubled) if row[0] == "rated_down"]

    feedback.rate(troubled, seq, is_up=False, note="Wrong\x00 price", by=Caller(colleague))
    feedback.rate(troubled, seq, is_up=False)
    assert rated_down() == [("clerk", seq, "An answer was rated down. Wrong price")]
    feedback.withdraw(troubled, seq, by=Caller(colleague))
    assert rated_down() == [("clerk", seq, "An answer was rated down.")]
    feedback.rate(troubled, seq, is_up=True)
    assert (rated_down(), troubled.ratings.count()) == ([], 1)


@pytest.mark.parametrize(("seq", "error"), [(1, "not a message"), (2, "the user’s own"), (10**12, "not a")])
def test_only_an_answer_can_be_rated(troubled, seq, error):
    with pytest.raises(Refused, match=error):
        feedback.rate(troubled, seq, is_up=False)
    assert not troubled.ratings.exists()


def test_tags_are_tidied_and_limited(session):
    feedback.add_tags(session, ["  needs  work ", "needs work", "退款"])
    feedback.remove_tag(session, "退款")
    for names in ([" "], ["x" * 65], [str(number) for number in range(feedback.MAX_TAGS)]):
        with pytest.raises(Refused):
            feedback.add_tags(session, names)
    assert [tag.name for tag in session.tags.all()] == ["needs work"]
