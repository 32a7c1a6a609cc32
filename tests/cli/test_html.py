"""The page that `export --format html` writes: what it holds, and what a browser makes of it."""

import random
import re
from collections import Counter
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path

import pytest

from support.browser import CHROMIUM, Browser
from support.recordings import Replay
from support.runs import command
from support.saved import said, v1_episode, v1_trace, write
from support.scenes import LIVE
from support.training import write_demo
from vf_engine.read.analysis.examples import spread
from vf_engine.read.analysis.labels import Label, Quote, new_question
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.formats.opening import open_run
from vf_tui.render.export import export
from vf_tui.render.export_choice import ExportChoice
from vf_tui.render.html import episodes, page

DOT = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQ"
    "GAhKmMIQAAAABJRU5ErkJggg=="
)
MARKUP = (
    "\"'></pre></title></script></svg><script>window.ran=1</script><img src=x.png "
    "onerror=window.ran=1><a href=javascript:window.ran=1>a</a> [b](javascript:1) \u202eRLO\x1b[2J"
)
KEY = "sk-live-0123456789abcdef0123456789"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.text = html, [], ""
        self.feed(html)
        ids = Counter(found["id"] for _, found in self.tags if "id" in found)
        self.links = [found["href"] for name, found in self.tags if name == "a"]
        assert max(ids.values()) == 1 and {f"#{each}" for each in ids} >= {*self.links}
        self.ids = [*ids]
        self.episodes = [each for each in ids if re.fullmatch(r"t\d+r\d+", each)]

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, data):
        self.text += "" if self.lasttag in ("style", "script") else data


def opened(path):
    reader = open_run(Path(path))
    reader.catch_up()
    return Scope.of(reader)


def page_of(scope, **choice):
    return Page("".join(export(ExportChoice(scope.store.rows, **choice), scope, "html")))


def exported(*arguments):
    result = command("export", *arguments, "--format", "html")
    assert (result.returncode, result.stderr) == (0, "")
    return Page(result.stdout)


@pytest.fixture
def demo(demo_events):
    replay = Replay("outputs/demo", demo_events, float("inf"))
    yield "outputs/demo"
    replay.close()


@pytest.fixture
def odd_run(monkeypatch):
    """Every text in it is markup, and a key that the user holds has got into it."""
    monkeypatch.setenv("SOME_API_KEY", KEY)
    text = f"{MARKUP} {KEY}"
    urls = (DOT, "beside.png", "data:image/svg+xml;base64,PHN2Zy8+", f'{DOT}" onload="window.ran=1')
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    call = {"id": "c", "type": "function", "function": {"name": text, "arguments": text}}
    nodes = [
        (None, said("user", [{"type": "text", "text": text}, *images])),
        (0, said("assistant", text, reasoning_content=text, tool_calls=[call])),
        (1, said("tool", text, tool_call_id="c")),
        (2, said("assistant", "w" * 500)),
    ]
    trace = v1_trace(0, 0.5, nodes, name=MARKUP, stop_condition=MARKUP, metrics={MARKUP: 1})
    trace["task"]["data"] |= {"answer": text, "name": text}
    failed = v1_trace(1, None, ok=False, errors=[{"type": "Error", "message": text}])
    folder = '<b>&"run'
    write(f"{folder}/traces.jsonl", v1_episode(trace, env={"id": MARKUP}), v1_episode(failed))
    scope = opened(folder)
    row = scope.store.rows[0]
    scope.notes.change(row, starred=True, text=text)
    scope.labels.add(new_question("odd", text))
    quotes = [Quote(text, None)]
    scope.labels.add(Label("odd", scope.labels.key(row), "yes", text, quotes, MARKUP))
    return folder


