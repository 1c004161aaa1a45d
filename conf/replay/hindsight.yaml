# For goal envs: replays steps as if the goal had been one that their episode achieved.
defaults: [uniform, _self_]
name: hindsight
strategy: future  # whose achieved goal a step is given: a step's from itself on (future), the last (final) or any (episode)
share: 0.8  # of each batch is relabelled; k goals for each real one is k / (k + 1)
compute_reward: null  # a function of (achieved_goal, desired_goal, info), such as my_goals.reward, in place of the env's
compute_terminated: null  # likewise, for whether reaching that goal ends the episode
