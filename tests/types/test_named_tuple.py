from __future__ import annotations

import pickle
import typing

import pytest

from tfshape.types.named_tuple import NamedTuple


class Ours(NamedTuple):
    name: str
    count: int = 1
    tags: tuple[str, ...] = ()

    @property
    def twice(self):
        return 2 * self.count


class Theirs(typing.NamedTuple):
    name: str
    count: int = 1
    tags: tuple[str, ...] = ()


class SameLength(NamedTuple):
    tags: int
    name: int
    other: int = 9


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: kind("a"),
        lambda kind: kind("a", tags=("x",)),
        lambda kind: kind(count=3, name="b").count,
        lambda kind: kind("a", 2)._replace(tags=("y",), name="c"),
        lambda kind: kind("a")._asdict(),
        lambda kind: (kind._fields, kind.__match_args__),
        lambda kind: hash(kind("a")),
        lambda kind: pickle.loads(pickle.dumps(kind("a", 5))),
        lambda kind: hasattr(kind("a"), "__dict__"),
    ],
)
def test_it_behaves_like_the_standard_one(use):
    assert repr(use(Ours)) == repr(use(Theirs)).replace("Theirs", "Ours")


def test_classes_of_one_length_keep_their_own_fields_and_methods():
    assert SameLength(name=1, tags=2) == (2, 1, 9)
    assert (SameLength(1, 2).name, Ours("a", 4).name, Ours("a", 4).twice) == (2, "a", 8)


def test_misuse_is_refused():
    with pytest.raises(TypeError, match="name"):
        Ours()
    with pytest.raises(KeyError, match="size"):
        Ours("a")._replace(size=1)
    with pytest.raises(AttributeError):
        Ours("a").name = "b"
    with pytest.raises(TypeError, match="without a default"):

        class Unordered(NamedTuple):
            first: int = 0
            second: int
