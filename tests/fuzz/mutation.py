"""Damage that keeps a message's syntax, and so gets past its decoder."""

ODD = [
    *(None, True, 0, -1, 1, 255, 2**31, 2**61, -(2**61), 2**64 - 1, 0.5, 1e300),
    *("", "x", "\0", "é" * 70, "../x", "0" * 16, "1.2", "\x1b[2J"),
    *([], [[]], [0], [0, 0], ["", 0], {}, {"": None}, {"text": 1}),
]
ODD_BYTES = [b"", b"x", bytes(16), bytes(32), b"\xff" * 64]


def reshaped(value, random, odd=(*ODD, *ODD_BYTES)):
    """The value with one part of it replaced, dropped or repeated."""
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy, luck = value.copy(), random.random()
        if luck < 0.1:
            del copy[key]
        elif luck < 0.15 and isinstance(copy, list):
            copy.append(copy[key])
        else:
            copy[key] = reshaped(copy[key], random, odd)
        return copy
    alike = [other for other in odd if type(other) is type(value)]
    return random.choice(alike if alike and random.random() < 0.7 else odd)


def scrambled(data, random):
    at = random.randrange(len(data) + 1)
    return data[:at] + random.randbytes(random.randrange(3)) + data[at + random.randrange(3) :]
