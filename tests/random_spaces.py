"""Hypothesis strategies for every kind of space that rlrun takes."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import strategies as st

shapes = st.lists(st.integers(1, 5), max_size=4).map(tuple)


@st.composite
def boxes(draw):
    dtype = np.dtype(draw(st.sampled_from(["f2", "f4", "f8", "u1", "i2", "i8", "?"])))
    if dtype.kind == "b":
        return Box(0, 1, draw(shapes), dtype)
    if dtype.kind == "f":
        low, high = sorted(draw(st.tuples(st.floats(-100, 100), st.floats(-100, 100))))
    else:
        low, high = sorted(draw(st.tuples(st.integers(0, 255), st.integers(0, 255))))
    if dtype.kind != "u":
        low, high = draw(st.sampled_from([(low, high), (-np.inf, high), (low, np.inf), (-np.inf, np.inf)]))
    return Box(low, high, draw(shapes), dtype)


@st.composite
def multi_discretes(draw):
    shape = draw(st.sampled_from([(1,), (3,), (2, 2)]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    return MultiDiscrete(random.integers(1, 5, shape), start=random.integers(-3, 3, shape))


flat_spaces = st.one_of(
    boxes(),
    st.builds(Discrete, st.integers(1, 9), start=st.integers(-3, 3)),
    multi_discretes(),
    st.builds(MultiBinary, st.sampled_from([1, 4, (2, 3)])),
)
nested_spaces = st.recursive(
    flat_spaces,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(Tuple)
        | st.dictionaries(st.sampled_from("zab"), parts, min_size=1).map(lambda d: Dict(list(d.items())))
    ),
    max_leaves=5,
)

images = st.builds(
    lambda sides, colours, first, dtype: Box(0, 255, (colours, *sides) if first else (*sides, colours), dtype),
    st.tuples(st.integers(1, 48), st.integers(1, 48)),
    st.integers(1, 4),
    st.booleans(),
    st.sampled_from([np.uint8, np.float32]),
)
observation_spaces = nested_spaces | images | st.builds(Dict, picture=images, rest=nested_spaces)
