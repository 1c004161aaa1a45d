# @package _global_
# TD3 with learned state-action embeddings, priorities and a kept policy. Bounded continuous actions.
defaults:
  - _off_policy
  - _self_
  - override /replay: lap
algo:
  name: td7
  tau: 1.0
  embedding_size: 256  # of the embeddings, and of the actor's and the critics' first layers
  policy_delay: 2  # critic updates per update of the actor
  target_delay: 250  # updates between moves of the target networks and the fixed encoders
  target_noise: 0.2  # deviation of the noise on the target's action; the bounds are -1 and 1
  target_noise_clip: 0.5  # the bound on that noise
  noise_std: 0.1  # of the exploration noise; may be a schedule
  keep_policy: true  # update only between trials of whole episodes, and evaluate the policy whose worst episode was best
  trial_episodes: 20  # the episodes in a long trial; a short one has one
  long_trials_after: 750k  # updates
  record_decay: 0.9  # as the long trials begin, the return to beat is lowered to this share of it
  longest_episode: 10k  # in a trial, this many steps count as an episode, so that an endless one cannot hold up learning
  default_model: {hidden: [256, 256], activation: elu, init: uniform}
model:
  actor: {activation: relu}
