import rlrun
from rlrun.system.notices import notice

NOTICING = "callbacks=[sweeps.test_notices.Noticing]"


class Noticing(rlrun.Callback):
    def on_start(self, trainer):
        notice("A quicker way\x1b[2J exists.")
        if (seed := trainer.settings.seed) > 1:
            notice(f"Entropy fell to 0.{seed}.", topic="entropy", warning=True)


def test_a_sweep_shows_each_notice_once_and_names_the_jobs_that_warned(multirun, project):
    printed = multirun(f"seed=1,2,3 jobs=1 {NOTICING}")
    assert printed.count("A quicker way") == 1 and "\x1b" not in printed
    assert printed.index("seed=2: Entropy fell to 0.2.") < printed.index("[2/3]")
    assert "0.3" not in printed.partition("[3/3]")[0] and "came from 1 more job: seed=3" in printed
    log = (project / "sweep/2_seed-3/run.log").read_text()
    assert "INFO A quicker way" in log and "WARNING Entropy fell to 0.3." in log
