"""Pictures in each provider's format, and the words with which providers refuse them."""

import base64
import json

import pytest

from agents_app.adapters.llm import client
from agents_app.engine.effects import ToolResult
from agents_app.engine.files import pictures
from agents_app.engine.files.references import NewFile
from agents_app.engine.log import events
from tests.support.documents import png
from tests.support.simulation import CONTENTS, Simulation
from tests.support.teams import DONE, agent, team, tool, use

SCREEN, CHART = NewFile("screen.png", png()), NewFile("chart.png", png(9), "fetched")
SOLO = team(agent("boss", tools=["chart"]), tools=[tool("chart")], model="main")


@pytest.fixture
def look(loop):
    def look(wire):
        def answer(request):
            request = pictures.with_data(request, CONTENTS)
            return loop.run_until_complete(client.call(wire.endpoint, request, lambda *_: None))

        run = Simulation(SOLO, answer, run_tool=lambda _: ToolResult("Drawn.", new_files=(CHART,)))
        return run.say("Look", files=[SCREEN])

    return look


def count(file, body):
    return json.dumps(body).count(base64.b64encode(file.data).decode())


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("openai", '"image_url": {"url": "data:image/png;base64,'),
        ("responses", '"type": "input_image"'),
        ("anthropic", '"source": {"type": "base64", "media_type": "image/png"'),
        ("gemini", '"inline_data": {'),
        ("bedrock", '"image": {'),
        ("openrouter", '"type": "image_url"'),
        ("mistral", '"type": "image_url"'),
    ],
)
def test_the_pictures_of_a_message_and_of_a_result_arrive(open_wire, look, name, form):
    wire = open_wire(name).script(use("chart"), DONE, DONE)
    run = look(wire).say("And now?")
    body = wire.requests[-1]
    assert (run.replies, run.logged(events.ModelFailed)) == ([("boss", "Done.")] * 2, [])
    assert (count(SCREEN, body), count(CHART, body), json.dumps(body).count(form)) == (1, 1, 2)


@pytest.mark.parametrize(
    ("name", "fields"), [("deepseek", {}), ("openai", {"model": "openai/gpt-3.5-turbo"})]
)
def test_a_model_that_is_known_to_take_no_pictures_is_never_sent_one(open_wire, look, name, fields):
    wire = open_wire(name, **fields).script(DONE)
    [withheld], [body] = look(wire).logged(events.PicturesWithheld), wire.requests
    assert (withheld.kind, count(SCREEN, body)) == ("no_pictures", 0)
    assert "You cannot see the picture" in json.dumps(body)


@pytest.mark.parametrize(
    ("status", "words", "kind"),
    [
        (400, "Invalid content type. image_url is only supported by certain models.", "no_pictures"),
        (404, "No endpoints found that support image input", "no_pictures"),
        (500, "image input is not supported - hint: you may need to provide the mmproj", "no_pictures"),
        (500, "this model is missing data required for image input", "no_pictures"),
        (400, "house-model is not a multimodal model", "no_pictures"),
        (400, "messages[1].content must be a string", "no_pictures"),
        (400, "unknown variant `image_url`, expected `text`", "no_pictures"),
        (400, "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes", "bad_picture"),
        (400, "You uploaded an unsupported image. It must have one of these formats: png", "bad_picture"),
        (400, "Could not process image", "bad_picture"),
        (400, "temperature is not supported", None),
        (404, "The model llama-vision does not exist", None),
        (401, "This key may not use vision models", None),
    ],
)
def test_a_refusal_of_pictures_is_told_from_any_other(open_wire, look, status, words, kind):
    run = look(open_wire("compatible").script({"status": status, "text": words}, DONE))
    assert [each.kind for each in run.logged(events.PicturesWithheld)] == ([kind] if kind else [])
    assert run.status == ("idle" if kind else "failed")