def test_the_demo_has_its_totals_findings_and_every_turn(demo):
    found, summary = exported(demo), command("summary", demo).stdout
    assert re.search(r"episodes +(.*)", summary)[1] in found.text
    assert command("findings", demo).stdout.splitlines()[0] in found.text
    assert "This page holds all 12 episodes." in found.text and len(found.episodes) == 12
    assert {"t2r0-turn-1", "t2r0-compaction-1-summary-2", "t0r0-sub-1-turn-1"} <= {*found.ids}
    assert "(abandoned)" in found.text and ("svg", "Reward") in {
        (name, each.get("aria-label")) for name, each in found.tags
    }


def test_a_finding_leads_its_page_with_its_curve_and_links_to_the_turn():
    write_demo(Path("train"), steps=40)
    found = exported("train", "--where", "called:read_file", "-n", 8)
    assert re.search(r'<p class="lead">Calling read_file rises from step \d+', found.html)
    charts = [each["aria-label"] for name, each in found.tags if "aria-label" in each]
    assert charts[:2] == ["called:read_file", "reward"]
    with_it = re.search(r"with reward (\S+) against", found.text)[1]
    assert f"with it{with_it} reward, from step" in found.text
    first = re.search(r"first (t\d+r\d+)", found.text)[1]
    assert f"#{first}-turn-1" in found.links
    assert len(found.episodes) == found.html.count('<span class="flag">') == 8


def test_a_large_run_gives_examples_and_says_so(monkeypatch):
    rewards = random.Random(0).sample(range(300), 300)
    traces = [v1_trace(task, reward / 300) for task, reward in enumerate(rewards)]
    traces[77] |= {"ok": False, "errors": [{"type": "Error", "message": "lost"}]}
    write("run/traces.jsonl", *map(v1_episode, traces))
    scope = opened("run")
    scope.notes.change(scope.store.rows[123], text="Look at this one")
    found = page_of(scope)
    assert "This page holds 200 of the 300 episodes" in found.text and "-n NUMBER" in found.text
    wanted = {f"t{task}r0" for task in (77, 123, rewards.index(0), rewards.index(299))}
    assert len(found.episodes) == 200 and wanted <= {*found.episodes}
    assert page_of(scope, most=1).episodes == ["t123r0"]
    monkeypatch.setattr(page, "MOST_BYTES", 5000)
    small = page_of(scope)
    assert "too large" in small.text and "t123r0" in small.episodes and len(small.episodes) < 10
    assert len(page_of(scope, most=300).episodes) == 300


def test_a_spread_is_even_whatever_the_sizes():
    for size in range(20):
        for count in range(-1, 25):
            places = sorted(spread(range(size), count))
            gaps = {b - a for a, b in pairwise(places)}
            assert len(places) == max(0, min(size, count)) and 0 not in gaps
            assert not gaps or (max(gaps) - min(gaps) <= 1 and places[-1] == size - 1)


def test_a_quote_links_to_its_turn_and_a_long_message_loses_its_middle():
    long = "start" + "x" * episodes.MOST_CHARS + "end"
    nodes = [(None, said("user", long)), (0, said("assistant", "a")), (1, said("user", "b"))]
    write("run/traces.jsonl", v1_episode(v1_trace(nodes=[*nodes, (2, said("assistant", "no"))])))
    scope = opened("run")
    ((row, detail),) = scope.contents.reader.details(scope.store.rows)
    number = next(n for n, message in detail.messages.items() if message.text == "no")
    scope.labels.add(new_question("quit", "Did it give up?"))
    scope.labels.add(Label("quit", scope.labels.key(row), "yes", "why", [Quote("no", number)], "j"))
    found = page_of(scope)
    assert '<q>no</q> <a href="#t0r0-turn-2">' in found.html
    assert "model-labelled by j" in found.text and "yes 1 · no 0" in found.text
    assert "x8 characters are left out" in found.text and "xend" in found.text


