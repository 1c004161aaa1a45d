"""What the checksum of a passed object depends on."""

import pytest

from rlrun.system.object_checksums import Fingerprint

PRELUDE = "import argparse, dataclasses, functools, threading, gymnasium, numpy, pandas, torch\n"


def defined(source, value):
    namespace = {"__name__": "__main__"}
    exec(PRELUDE + source.replace("#", str(value)), namespace)
    return namespace["thing"]


def checksum(source, value):
    return Fingerprint(defined(source, value)).checksum


@pytest.mark.parametrize(
    "source",
    [
        "thing = lambda: #",
        "size = #; thing = lambda: size",
        "thing = (lambda size: lambda: size)(#)",
        "thing = lambda size=#: size",
        "thing = functools.partial(dict, size=#)",
        "args = argparse.Namespace(size=#); thing = lambda: args.size",
        "table = pandas.DataFrame({'a': [0, #], 'b': ['x', 'y']}); thing = lambda: table",
        "grid = numpy.full((3, 3), #); thing = lambda: [grid for _ in range(2)]",
        "thing = torch.nn.Linear(1, 1); thing.weight.data[:] = #; thing.bias.data[:] = 0",
        "space = gymnasium.spaces.Box(0, #, (2,)); thing = lambda: space",
        "thing = {'b', 'a', #}",
        "thing = [threading.Lock(), #]; thing.append(thing)",
        "class Base:\n size = #\nclass thing(Base): pass",
        "class thing:\n @property\n def size(self): return #",
        "class thing:\n @torch.no_grad()\n def size(self): return #",
        "@functools.cache\ndef size(): return #\nthing = lambda: size()",
        "@dataclasses.dataclass\nclass Options:\n size: int\nthing = Options(#)",
        "class Maze:\n def make(self): return self.size\nmaze = Maze(); maze.size = #; thing = maze.make",
    ],
)
def test_it_changes_with_the_value_and_with_nothing_else(source):
    assert checksum(source, 1) == checksum("\n\nunused = 3\n" + source, 1) != checksum(source, 2)


def test_only_what_a_run_changed_is_forgiven():
    log = []
    first = Fingerprint(thing := lambda: log)
    log.append(1)
    first.accept_changes()
    assert Fingerprint(thing).checksum == first.checksum
    log.append(2)
    assert Fingerprint(thing).checksum != first.checksum
