import numpy as np
import pytest
import scipy.stats

from rlrun.reports import statistics

# Three envs of seven seeds. The expected values are those of rliable 1.2.0 (Agarwal et al., Apache licence).
A = np.array(
    [
        [0.37, 0.38, 0.39, 0.11, 0.36, 0.23, 0.35],
        [0.63, 0.56, 0.72, 0.35, 0.29, 0.47, 0.76],
        [0.43, 0.7, 0.25, 0.6, 0.59, 0.85, 0.57],
    ]
)
B = np.array(
    [
        [0.09, 0.11, 0.39, 0.12, 0.16, 0.4, 0.22],
        [0.57, 0.74, 0.34, 0.47, 0.11, 0.42, 0.49],
        [1.12, 0.59, 0.3, 0.75, 0.38, 0.9, 0.18],
    ]
)


@pytest.mark.parametrize(
    ("scores", "iqm", "interval"),
    [(A, 0.46090909090909093, (0.38545, 0.53909)), (B, 0.3781818181818182, (0.27818, 0.49091))],
)
def test_the_iqm_and_its_bootstrap_agree_with_rliable(scores, iqm, interval):
    assert statistics.interquartile_mean(scores.ravel()) == pytest.approx(iqm)
    percentiles = np.quantile(statistics.bootstrap_iqms(list(scores)), [0.025, 0.975])
    assert percentiles == pytest.approx(interval, abs=0.005)  # Both are sampled.
    low, high = statistics.iqm_interval(list(scores))
    assert low < interval[0] and interval[1] < high


def test_the_probability_of_improvement_agrees_with_rliable():
    assert statistics.probability_of_improvement(list(A), list(B)) == pytest.approx(0.5850340136054422)


@pytest.mark.parametrize("resamples", [10_000, 3_000], ids=["every split", "sampled splits"])
def test_the_p_value_on_one_env_is_that_of_mann_and_whitney(resamples):
    a, b = A[2], B[0]
    expected = scipy.stats.mannwhitneyu(a, b, method="exact").pvalue
    assert statistics.p_value([a], [b], resamples) == pytest.approx(expected, abs=1e-9 if resamples > 3432 else 0.003)


def test_holm_corrects_for_the_whole_family():
    assert statistics.holm([0.04, 0.01, 0.03], 3) == pytest.approx([0.06, 0.03, 0.06])
    assert statistics.holm([0.01], 10) == pytest.approx([0.1])


SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(size=size),
    "some seeds fail": lambda rng, size: rng.normal(size=size) - 8 * (rng.random(size) < 0.2),
}


def coverage(shape, envs, seeds, repeats=600):
    rng = np.random.default_rng(0)
    offsets = np.arange(envs)[:, None, None]
    truth = statistics.interquartile_mean((SHAPES[shape](rng, (envs, 1, 200_000)) + offsets).ravel())
    samples = SHAPES[shape](rng, (envs, repeats, seeds)) + offsets
    low, high = statistics.iqm_interval(list(samples), resamples=1000)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("envs", "seeds"), [(1, 5), (1, 10), (3, 5)])
def test_the_interval_holds_the_true_iqm_about_as_often_as_it_claims(shape, envs, seeds):
    assert 0.9 <= coverage(shape, envs, seeds) <= 0.99


def test_groups_that_are_alike_are_rarely_told_apart():
    rng = np.random.default_rng(0)
    p_values = [statistics.p_value(*map(list, rng.normal(size=(2, 3, 5))), resamples=400) for _ in range(600)]
    assert 0.02 <= np.mean(np.array(p_values) <= 0.05) <= 0.07