@pytest.mark.parametrize(
    ("where", "turn"),
    [("thought:hmm", 2), ("result:/no.*key/", 2), ("toolerror:KeyError", 2), ("said:key", 3)],
)
def test_the_turn_that_a_filter_speaks_of_is_marked(where, turn):
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [
        said("user", "hmm, no key"),
        said("assistant", "one"),
        said("user", "go on"),
        said("assistant", "hmm", reasoning_content="hmm", tool_calls=[call]),
        said("tool", "KeyError: no such key", tool_call_id="c"),
        said("assistant", "no key"),
    ]
    nodes = [(place - 1 if place else None, each) for place, each in enumerate(messages)]
    write("run/traces.jsonl", v1_episode(v1_trace(nodes=nodes)))
    html = page_of(opened("run"), where=where).html
    assert re.findall(r'<b>turn (\d)</b><span class="flag">', html) == [str(turn)]


def test_a_run_in_flight_is_shown_as_it_stands(demo_events):
    replay = Replay("outputs/demo", demo_events, LIVE)
    try:
        found = page_of(opened("outputs/demo"))
    finally:
        replay.close()
    assert "in flight" in found.text and "no reply yet" in found.text


def test_named_episodes_and_an_empty_choice(demo):
    found = exported(demo, "t2r0", "--turns", "2")
    assert found.episodes == ["t2r0"] and "statistics" not in found.ids
    assert "t2r0-turn-2" in found.ids and "t2r0-turn-1" not in found.ids
    assert "There is no episode under the filter" in exported(demo, "--where", "reward>9").text


def test_outside_text_stays_text_and_secrets_stay_hidden(odd_run):
    found = exported(odd_run, "--where", f"-said:'</code><i>{KEY}'")
    names = Counter(name for name, _ in found.tags)
    assert (names["script"], names["style"], names["i"]) == (1, 1, 0)
    assert [each["src"] for _, each in found.tags if "src" in each] == [DOT]
    assert not [key for _, each in found.tags for key in each if key.startswith(("on", "style"))]
    assert found.text.count("<script>window.ran=1</script>") > 10 and "\\u202eRLO" in found.text
    assert not re.search(f"[\u202e\x1b]|{KEY[:16]}|hunter2", found.html)
    assert KEY not in command("export", odd_run).stdout


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")
def test_in_a_browser(demo, odd_run, tmp_path):
    for name, run in (("demo.html", demo), ("odd.html", odd_run)):
        Path(name).write_text(page_of(opened(run)).html)
    is_in_view = """(id => {
        const target = document.getElementById(id), top = target.getBoundingClientRect().top;
        return target.open && target.lastChild.checkVisibility() && 0 <= top && top < innerHeight;
    })"""
    browser = Browser(tmp_path / "profile")
    try:
        browser.open("demo.html", "#t0r0-sub-1-turn-1")
        assert browser.value(f"{is_in_view}('t0r0-sub-1-turn-1')")
        assert browser.value("document.querySelectorAll('.episode[open]').length") == 1
        follow = """new Promise(done => {
            const link = document.querySelector('#t2r0-turn-3 a');
            addEventListener('hashchange', () => done(link.hash.slice(1)));
            link.click();
        })"""
        assert browser.value(f"{follow}.then({is_in_view})")

        browser.open("odd.html", width=360)
        browser.value("document.querySelector('[data-folds=open]').click()")
        assert browser.value("document.querySelector('.episodes details:not([open])')") is None
        assert browser.value("[window.ran, document.images[0].naturalWidth]") == [None, 1]
        assert browser.value("document.documentElement.scrollWidth") <= 360
        asked = {each["request"]["url"] for each in browser.heard("Network.requestWillBeSent")}
        assert asked - {DOT, "data:,"} == {Path("odd.html").absolute().as_uri()}
        assert not browser.heard("Log.entryAdded") + browser.heard("Runtime.exceptionThrown")

        def paper(scheme, media=""):
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            browser.send("Emulation.setEmulatedMedia", media=media, features=features)
            return browser.value("getComputedStyle(document.body).color")

        assert paper("dark") != paper("light") == paper("dark", "print")
        # Were something ever to get through, the page's policy would stop it.
        added = "Object.assign(document.createElement('script'), {text: 'window.ran = 1'})"
        assert browser.value(f"document.body.append({added}); window.ran") is None
    finally:
        browser.close()
