"""Random damage to a file's bytes, for the property tests and the fuzzer."""

from random import Random

PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#%',-.0;?@[\\e{|}\xff"),
    *(text.encode() for text in ["\ufeff", "1e999", "1,234", "Total", "NA", "\\ud800", "９", "²"]),  # noqa: RUF001
]


def damage(content: bytes, rng: Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        start = rng.randrange(min(rng.choice([100, len(content)]), len(content)) + 1)
        stop = start + rng.choice([0, 1, 1, 8, 200])
        middle = rng.choice(
            [
                b"",
                rng.randbytes(stop - start),
                rng.choice(PIECES) * rng.choice([1, 1, 2, 3000]),
                content[start:stop] * rng.choice([2, 50]),
            ]
        )
        content = content[:start] + middle + content[stop:]
    return content
