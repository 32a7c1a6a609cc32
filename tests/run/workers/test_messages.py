import random

from vf_engine.run.workers import messages


def test_batches_survive_any_split_of_their_stream():
    chance = random.Random(0)
    for _ in range(200):
        batches = [
            [chance.randbytes(chance.randrange(300)), messages.Refused("\ud800\n")][: n % 3]
            for n in range(chance.randrange(8))
        ]
        stream, unpacker, received = (
            b"".join(map(messages.packed, batches)),
            messages.Unpacker(),
            [],
        )
        while stream:
            cut = chance.randint(1, 400)
            received += unpacker.feed(stream[:cut])
            stream = stream[cut:]
        assert received == [message for batch in batches for message in batch]
