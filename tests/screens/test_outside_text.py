"""Text from models, tools and files stays text, at any size."""

import base64
import json
import random

from support.recordings import monitor_app
from support.server import Say, in_turn, refuse
from vf_tui.render.blocks import Block, prose
from vf_tui.render.lines import plain, width_of
from vf_tui.render.safe import clean
from vf_tui.themes import DARK
from vf_tui.widgets.page import GAP, Page, Position
from vf_tui.widgets.painter import Painter

HOSTILE = "[/x] a[0] [b]c \x1b[2J\x9b\r\u202e\ud800 &#x202e; <answer>7</answer>"
SHOWN = "[/x] a[0] [b]c \\x1b[2J\\x9b\\r\\u202e\\ud800"
RAW = "\x1b\x9b\r\u202e\ud800"


def test_hostile_text_is_literal_and_harmless_on_every_tab(play, server, drive, tmp_path):
    (tmp_path / "t.jsonl").write_text(
        json.dumps({"prompt": HOSTILE, "answer": "x", HOSTILE: HOSTILE})
    )
    calling = Say(HOSTILE, ((HOSTILE, HOSTILE),), reasoning=HOSTILE)
    server.answer = in_turn(refuse(500, HOSTILE), calling, HOSTILE, refuse(400, HOSTILE))
    flags = (
        "-m",
        "[/m]",
        "--sampling.stop",
        "[/x]\x1b",
        "--env.agent.harness.compaction.summarize-at-tokens",
        9,
    )
    saved = play(*flags, taskset="t.jsonl")

    async def script(ui):
        for keys in ("", "enter", "m", "2", "[", "4", "5", "6"):
            await ui.press(keys)
            assert not set(RAW) & set(ui.text)
            assert (SHOWN if keys in ("", "enter", "2") else "[/x] a[0]") in ui.text
            assert keys != "m" or "<answer>7</answer>" in ui.text
        await ui.press("3 Y")
        assert '"[/x]\\u001b"' in ui.text and "[/m]" in ui.text

    drive(monitor_app(saved.reader), script, (200, 90))


def test_the_sanitiser_leaves_no_control_character():
    cleaned = clean("".join(map(chr, range(0x2100))))
    assert [hex(ord(c)) for c in cleaned if ord(c) < 0x20 or 0x7F <= ord(c) < 0xA0] == [
        "0x9",
        "0xa",
    ]
    assert clean("plain é 漢字 😀\r\n") == "plain é 漢字 😀\n"


def test_a_five_megabyte_line_and_an_image(play, drive, tmp_path):
    picture = b"\x89PNG" + bytes(300_000)
    url = "data:image/png;base64," + base64.b64encode(picture).decode()
    prompt = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]},
        {"role": "user", "content": "word " * 1_000_000 + "THE END"},
    ]
    (tmp_path / "t.jsonl").write_text(json.dumps({"prompt": prompt}))
    saved = play(taskset="t.jsonl")

    async def script(ui):
        await ui.press("enter")
        await ui.beat()
        assert "[image: image/png, 300.0 kB]" in ui.text
        await ui.press("w J enter pagedown G")
        assert "THE END" in ui.text
        await ui.press("2")
        assert "exact, but for images" in ui.text and "AAAA" not in ui.text

    drive(monitor_app(saved.reader), script)
    assert (tmp_path / "t0r0-transcript-1.png").read_bytes() == picture


def test_a_page_shows_all_its_text_within_its_width_and_walks_the_same_both_ways():
    painter = Painter(DARK.to_color_system().generate(), dark=True)
    for seed in range(60):
        rng = random.Random(seed)
        words = ["a", "漢字", "x" * 90, "\n", "\n  ", " ", "\t", "😀", "y " * 2500]
        texts = ["".join(rng.choices(words, [9] * 8 + [1], k=rng.randint(0, 12))) for _ in range(4)]
        page, width = Page(), rng.randint(12, 100)
        page.replace(
            [
                Block(n, [("#", "")] if rng.random() < 0.5 else None, prose(t), gap=n % 2)
                for n, t in enumerate(texts)
            ]
        )
        page.lay_out(painter, width)
        forwards = list(page.walk(page.clamp(Position(0, GAP)), 1))
        assert list(page.walk(page.end, -1)) == forwards[::-1]
        rows = [page.rows(block, line)[row] for block, line, row in forwards]
        assert max(map(width_of, rows)) <= width
        assert "".join("".join(map(plain, rows)).replace("#", "").split()) == "".join(
            "".join(texts).split()
        )
