"""Compressed files, whole and damaged: all that can be read is, and any loss is reported."""

import gzip
import random
import zlib
from pathlib import Path

import pytest

from support.runs import Saved
from support.saved import compress, lines, training_episode, v0_row, write, zstd_frames
from vf_engine.read.formats.jsonl import compressed
from vf_engine.read.formats.jsonl.compressed import GAP, zstd
from vf_engine.read.formats.jsonl.files import opened

STREAM = Path("run/monitors/file/traces/stream")
ROWS = [v0_row(task, noise=random.Random(task).randbytes(60).hex()) for task in range(200)]
DATA = lines(*ROWS)


def tasks(run):
    run.reader.catch_up()
    return [row.task for row in run.store.rows]


def gzip_members(data, size):
    return [gzip.compress(data[at : at + size], mtime=0) for at in range(0, len(data), size)]


def unpacked(packed):
    Path("file").write_bytes(packed)
    with opened(Path("file")) as file:
        return file.read()


@pytest.mark.parametrize("pack", [zstd_frames, gzip_members])
@pytest.mark.parametrize("size", [300, 20_000, len(DATA)])
def test_any_stretch_reads_as_it_was_written(pack, size):
    Path("file").write_bytes(b"".join(pack(DATA, size)))
    rng = random.Random(size)
    with opened(Path("file")) as file:
        for _ in range(40):
            start, length = rng.randrange(len(DATA)), rng.randrange(9000)
            file.seek(start)
            assert file.read(length) == DATA[start : start + length]


def test_a_gzip_file_cut_anywhere_gives_all_that_zlib_can_unpack():
    packed, rng = gzip.compress(DATA), random.Random(0)
    for cut in [*rng.sample(range(4, len(packed)), 40), len(packed) - 1]:
        assert unpacked(packed[:cut]) == zlib.decompressobj(31).decompress(packed[:cut]) + GAP


def test_a_wrong_checksum_costs_no_row_and_is_reported():
    packed = bytearray(gzip.compress(DATA))
    packed[-6] ^= 1
    Path("results.jsonl.gz").write_bytes(packed)
    run = Saved("results.jsonl.gz")
    assert (tasks(run), [each.line for each in run.reader.damage]) == ([*range(200)], [201])


@pytest.mark.parametrize("pack", [zstd_frames, gzip_members])
def test_a_damaged_frame_costs_only_its_own_rows(pack):
    parts = [b"".join(pack(lines(*ROWS[at : at + 50]), 1 << 20)) for at in range(0, 200, 50)]
    parts[1] = parts[1][:4] + b"\xff" * 40 + parts[1][44:]
    parts[3] = parts[3][:8]
    Path("results.jsonl").write_bytes(b"".join(parts))
    run = Saved("results.jsonl")
    assert tasks(run) == [*range(50), *range(100, 150)]
    assert [(each.line, "cut short" in each.why) for each in run.reader.damage] == [
        *((51, True), (102, True))
    ]
    assert run.episodes[70]["task_data"]["answer"] == "120"


def test_a_torn_last_line_is_not_waited_for_in_a_compressed_file():
    Path("torn.zst").write_bytes(zstd.compress(DATA[:-9]))
    Path("whole.zst").write_bytes(zstd.compress(DATA[:-1]))
    torn, whole = Saved("torn.zst"), Saved("whole.zst")
    assert (len(tasks(torn)), len(torn.reader.damage)) == (199, 1)
    assert (len(tasks(whole)), whole.reader.damage) == (200, [])


def chunks():
    write(STREAM.with_name("stream.index.jsonl"), *({"line": line} for line in range(1, 13)))
    return [
        compress(
            write(
                STREAM / f"0000{number}.jsonl",
                *(training_episode(task, 1, 1) for task in range(4 * number, 4 * number + 4)),
            )
        )
        for number in range(3)
    ]


@pytest.mark.parametrize("number", [0, 1, 2])
def test_a_chunk_cut_anywhere_is_reported_and_spares_the_others(number):
    chunk = chunks()[number]
    packed = chunk.read_bytes()
    others = set(range(12)) - set(range(4 * number, 4 * number + 4))
    between_frames = packed.index(compressed.ZSTD.magic, 1)
    for cut in [0, 2, between_frames, *range(10, len(packed), 149), len(packed) - 1]:
        chunk.write_bytes(packed[:cut])
        run = Saved("run")
        assert others <= set(tasks(run))
        assert bool(run.reader.damage) == (len(tasks(run)) < 12), cut
    assert len(tasks(run)) == 12


def test_a_missing_chunk_is_reported_until_it_is_there():
    chunk = chunks()[1]
    chunk.rename("away")
    run = Saved("run")
    assert "lists 12 episodes, and the stream holds only 8" in run.reader.damage[0].why
    Path("away").rename(chunk)
    assert (sorted(tasks(run)), run.reader.damage) == ([*range(12)], [])


def test_a_file_that_is_still_being_copied_heals():
    packed, path = gzip.compress(DATA), Path("results.jsonl.gz")
    path.write_bytes(packed[: len(packed) // 2])
    run = Saved(path)
    assert 50 < len(tasks(run)) < 200 and run.reader.damage
    path.write_bytes(packed)
    assert (tasks(run), run.reader.damage) == ([*range(200)], [])


def test_opening_an_episode_unpacks_only_its_own_frames(monkeypatch):
    run = Saved(compress(write("results.jsonl", *ROWS)))
    begun = []
    counting = compressed.ZSTD._replace(
        decompressor=lambda: (begun.append(1), zstd.ZstdDecompressor())[1]
    )
    monkeypatch.setattr(compressed, "ZSTD", counting)
    assert run.reader.raw(run.store.rows[-1]) == ROWS[-1]
    assert 1 <= len(begun) <= 3
