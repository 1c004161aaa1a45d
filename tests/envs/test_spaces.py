import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st
from random_spaces import flat_spaces, nested_spaces

from rlrun.errors import Refusal
from rlrun.spaces import ActionSpec, ObservationSpec

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def through_json(spec):
    return type(spec).from_json(json.loads(json.dumps(spec.to_json(), allow_nan=False)))


@seeded
@given(nested_spaces, st.integers(1, 3))
def test_any_observation_is_encoded_as_declared_and_alike_after_json(space, frame_stack):
    spec = ObservationSpec(space, frame_stack=frame_stack)
    space.seed(0)
    raw = space.sample()
    obs = spec.observer()(raw)
    assert {key: value.shape for key, value in obs.items()} == spec.shapes
    assert {key: value.dtype for key, value in obs.items()} == spec.dtypes
    loaded = through_json(spec)
    assert loaded.leaves == spec.leaves
    np.testing.assert_equal(loaded.observer()(raw), obs)
    if not spec.images:
        np.testing.assert_equal(spec.encode(raw)["vector"], spaces.flatten(space, raw).astype(np.float32))


@seeded
@given(flat_spaces, st.sampled_from([0.5, 1, 1e4]))
def test_any_action_is_decoded_into_its_space_and_alike_after_json(space, reach):
    spec, random = ActionSpec(space), np.random.default_rng(0)
    action = (
        random.integers(spec.choices).reshape(spec.shape) if spec.choices else random.choice([-reach, reach], spec.size)
    )
    decoded = spec.decode(action)
    assert space.contains(decoded)
    assert (decoded.dtype, decoded.shape) == (space.dtype, space.shape)
    np.testing.assert_equal(through_json(spec).decode(action), decoded)


def test_only_dimensions_with_two_finite_bounds_are_scaled():
    spec = ActionSpec(Box(np.float32([2, 0, -np.inf]), np.float32([6, np.inf, np.inf])))
    assert not spec.bounded
    assert spec.decode([0.5, 7, -9]).tolist() == [5, 7, -9]
    assert spec.decode([-3, -3, -3]).tolist() == [2, 0, -3]


def test_whole_number_actions_are_rounded_and_offset():
    assert ActionSpec(Box(0, 10, (2,), np.int64)).decode([0.15, -0.15]).tolist() == [6, 4]
    assert ActionSpec(Discrete(3, start=-1)).decode(0) == -1
    widest = Box(np.iinfo(np.int64).min, np.iinfo(np.int64).max, (1,), np.int64)
    assert ActionSpec(widest).decode([1]) > 2**62


@pytest.mark.parametrize(
    ("space", "action"),
    [(Discrete(3), 3), (Discrete(3), -1), (MultiDiscrete([2, 5]), [2, 2]), (Box(-1, 1, (1,)), [np.nan])],
)
def test_an_impossible_action_is_not_passed_on(space, action):
    with pytest.raises(ValueError, match="actions"):
        ActionSpec(space).decode(action)


def test_either_channel_order_gives_the_same_input():
    picture = np.random.default_rng(0).integers(256, size=(3, 40, 64), dtype=np.uint8)
    for raw in (picture, picture.transpose(1, 2, 0)):
        spec = ObservationSpec(Box(0, 255, raw.shape, np.uint8))
        np.testing.assert_equal(spec.encode(raw), {"image": picture})
        assert (spec.notes, spec.images) == ([], {"image": 1 / 255})


def test_an_ambiguous_image_gets_a_note_and_a_setting():
    space = Box(0, 1, (3, 40, 4))
    assert "env.channels=last" in ObservationSpec(space).notes[0]
    chosen = ObservationSpec(space, channels="last")
    assert (chosen.shapes, chosen.notes) == ({"image": (4, 3, 40)}, [])


def test_frames_stack_oldest_first_over_zeros_but_masks_do_not():
    space = Dict(at=Box(0, 9, (1,)), action_mask=MultiBinary(2), eye=Box(0, 255, (16, 16), np.uint8))
    observe = ObservationSpec(space, frame_stack=3).observer()

    def show(n):
        return observe({"at": [n], "action_mask": [n % 2, 1], "eye": np.full((16, 16), n)})

    first, second = show(1), show(2)
    assert first["vector"].tolist() == [0, 0, 1]
    assert second["vector"].tolist() == second["image_eye"][:, 0, 0].tolist() == [0, 1, 2]
    assert second["action_mask"].tolist() == [False, True]
    observe.reset()
    assert show(3)["vector"].tolist() == [0, 0, 3]


@pytest.mark.parametrize("text", [spaces.Text(9), spaces.Space(dtype=str)])
def test_hidden_parts_and_text_are_left_out(text):
    space = Dict(at=Box(0, 9, (3,)), log=spaces.Sequence(Discrete(2)), mission=text)
    spec = through_json(ObservationSpec(space, hide=["log", 1]))
    assert spec.encode({"at": [4, 5, 6], "log": (), "mission": "go"})["vector"].tolist() == [4, 6]
    assert "mission" in spec.notes[0]


@pytest.mark.parametrize(
    ("space", "hide", "message"),
    [
        (Dict(a=Dict(b=spaces.Sequence(Discrete(2)))), [], r"Sequence.*env.hide=\[a.b\]"),
        (Dict(speed=Discrete(2)), ["sped"], "Did you mean speed"),
        (Box(0, 1, (2,)), [2], r"0\.\.1"),
        (Box(0, 1, (2,)), [0, 1], "Nothing is left"),
    ],
)
def test_refused_observations(space, hide, message):
    with pytest.raises(Refusal, match=message):
        ObservationSpec(space, hide=hide)


@pytest.mark.parametrize(
    ("space", "message"),
    [(Dict(say=Tuple([Discrete(2), spaces.Text(3)])), r"entry say\.1 is Text"), (Dict(), "nothing to choose")],
)
def test_refused_actions(space, message):
    with pytest.raises(Refusal, match=message):
        ActionSpec(space)


@pytest.mark.parametrize(
    ("space", "raw", "message"),
    [
        (Box(0, 1, (4,)), np.zeros(1), r"shape \(1,\), but should have \(4,\)"),
        (Discrete(3), -1, r"outside 0\.\.2"),
        (Dict(a=Discrete(2)), {}, "entry a is missing"),
        (Box(0, 1, (1,)), None, "should be numbers"),
    ],
)
def test_an_observation_that_does_not_fit_is_explained(space, raw, message):
    with pytest.raises(ValueError, match=message):
        ObservationSpec(space).encode(raw)


def test_an_image_with_a_bound_for_each_pixel_still_has_a_small_spec():
    high = np.random.default_rng(0).integers(1, 201, (84, 84, 3), np.uint8)
    spec = ObservationSpec(Box(np.zeros_like(high), high, dtype=np.uint8))
    assert len(json.dumps(spec.to_json())) < 500
    assert through_json(spec).images == {"image": 1 / 200}
