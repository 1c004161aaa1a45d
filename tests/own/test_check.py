import json

import pytest

from rlrun.cli import main


@pytest.fixture
def check(project, capsys):
    def run(arguments, expect=0):
        assert main(["check", "--json", "seconds=600", *arguments.split()]) == expect
        return json.loads(capsys.readouterr().out)

    return run


def test_a_sound_env_is_described(project, capsys):
    assert main(["check", "env=tiny_envs:Lives-v0", "episodes=3", "seconds=600", "env.max_episode_steps=50"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {
        "actions Discrete(2)",
        "time limit 50 steps",
        "observation (vector) 0 to 6",
        "reward 0 to 7",
        "random policy 21.00 +/- 0.00 over 3 episodes",
        "episodes 6 steps on average; 3 terminated",
        "seeding works",
        "resume exact",
        "Nothing looks wrong.",
    } <= set(lines)
    assert not list(project.iterdir())


@pytest.mark.parametrize("env", ["cartpole", "pendulum", "own_envs:Careless-v0 env.kwargs.mistake=prints"])
def test_sound_envs_raise_no_alarm(check, env):
    report = check(f"env={env} episodes=2")
    assert report["warnings"] == report["faults"] == []
    assert report["seeding_works"] and report["resume_is_exact"] and report["steps_per_second"] > 0


def test_the_random_policy_keeps_to_the_mask(check):
    report = check("env=own_envs:Masked-v0")
    assert report["lengths"] == [8] * 10 and report["resume_is_exact"]


@pytest.mark.parametrize(
    ("env", "warning", "cure"),
    [
        ("own_envs:Careless-v0 env.kwargs.mistake=large_observations", "Observations reach", "env.normalize_obs=true"),
        ("own_envs:Careless-v0 env.kwargs.mistake=large_rewards", "Rewards reach 1e+04", "env.normalize_reward=true"),
        ("tiny_envs:Endless-v0 eval.max_steps=50", "had not ended after 50 steps", "env.max_episode_steps=20"),
        ("own_envs:Careless-v0 env.kwargs.mistake=no_rewards", "Every reward was 0", None),
        ("own_envs:Careless-v0 env.kwargs.mistake=bounds", "not in the declared space", None),
        ("own_envs:Careless-v0 env.kwargs.mistake=bounds", "Gymnasium's checker", None),
        ("tiny_envs:Constant-v0", "The observation never changed", None),
        ("tiny_envs:Recall-v0 env.info_keys=[is_sucess]", "last step held is_success", None),
    ],
)
def test_a_mistake_gets_a_warning_whose_advice_cures_it(check, env, warning, cure):
    (found, *_) = (text for text in check(f"env={env}")["warnings"] if warning in text)
    if cure:
        assert cure.partition("=")[0] in found
        assert warning not in str(check(f"env={env} {cure}")["warnings"])


@pytest.mark.parametrize(
    ("env", "seeding_works"),
    [("tiny_envs:Unrestorable-v0", False), ("own_envs:Careless-v0 env.kwargs.mistake=memory", True)],
)
def test_what_check_says_of_a_resume_is_what_a_resume_finds(check, train, env, seeding_works):
    report = check(f"env={env}")
    assert (report["seeding_works"], report["resume_is_exact"]) == (seeding_works, False)
    run = train(f"env={env} algo.rollout_steps=600 algo.epochs=1 steps=1200 stop.steps=600 fast=false")
    assert main(["resume", str(run.run_dir)]) == 0
    assert not json.loads((run.run_dir / "summary.json").read_text())["resumes"][0]["exact"]


@pytest.mark.parametrize(
    ("env", "fault"),
    [
        ("tiny_envs:Faulty-v0", "the gearbox fell out"),
        ("tiny_envs:Faulty-v0 env.kwargs.at=500", "the gearbox fell out"),  # after the random policy's episodes
        ("tiny_envs:Faulty-v0 env.kwargs.fault=nan_reward", "nan in its reward at step 50"),
        ("tiny_envs:Faulty-v0 env.kwargs.fault=inf_obs", "inf in its observation (vector) at step 50"),
        ("own_envs:Careless-v0 env.kwargs.mistake=shape", "has shape (2,), but should have (1,), at step 3"),
        ("own_envs:Careless-v0 env.kwargs.mistake=four_values", "step must return (observation, reward, terminated"),
    ],
)
def test_what_would_fail_a_run_gives_status_1(check, env, fault):
    assert fault in check(f"env={env}", expect=1)["faults"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "rlrun check env=cartpole"),
        ("Acrobot-v1", "rlrun check env=Acrobot-v1"),
        ("env=cartpole episodes=0", "episodes=0 must be"),
        ("env=CartPol-v1", "Did you mean CartPole-v1?"),
    ],
)
def test_bad_input_is_refused(project, capsys, arguments, message):
    assert main(["check", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
