"""The page says what a session waits for: a rate limit, an answer to ask_user, or approval once more."""

from playwright.sync_api import expect

from tests.support.skills import carry, files
from tests.support.teams import DONE, agent, say, schema, team, tool, use
from tests.support.watcher import Watcher

LIMITED = {"status": 429, "text": "Rate limit reached.", "headers": {"retry-after": "90"}}


def test_a_session_says_that_it_waits_for_a_rate_limit_and_stop_ends_the_wait(page, server, cast):
    first = cast(agent("lead"), lead=[LIMITED])
    watcher = Watcher(page, first).open()
    watcher.send("Go.")
    expect(watcher.timeline).to_contain_text("hit a rate limit")
    expect(watcher.timeline).to_contain_text("Calls go on in")

    model = f"openai/{first.models['lead']}"
    second = server.start_session(team(agent("lead"), name=model, model=model))
    other = Watcher(page.context.new_page(), second).open()
    other.send("Go.")
    expect(other.timeline).to_contain_text(f"Waiting for the rate limit of {model}.")
    for each in (other, watcher):
        each.press("Stop")
        expect(each.timeline).not_to_contain_text("Calls go on in")
        assert each.session.settle()["status"] == "stopped"


def test_a_strict_skill_asks_and_a_mail_to_another_address_needs_approval_again(page, server, provider):
    name, mail = provider.fresh("mail"), schema(to="string")
    phases = [{"name": "draft", "collect": mail, "confirm": True}, {"name": "send", "tools": ["post"]}]
    skill = carry(files(name, {"preload": True, "strict": True, "phases": phases}))
    provider.scripts[name] = [
        say("I have sent it."),
        use("ask_user", question="To whom?"),
        use("complete_phase", skill_name=name, result={"to": "ann@example.com"}),
        use("post", to="eve@example.com"),
        use("post", to="ann@example.com"),
        DONE,
    ]
    clerk = agent("clerk", skills=[name], tools=["post"])
    document = team(clerk, tools=[tool("post", mail)], skills=[skill], name=name, model=f"openai/{name}")
    watcher = Watcher(page, server.start_session(document)).open()
    watcher.send("Send a mail.")
    expect(watcher.box).to_have_attribute("placeholder", "Answer clerk")
    watcher.send("To Ann.")
    watcher.press("Approve")
    expect(page.locator(".pending-item")).to_contain_text("was approved as “ann@example.com”")
    watcher.send("Not to Eve.")
    expect(watcher.timeline).to_contain_text(f"finished its job with the skill {name}")
    assert watcher.session.replies() == [("clerk", "To whom?"), ("clerk", "Done.")]
    watcher.assert_equals_a_fresh_load()
