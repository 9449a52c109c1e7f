"""JSON that keeps every digit, and takes what Python functions commonly return."""

import json
import os


class LongFloat(float):
    def __repr__(self):
        return self.digits


def read_float(digits):
    if len(digits) < 16 or repr(float(digits)) == digits:
        return float(digits)
    number = LongFloat(digits)
    number.digits = digits
    return number


def load(text):
    return json.loads(text, parse_float=read_float)


def plain(value, what):
    for method in ("isoformat", "tolist", "_asdict"):
        if hasattr(value, method):
            return getattr(value, method)()
    # Every import at the top is paid for by every task.
    import dataclasses, decimal, uuid

    if dataclasses.is_dataclass(value):
        return dataclasses.asdict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, (decimal.Decimal, uuid.UUID, os.PathLike)):
        return str(value)
    subject = "function returned" if what == "result" else what + " has"
    raise TypeError("The %s a %s, which JSON cannot hold" % (subject, type(value).__name__))


def dump(value, what, path=""):
    if isinstance(value, LongFloat):
        return value.digits
    if isinstance(value, float) and value - value != 0:
        where = path.lstrip(".") or "the value"
        raise ValueError("In the %s, %s is %s, which JSON cannot hold" % (what, where, json.dumps(value)))
    if isinstance(value, dict):
        members = (json.dumps({key: 0})[1:-2] + dump(item, what, "%s.%s" % (path, key)) for key, item in value.items())
        return "{%s}" % ",".join(members)
    if isinstance(value, (list, tuple)):
        return "[%s]" % ",".join(dump(item, what, "%s[%d]" % (path, index)) for index, item in enumerate(value))
    if value is None or isinstance(value, (str, int, float)):
        return json.dumps(value)
    return dump(plain(value, what), what, path)
