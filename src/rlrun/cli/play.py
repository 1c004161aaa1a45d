"""Watch a run's policy in a window, or record it, which needs no display.

Usage: rlrun play RUN [video=FILE] [episodes=1] [seed=N] [checkpoint=last|best|STEP] [env.key=value]

  RUN          a run's folder, or its MLflow run id
  video        an .mp4 or a .gif to write instead of opening a window
  episodes     default: 1
  seed         default: the run's, which gives the very episodes of its reported score
  checkpoint   last (the default), best, or the step of any checkpoint or policy that the run has kept
  greedy       default: the run's eval.greedy
  max_steps    cuts an episode; default: the run's eval.max_steps
  env.*        changes to the run's env settings, such as env.kwargs.gravity=-5
  --force      replace the video if it exists
"""

from argparse import Namespace
from contextlib import closing

from rlrun.cli.arguments import EVAL_KEYS, Arguments, eval_overrides
from rlrun.deploy.output import output_path
from rlrun.extras import require_extra


def run(flags: Namespace, words: list[str]) -> int:
    """Play a run's saved policy in a window or into a video, and print each episode's return."""
    from rlrun.deploy.video import FORMATS
    from rlrun.run.loading import load_policy
    from rlrun.system.logs import messages
    from rlrun.system.process import torch_settings

    arguments = Arguments.from_words(words, keys=("video", "checkpoint", *EVAL_KEYS), overrides=True)
    reference = arguments.only("run", "rlrun play RUN [video=FILE.mp4] [episodes=1] [checkpoint=last|best|STEP]")
    values, video, asked_by = {"episodes": "1"} | arguments.values, None, "rlrun play"
    if "video" in values:
        video = output_path("video", values.pop("video"), list(FORMATS), force=flags.force)
        require_extra("video", asked_by := f"video={video}")
    checkpoint = values.pop("checkpoint", "last")
    overrides = eval_overrides(values) + arguments.overrides

    with messages(quiet=True):
        policy = load_policy(reference, checkpoint, overrides, to_act=True)

        from rlrun.deploy.playback import Playback
        from rlrun.deploy.screen import Screen

        agent, settings = policy.fitted_to_env(), policy.settings
        screen = Screen(settings.env, asked_by, window=video is None)
        with closing(screen), torch_settings(int(settings.threads), settings.device):
            playback = Playback(agent, screen, settings)
            if video is None:
                playback.show(settings.eval.episodes)
            else:
                playback.record(video, settings.eval.episodes)
    for number, episode in enumerate(playback.played, start=1):
        print(f"Episode {number}: return {episode.score:.2f} in {episode.length:,} steps")
    if video is not None:
        print(f"Wrote {video}.")
    return 0
